"""The workloads as ordinary user agents, for w1.toml and w2.toml."""

from workloads import REPLY_BYTES, REQUEST_BYTES, W1_FLOP, W2_FLOP, draws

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


class Server(Agent):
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
