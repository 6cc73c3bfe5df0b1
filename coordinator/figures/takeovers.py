"""How long takeovers last, allowing for those that are under way when the run ends."""

from __future__ import annotations

from gridloom.protocol.figures.means import mean


class Takeovers:
    def __init__(self) -> None:
        self._began_s: dict[int, float] = {}
        """By group, for those under way."""
        self._lasted_s: list[float] = []

    def begin(self, group: int, time_s: float) -> None:
        self._began_s[group] = time_s

    def end(self, group: int, time_s: float, lasted_s: float) -> None:
        """`lasted_s` is by the gateway's clock. It serves if the row of the beginning was lost with a live node."""
        self._lasted_s.append(time_s - self._began_s.pop(group, time_s - lasted_s))

    def cancel(self, group: int) -> None:
        self._began_s.pop(group, None)

    def mean_s(self, end_s: float) -> float | None:
        """Kaplan and Meier's estimate. There is none if a takeover under way has outlasted all that have ended."""
        times = self._times(end_s)
        if not times or times[-1][1]:
            return None
        total_s, surviving = 0.0, 1.0
        for place, (seconds, under_way) in enumerate(times):
            if not under_way:
                share = surviving / (len(times) - place)
                total_s += share * seconds
                surviving -= share
        return total_s

    def mean_so_far_s(self, end_s: float) -> float | None:
        """As if those under way ended with the run."""
        return mean(seconds for seconds, _ in self._times(end_s))

    def _times(self, end_s: float) -> list[tuple[float, bool]]:
        under_way = [(end_s - began_s, True) for began_s in self._began_s.values()]
        return sorted([(seconds, False) for seconds in self._lasted_s] + under_way)
