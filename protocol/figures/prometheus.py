"""How a system shows itself in Prometheus: the series that it exports, and the charts and alerts made of them.

A series called `units_done_total` of the system `boinc` is exported as `gridloom_boinc_units_done_total`, and the
functions below call it `boinc_units_done_total`. In their queries, `$run` is the run and `$window` a span of time.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from typing import Annotated, Literal

import msgspec

from gridloom.model.units import DAY, HOUR

PREFIX = "gridloom_"
ONE_RUN = 'run="$run"'
MODEL_TIME = "model_time_seconds_total"
CLOCK_HELD, MARKS, MARKS_ACTIVE = "clock_held", "marks_total", "marks_active"
RUN_SERIES = {
    MODEL_TIME: "How far the run has come.",
    CLOCK_HELD: "1 while the clock is meant to stand still: the run is paused, or is computing its figures.",
    MARKS: "The warm-ups, faults and `ctl` actions that have begun, by `kind` and `what`.",
    MARKS_ACTIVE: "Those that are in effect.",
}
MAX_STEPS = 120
_STEPS_S = (
    0.001,
    0.005,
    0.01,
    0.05,
    0.1,
    0.5,
    1.0,
    5.0,
    10.0,
    30.0,
    60.0,
    300.0,
    600.0,
    1800.0,
    HOUR,
    3 * HOUR,
    6 * HOUR,
    DAY,
)

_Name = Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z][A-Za-z0-9_]*\Z")]
_Label = Annotated[str, msgspec.Meta(pattern=r"^(?!(run|job|instance)\Z)[A-Za-z][A-Za-z0-9_]*\Z")]


class Series(msgspec.Struct, frozen=True):
    """A Prometheus series, and the record or figure that feeds it."""

    name: _Name
    """One that ends in `_total` is a counter."""
    help: str
    source: str
    """The name of a record, or of an observer's or a gauge's figure. `*` is any, with its name in the label `name`."""
    statistic: Literal["sum", "count", "figure"] = "figure"
    """The running sum or count of a record, or else the latest figure."""
    labels: Sequence[_Label] | None = ()
    """The labels to keep; values are summed over the others. None keeps all that do not name a host or an agent."""


class Chart(msgspec.Struct, frozen=True):
    """A chart of the dashboard: a PromQL query against model time."""

    title: str
    query: str
    unit: Literal["number", "fraction", "bytes", "seconds"] = "number"
    stacked: bool = False


class Alert(msgspec.Struct, frozen=True):
    """A Prometheus alert, which the dashboard shows while the run goes."""

    name: _Name
    query: str
    """It fires while this has a result."""
    text: str
    for_s: int = 60
    """The wall seconds for which the query must have a result first."""


class Metrics(msgspec.Struct, frozen=True):
    """All that a system declares for Prometheus. `title` heads its part of the dashboard and of a report."""

    title: str = ""
    series: Sequence[Series] = ()
    charts: Sequence[Chart] = ()
    alerts: Sequence[Alert] = ()


def chart_step(span_s: float) -> float:
    """The length of a chart's steps, for a run of that model time.

    Each length divides the next, so samples that were taken for one also serve a longer one. They are round, so that
    what happens every minute, hour or day falls evenly into the steps.
    """
    step_s = _STEPS_S[bisect_left(_STEPS_S, span_s / MAX_STEPS, hi=len(_STEPS_S) - 1)]
    while span_s > MAX_STEPS * step_s:
        step_s *= 2
    return step_s


def next_chart_time(now: float, duration_s: float | None, endless: bool) -> float:
    """When a run next saves its series. One that may end long before its `duration` begins with shorter steps."""
    if duration_s is None:
        least_s = 100.0 if now < 20 else 600.0  # Every second at first, and then every five.
    elif endless:
        least_s = duration_s
    else:
        least_s = duration_s / 128
    step_s = chart_step(max(least_s, now))
    return (round(now / step_s, 6) // 1 + 1) * step_s


def level(series: str, *by: str, how: str = "sum") -> str:
    """The value now, with a line for each value of the labels `by`. The filter drops the NaN of an ended series."""
    return f"{how} by ({', '.join(('run', *by))}) ({PREFIX}{series}{{{ONE_RUN}}} > -Inf)"


def growth(series: str, *by: str) -> str:
    """The exact change over the window, from 0 for a series that began in it.

    PromQL's `delta` and `rate` extrapolate and miss a first value, and `rate` takes a sum that falls for a reset.
    """
    now = f"{PREFIX}{series}{{{ONE_RUN}}}"
    return f"sum by ({', '.join(('run', *by))}) ({now} - {now} offset $window or {now})"


def per_time(series: str, *by: str, seconds: float = 1) -> str:
    """The growth in so many model seconds, whatever the clock or the speedup."""
    return f"{seconds:g} * {growth(series, *by)} / on (run) group_left () ({growth(MODEL_TIME)} > 0)"


def ratio(part: str, whole: str) -> str:
    """Divides two queries that have the same labels."""
    return f"{part} / ({whole} > 0)"
