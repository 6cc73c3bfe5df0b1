"""The agents of pipe.toml: each source sends files of 10 Mbit to its own sink, one after another."""

from gridloom import Agent, Message, handles


class File(Message):
    def wire_size(self):
        return 1_250_000


class Received(Message):
    pass


class Sink(Agent):
    @handles(File)
    def take(self, file, sender):
        self.record("Mbit", 10)
        return Received()


class Source(Agent):
    async def run(self):
        while True:
            began = self.now
            await self.request(self.peers("sink")[self.index], File())
            self.record("transfer_s", self.now - began)
