"""A run's history as functions of model time, and those cut into the steps of a chart."""

from __future__ import annotations

import math
from array import array
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridloom.deploy.metrics.history import Mark, Sample
from gridloom.deploy.metrics.registry import Key, Values
from gridloom.protocol.figures.prometheus import MODEL_TIME, PREFIX, Metrics, chart_step

CLOCK: Key = PREFIX + MODEL_TIME, ()


class _Points(NamedTuple):
    times: array[float]
    values: array[float]

    def set_from(self, time_s: float, value: float) -> None:
        while self.times and self.times[-1] >= time_s:
            self.times.pop()
            self.values.pop()
        self.times.append(time_s)
        self.values.append(value)


class Timeline:
    """A sample stands for the interval that it ends: a counter grows evenly through it, and a gauge holds in it."""

    def __init__(self, metrics_by_system: Mapping[str, Metrics]) -> None:
        self.end_s = 0.0
        self.unix_times: list[float] = []
        self.marks: dict[object, Mark] = {}
        self._before_s = 0.0
        """The last time of a sample before `end_s`."""
        self._values: Values = {}
        self._points: dict[Key, _Points] = {}
        """A counter's corners, or the times from which a gauge has each value. NaN is no value."""
        self._of_records = {
            f"{PREFIX}{section}_{series.name}"
            for section, metrics in metrics_by_system.items()
            for series in metrics.series
            if series.statistic != "figure"
        }

    def add(self, sample: Sample) -> None:
        earlier = {(name, labels): self._values.get((name, labels), 0.0) for name, labels, _ in sample.changed}
        sample.apply_to(self._values)
        last_s, self.end_s = self.end_s, max(self.end_s, self._values.get(CLOCK, 0.0))
        if self.end_s > last_s:
            self._before_s = last_s
        for key, was in earlier.items():
            if not self._is_counter(key):
                self._points_of(key).set_from(self._before_s, self._values.get(key, math.nan))
            elif key in self._values:
                points = self._points_of(key)
                if not points.times or points.times[-1] < last_s:
                    points.set_from(self._before_s, was)
                points.set_from(self.end_s, self._values[key])
        for means in sample.means:
            for name, labels, mean in means.values:
                points = self._points_of((name, labels))
                points.set_from(means.start_s, math.nan if mean is None else mean)
                points.set_from(means.end_s, self._values.get((name, labels), math.nan))
        self.marks |= {(mark.kind, mark.text, mark.start_s): mark for mark in sample.marks}
        self.unix_times.append(sample.unix_s)

    def edges(self) -> NDArray[np.float64]:
        """Of the steps, from 0 to the end. A remainder of under half a step joins the last whole one."""
        step_s = chart_step(self.end_s)
        return np.append(np.arange(max(1, round(self.end_s / step_s))) * step_s, self.end_s)

    def in_steps(self, edges: NDArray[np.float64]) -> dict[Key, NDArray[np.float64]]:
        """Each counter at the edges, from 0, and each gauge's mean over the step that ends there."""
        series = {}
        for key, points in self._points.items():
            times, values = np.array(points.times), np.array(points.values)
            if self._is_counter(key):
                series[key] = np.append(0.0, np.interp(edges[1:], times, values))
            else:
                series[key] = np.append(math.nan, _means(np.append(times, self.end_s), values, edges))
        return series

    def _is_counter(self, key: Key) -> bool:
        return key[0].endswith("_total") or key[0] in self._of_records

    def _points_of(self, key: Key) -> _Points:
        if key not in self._points:
            self._points[key] = _Points(array("d"), array("d"))
        return self._points[key]


def _means(times: NDArray[np.float64], values: NDArray[np.float64], edges: NDArray[np.float64]) -> NDArray[np.float64]:
    """Between the edges, over the time for which there is a value. `values[k]` holds from `times[k]` to the next."""
    cuts = np.union1d(times, edges)
    cuts = cuts[(cuts >= times[0]) & (cuts <= edges[-1])]
    held = values[np.searchsorted(times[:-1], cuts[:-1], side="right") - 1]
    known = ~np.isnan(held)
    steps, lengths = np.searchsorted(edges, cuts[:-1], side="right")[known] - 1, np.diff(cuts)[known]
    area, seconds = (np.bincount(steps, weights, len(edges) - 1) for weights in (held[known] * lengths, lengths))
    return area / np.where(seconds > 1e-9 * np.diff(edges), seconds, math.nan)
