"""Finds the minimum of a function on a grid that gets finer with each round. Each point costs a task."""

from gridloom import Agent
from gridloom.systems import close_workload, submit


def cost(x: float) -> float:
    """What a task stands for. The emulator models the time that it takes, not its output."""
    return (x - 0.3) ** 2


class Search(Agent):
    """After a crash it submits the round under the same name, and so awaits the job that is already running."""

    async def run(self) -> None:
        rounds, low, high = self.store.get("state", (0, 0.0, 1.0))
        while high - low > self.params["tolerance"]:
            step = (high - low) / (self.params["points"] - 1)
            points = [low + k * step for k in range(self.params["points"])]
            ended = await submit(self, ["20min"] * len(points), name=f"round {rounds}")
            best = min((x for k, x in enumerate(points) if k not in ended.failed), key=cost)
            self.row("rounds", best=best, response_s=ended.response_s)
            rounds, low, high = self.store["state"] = rounds + 1, best - step, best + step
        await close_workload(self)
