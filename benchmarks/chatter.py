"""The agents of the fleet benchmarks."""

from gridloom import Agent, Message, handles


class Ping(Message):
    number: int
    task: int
    flop: float
    project: str


class Echo(Agent):
    @handles(Ping)
    def answer(self, ping: Ping, sender: str) -> Ping:
        return Ping(ping.number + 1, ping.task, ping.flop, ping.project)


class Bouncer(Echo):
    """Keeps one message going between itself and its echo, from handler to handler."""

    async def run(self) -> None:
        self.send(self.peers("echo")[self.index], Ping(0, self.index, 1e9, "search"))


class Caller(Agent):
    """Awaits one request after another."""

    async def run(self) -> None:
        echo, ping = self.peers("echo")[self.index], Ping(0, self.index, 1e9, "search")
        while True:
            ping = await self.request(echo, ping)


class Keeper(Agent):
    """Uses all that could pile up: requests that time out, jobs, its store, rows and records."""

    async def run(self) -> None:
        echoes = self.peers("echo")
        while True:
            await self.compute(self.random.uniform(1e9, 2e10))
            ping = Ping(self.store.get("calls", 0), self.index, 1e9, "search")
            try:
                self.store["calls"] = (await self.request(self.random.choice(echoes), ping, 5, 2)).number
            except TimeoutError:
                self.record("timeouts", 1)
            self.row("calls", number=ping.number)
