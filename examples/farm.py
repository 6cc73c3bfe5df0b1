"""A master hands out numbered chunks, and workers compute them."""

from gridloom import Agent, Message, handles


class Ask(Message):
    finished: int | None
    """The worker's previous chunk."""


class Chunk(Message):
    number: int | None
    """None when there are no more."""

    def wire_size(self) -> int:
        return 500_000  # The links carry the chunk's data.


class Master(Agent):
    """It keeps everything in `store`, so a crash loses nothing."""

    @handles(Ask)
    def hand_out(self, ask: Ask, sender: str) -> Chunk:
        # A worker whose reply was lost asks again with the same words, and gets the same chunk.
        if sender not in self.store or self.store[sender] == ask.finished:
            number = self.store.get("next", 0)
            self.store["next"] = number + 1
            self.store[sender] = number
        number = self.store[sender]
        return Chunk(number if number < self.params["chunks"] else None)


class Worker(Agent):
    async def run(self) -> None:
        master = self.peers("master")[0]
        chunk = await self.request(master, Ask(None), resend=10)
        while chunk.number is not None:
            began = self.now
            await self.compute(self.random.uniform(1e10, 5e10))
            self.record("chunk_s", self.now - began)
            self.row("chunks", number=chunk.number, speed=self.speed)
            chunk = await self.request(master, Ask(chunk.number), resend=10)
