"""The user's agents of the random scenarios: workers that fetch chunks from a master for ever."""

from gridloom import Agent, Message, handles


class Ask(Message):
    pass


class Chunk(Message):
    size: int

    def wire_size(self) -> int:
        return self.size


class Master(Agent):
    @handles(Ask)
    def hand_out(self, ask: Ask, sender: str) -> Chunk:
        self.store["handed_out"] = self.store.get("handed_out", 0) + 1
        return Chunk(self.params["size"])


class Worker(Agent):
    async def run(self) -> None:
        while True:
            await self.request(self.peers("master")[0], Ask(), resend=self.params["resend_s"])
            began, kind = self.now, self.random.choice(("short", "long"))
            await self.compute(self.params["flop"] * self.random.uniform(0.5, 1) * (2 if kind == "long" else 1))
            self.record("chunk_s", self.now - began, kind=kind)
            self.row("chunks", took_s=self.now - began)


class Failing(Agent):
    """Stops the run at a given time, so that its figures are those of an incomplete run."""

    async def run(self) -> None:
        await self.sleep(self.params["after_s"])
        raise RuntimeError("this agent fails on purpose")
