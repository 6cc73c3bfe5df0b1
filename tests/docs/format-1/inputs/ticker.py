from gridloom import Agent


class Ticker(Agent):
    async def run(self):
        for number in range(self.params["ticks"]):
            await self.sleep(60)
            self.record("tick", number)
            self.row("ticks", number=number, text="=one, two")
