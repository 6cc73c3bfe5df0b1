"""Time-weighted means of gauges that are sampled more often, or at other times, than the history is saved."""

from __future__ import annotations

from gridloom.deploy.metrics.history import Changes, Means
from gridloom.deploy.metrics.registry import Key, Values


class GaugeMeans:
    """For the gauges of one observer or node. Each of its samples stands for the time since the one before."""

    def __init__(self) -> None:
        self._start_s = self._end_s = 0.0
        self._at_start: Values = {}
        self._latest: Values = {}
        self._intervals: list[tuple[float, Values]] = []

    def add(self, time_s: float, values: Values) -> None:
        self._latest = values
        if time_s > self._end_s:
            self._intervals.append((time_s - self._end_s, values))
            self._end_s = time_s
        elif self._intervals:
            self._intervals[-1] = self._intervals[-1][0], values

    def take(self, saved_s: float, now_s: float, exported: Values) -> Means | None:
        """Since the last call, for a sample of the history at `now_s` that follows one at `saved_s`."""
        intervals, start_s, at_start, latest = self._intervals, self._start_s, self._at_start, self._latest
        self._intervals, self._start_s, self._at_start = [], self._end_s, latest
        if not intervals or (len(intervals) == 1 and (start_s, self._end_s) == (saved_s, now_s)):
            return None
        sums: dict[Key, list[float]] = {key: [0.0, 0.0] for key in at_start}
        varied = set()
        for length_s, values in intervals:
            varied |= {key for key, _ in values.items() ^ at_start.items()}
            for key, value in values.items():
                own = sums.setdefault(key, [0.0, 0.0])
                own[0] += length_s * value
                own[1] += length_s
        means: Changes = [
            (*key, area / seconds if seconds else None)
            for key, (area, seconds) in sums.items()
            # A series that another source adds to has no mean here.
            if key in varied and not key[0].endswith("_total") and exported.get(key) == latest.get(key)
        ]
        return Means(start_s, self._end_s, means) if means else None
