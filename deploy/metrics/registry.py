"""The present value of each series that a run exports, made from its records and figures as its systems declare."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache

from gridloom.protocol.figures.prometheus import PREFIX, Metrics, Series
from gridloom.protocol.output import Total

MAX_LABEL_SETS = 500
"""The sets of labels of one series. Further records are summed under `overflow`; further figures are left out."""
MAX_LABEL = 200
_CACHED_KEYS = 10_000

Labels = tuple[tuple[str, str], ...]
Key = tuple[str, Labels]
Values = dict[Key, float]

_RESERVED = ("run", "name", "job", "instance", "overflow", "le", "quantile")


class Registry:
    def __init__(self, metrics_by_system: Mapping[str, Metrics], is_host: Callable[[str], bool]) -> None:
        self._metrics = metrics_by_system
        self._is_host = is_host
        self._sums: Values = {}
        self._records: dict[tuple[str, str, Labels], tuple[list[tuple[Key, bool]], dict[int, tuple[int, float]]]] = {}
        """For each record: the keys that it adds its count or its sum to, and what each node has added so far."""
        self._figures: dict[object, Values] = {}
        self._label_sets: Counter[str] = Counter()
        self._figure_keys = lru_cache(_CACHED_KEYS)(self._keys_of_figure)

    def add_totals(self, node: int, totals: Iterable[Total]) -> None:
        for total in totals:
            record = total.system, total.name, total.labels
            if record not in self._records:
                self._records[record] = self._targets(total), {}
            targets, added = self._records[record]
            count, amount = added.get(node, (0, 0.0))
            added[node] = total.count, total.sum
            for key, counts in targets:
                self._sums[key] += total.count - count if counts else total.sum - amount

    def set_figures(self, source: object, system: str, figures: Iterable[tuple[str, Labels, float]]) -> Values:
        """Replaces all the figures that this source gave before. Returns its series."""
        values: Values = {}
        label_sets: dict[str, int] = {}
        for name, labels, value in figures:
            for key in self._figure_keys(system, name, labels) if math.isfinite(value) else ():
                if key in values:
                    values[key] += value
                elif (count := label_sets.get(key[0], 0)) < MAX_LABEL_SETS:
                    label_sets[key[0]], values[key] = count + 1, 0.0 + value
        self._figures[source] = values
        return values

    def values(self) -> Values:
        values = dict(self._sums)
        for figures in self._figures.values():
            for key, value in figures.items():
                values[key] = values.get(key, 0.0) + value
        return values

    def _keys_of_figure(self, system: str, name: str, labels: Labels) -> list[Key]:
        fed = (own for own in self._metrics[system].series if own.statistic == "figure" and own.source in ("*", name))
        return [self._key(system, series, name, labels) for series in fed]

    def _targets(self, total: Total) -> list[tuple[Key, bool]]:
        targets = []
        for series in self._metrics[total.system].series:
            if series.statistic != "figure" and series.source in ("*", total.name):
                key = self._key(total.system, series, total.name, total.labels)
                for most, kept in ((MAX_LABEL_SETS, ("name",)), (2 * MAX_LABEL_SETS, ())):
                    if key not in self._sums and self._label_sets[key[0]] >= most:
                        key = key[0], (*(pair for pair in key[1] if pair[0] in kept), ("overflow", "true"))
                self._label_sets[key[0]] += key not in self._sums
                self._sums.setdefault(key, 0.0)
                targets.append((key, series.statistic == "count"))
        return targets

    def _key(self, system: str, series: Series, name: str, labels: Labels) -> Key:
        if series.labels is None:
            kept = {_label_name(label): text for label, text in labels if not self._is_host(text.rpartition("@")[2])}
        else:
            kept = {label: text for label, text in labels if label in series.labels}
        if series.source == "*":
            kept["name"] = name
        pairs = sorted(
            (label, text[:MAX_LABEL].encode(errors="replace").decode()) for label, text in kept.items() if text
        )
        return f"{PREFIX}{system}_{series.name}", tuple(pairs)


def _label_name(name: str) -> str:
    """A user's label, as one that Prometheus allows and does not use itself."""
    plain = re.sub(r"[^A-Za-z0-9_]", "_", name[:MAX_LABEL])
    return plain if re.match(r"[A-Za-z]", plain) and plain not in _RESERVED else f"label_{plain}"


def parse_labels(text: str) -> Labels:
    return tuple((label, value) for label, _, value in (pair.partition("=") for pair in text.split(";") if pair))
