"""The workloads as ordinary user agents, for scenarios.py."""

from workloads import GROUP, REPLY_BYTES, REQUEST_BYTES, W1_FLOP, W2_FLOP, draws, flow

from gridloom import Agent, Message, handles


class Worker(Agent):
    async def run(self) -> None:
        u, horizon = draws(self.index), self.params["horizon"]
        while self.now < horizon:
            await self.compute(next(u) * W1_FLOP)
            self.record("done_at", self.now)


class Ask(Message):
    def wire_size(self) -> int:
        return REQUEST_BYTES


class Answer(Message):
    def wire_size(self) -> int:
        return REPLY_BYTES


class Wish(Message):
    size: int


class File(Message):
    size: int

    def wire_size(self) -> int:
        return self.size


class Server(Agent):
    @handles(Wish)
    def give(self, wish: Wish, sender: str) -> File:
        return File(wish.size)

    @handles(Ask)
    def answer(self, ask: Ask, sender: str) -> Answer:
        return Answer()


class Client(Agent):
    async def run(self) -> None:
        u, horizon, server = draws(self.index), self.params["horizon"], self.peers("server")[0]
        while self.now < horizon:
            await self.compute(next(u) * W2_FLOP)
            await self.request(server, Ask())
            self.record("done_at", self.now)


class Sender(Agent):
    async def run(self) -> None:
        peers = self.peers("worker")
        groups = len(peers) // GROUP
        member, group = divmod(self.index, groups)
        start, target, size = flow(group * GROUP + member, len(peers), self.params["horizon"])
        await self.sleep(start)
        self.send(peers[target % GROUP * groups + target // GROUP], File(size))

    @handles(File)
    def take(self, file: File, sender: str) -> None:
        self.record("done_at", self.now)


class Fetcher(Agent):
    async def run(self) -> None:
        u = draws(self.index)
        await self.sleep(next(u) * self.params["horizon"])
        await self.request(self.peers("server")[0], Wish(int(1e5 + next(u) * 99e5)))
        self.record("done_at", self.now)
