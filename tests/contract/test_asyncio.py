import asyncio
import contextlib
import contextvars
import gc
import re
import weakref

import pytest
from contract_agents import Actor, Note, assert_notes, pair

import gridloom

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


def test_combinators_follow_model_time(run):
    result = run(pair(Combinators))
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


def test_timeouts_cancel_what_they_wait_for(run):
    result = run(pair(Timeouts))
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


def test_queues_locks_events_and_context_variables(run):
    assert_notes(run(pair(Synchronised)), "a", [(3, "p"), (5, "q"), (5, "unset")])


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


def test_an_exception_that_the_agent_catches_does_not_stop_the_run(run):
    result = run(pair(Catches))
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


def test_a_context_variable_reaches_only_its_task_and_those_that_it_starts(run):
    assert_notes(run(pair(Labelled)), "a", [(0, "unset"), (2, "['p', 'q', 'unset']"), (2, "parent")])


class UsesGenerator(Actor):
    async def run(self):
        await getattr(self, self.params["how"])()
        await asyncio.sleep(5)
        self.note("end")

    async def ticks(self):
        try:
            while True:
                await asyncio.sleep(1)
                yield
        finally:
            await asyncio.sleep(1)
            self.note("cleaned")
            if self.params.get("fails"):
                raise KeyError("in the cleanup")

    async def breaks(self):
        if not self.incarnation:
            async for _ in self.ticks():
                break

    async def keeps(self):
        self.kept = self.ticks()
        await anext(self.kept)

    async def leaves_in_a_cycle(self):
        cycle = [self.ticks()]
        cycle.append(cycle)
        await anext(cycle[0])
        del cycle
        gc.collect(1)


def generator_scenario(how, *faults, **params):
    scenario = pair(UsesGenerator, faults=list(faults))
    scenario["agents"]["a"]["params"] = {"how": how, **params}
    return scenario


@pytest.mark.parametrize(
    ("how", "faults", "expected"),
    [
        ("breaks", [], [(2, "cleaned"), (6, "end")]),
        ("breaks", [{"pause": "x-0", "at": 1.5, "for": 2}], [(3.5, "cleaned"), (6, "end")]),
        ("breaks", [{"crash": "x-0", "at": 1.5, "for": 2}], [(8.5, "end")]),
        ("breaks", [{"crash": "x-0", "at": 0.5, "for": 2}], [(7.5, "end")]),
        ("keeps", [], [(6, "end")]),
        ("keeps", [{"crash": "x-0", "at": 0.5, "for": 2}], [(8.5, "end")]),
        ("keeps", [{"crash": "x-0", "at": 1.5, "for": 1}], [(8.5, "end")]),
        ("leaves_in_a_cycle", [], [(6, "end")]),
    ],
)
def test_a_dropped_async_generator_cleans_up_as_a_task_of_its_agent(run, capfd, how, faults, expected):
    assert_notes(run(generator_scenario(how, *faults)), "a", expected)
    gc.collect()
    assert not re.search("Traceback|ignored", capfd.readouterr().err)


def test_an_error_in_a_generators_cleanup_stops_the_run(run):
    with pytest.raises(gridloom.RunFailed, match=r"(?s)a@x-0 failed at model time 2 s.*in the cleanup"):
        run(generator_scenario("breaks", fails=True))


class FailsInDel:
    def __del__(self):
        raise KeyError("in a finalizer")


class Drops(Actor):
    async def run(self):
        await self.sleep(2)
        getattr(self, self.params["how"])()
        await self.sleep(1)

    def an_object(self):
        FailsInDel()

    def a_generator(self):
        def numbers():
            try:
                yield 1
            finally:
                self.fail()

        next(numbers())

    def a_weak_reference(self):
        self.reference = weakref.ref(set(), self.fail)

    def a_callback(self):
        asyncio.create_task(asyncio.sleep(0)).add_done_callback(self.fail)

    def a_future(self):
        asyncio.get_running_loop().create_future().set_exception(KeyError("in a finalizer"))

    def fail(self, *arguments):
        raise KeyError("in a finalizer")


@pytest.mark.parametrize("how", ["an_object", "a_generator", "a_weak_reference", "a_callback", "a_future"])
def test_an_error_that_python_would_only_print_stops_the_run(run, how):
    with pytest.raises(gridloom.RunFailed, match=r"(?s)a@x-0 failed at model time 2 s.*in a finalizer"):
        run(pair(Drops), set={"agents.a.params.how": how})


class TimesWithUnits(Actor):
    async def run(self):
        ticker = self.every("2000ms", lambda: self.note("tick"), phase="1s")
        self.at("4s", ticker.cancel)
        await self.sleep("0.1min")
        with contextlib.suppress(TimeoutError):
            await self.request(self.other, Note(), timeout="2s", resend="1min")
        self.note("end")


def test_times_may_have_units(run):
    assert_notes(run(pair(TimesWithUnits)), "a", [(1, "tick"), (3, "tick"), (8, "end")])


class AsksForItsTask(Actor):
    async def run(self):
        self.tasks = {"run": asyncio.current_task()}
        self.tasks["other"] = asyncio.create_task(self.note_later())
        self.at(2, self.note_task)
        await self.sleep(1)  # Its next step does not ask.
        await self.sleep(3)
        self.note_task()

    async def note_later(self):
        await self.sleep(3)
        self.note_task()

    def note_task(self):
        self.note([name for name, task in self.tasks.items() if task is asyncio.current_task()])


def test_the_current_task_is_the_running_one_and_none_in_a_timer(run):
    assert_notes(run(pair(AsksForItsTask)), "a", [(2, "[]"), (3, "['other']"), (4, "['run']")])
