import asyncio
import contextvars

from stage import Actor, assert_notes, pair

LABEL = contextvars.ContextVar("label", default="unset")


class Combinators(Actor):
    async def run(self):
        await asyncio.sleep(1)
        self.note(f"loop time {asyncio.get_running_loop().time():g}")
        self.note(await asyncio.gather(self.sleep(1), asyncio.sleep(2, "x"), self.compute(1e9), self.start(1e9)))
        async with asyncio.TaskGroup() as group:
            group.create_task(self.sleep(1))
            group.create_task(self.compute(2e9))
        self.note("group")
        slow, quick = asyncio.create_task(asyncio.sleep(9)), asyncio.create_task(asyncio.sleep(1))
        assert asyncio.ensure_future(slow) is slow
        done, pending = await asyncio.wait([slow, quick], return_when=asyncio.FIRST_COMPLETED)
        self.note((done, pending) == ({quick}, {slow}))
        slow.cancel()
        for next_done in asyncio.as_completed(
            [asyncio.create_task(asyncio.sleep(2, "late")), asyncio.create_task(asyncio.sleep(1, "early"))]
        ):
            self.note(await next_done)


def test_combinators_follow_model_time(play):
    result = play(pair(Combinators))
    expected = [(1, "loop time 1"), (3, "[None, 'x', None, None]"), (5, "group"), (6, "True")]
    assert_notes(result, "a", [*expected, (7, "early"), (8, "late")])
    assert result.summary["end_s"] == 8


class Timeouts(Actor):
    async def run(self):
        try:
            async with asyncio.timeout(2):
                await self.compute(9e9)
        except TimeoutError:
            self.note("timeout")
        await self.compute(1e9)
        self.note("the timed-out job no longer takes the core")
        job = self.start(3e9)
        try:
            await asyncio.wait_for(asyncio.shield(job), 1)
        except TimeoutError:
            await job
            self.note("shielded")
        unstarted = asyncio.create_task(self.compute(9e9))
        unstarted.cancel()
        self.note(await asyncio.wait_for(asyncio.sleep(1, "in time"), 50))


def test_timeouts_cancel_what_they_wait_for(play):
    result = play(pair(Timeouts))
    expected = [(2, "timeout"), (3, "the timed-out job no longer takes the core"), (6, "shielded"), (7, "in time")]
    assert_notes(result, "a", expected)
    assert result.summary["end_s"] == 7


class Synchronised(Actor):
    async def run(self):
        self.queue, self.lock, self.go = asyncio.Queue(), asyncio.Lock(), asyncio.Event()
        workers = [asyncio.create_task(self.work(name)) for name in "pq"]
        self.at(1, self.go.set)
        for _ in workers:
            self.note(await self.queue.get())
        self.note(LABEL.get())

    async def work(self, name):
        LABEL.set(name)
        await self.go.wait()
        async with self.lock:
            await self.sleep(2)
            self.queue.put_nowait(LABEL.get())


def test_queues_locks_events_and_context_variables(play):
    assert_notes(play(pair(Synchronised)), "a", [(3, "p"), (5, "q"), (5, "unset")])


class Catches(Actor):
    async def run(self):
        early = asyncio.create_task(self.fail(1))
        await self.sleep(2)
        try:
            await early
        except KeyError:
            self.note("caught later")
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(self.fail(1))
                group.create_task(self.sleep(50))
        except* KeyError:
            self.note("caught from the group")
        self.note(await asyncio.gather(self.fail(1), return_exceptions=True))

    async def fail(self, after):
        await self.sleep(after)
        raise KeyError("k")


def test_an_exception_that_the_agent_catches_does_not_stop_the_run(play):
    result = play(pair(Catches))
    assert_notes(result, "a", [(2, "caught later"), (3, "caught from the group"), (4, "[KeyError('k')]")])
    assert result.summary["end_s"] == 4


class Labelled(Actor):
    async def run(self):
        await asyncio.create_task(self.label("brief", 0))
        self.note(await asyncio.create_task(self.read()))
        self.note(await asyncio.gather(self.label("p", 2), self.label("q", 1), self.read()))
        LABEL.set("parent")
        self.note(await asyncio.create_task(self.read()))

    async def label(self, text, seconds):
        token = LABEL.set(text)
        if seconds:
            await self.sleep(seconds)
            text = LABEL.get()
            LABEL.reset(token)
        return text

    async def read(self):
        return LABEL.get()


def test_a_context_variable_reaches_only_its_task_and_those_that_it_starts(play):
    assert_notes(play(pair(Labelled)), "a", [(0, "unset"), (2, "['p', 'q', 'unset']"), (2, "parent")])
