"""Wraps a user's system, so that its mistakes become clear errors and its figures reach Prometheus."""

from __future__ import annotations

import random
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import reduce
from typing import Annotated, Any, cast

import msgspec

from gridloom.agents.own.metrics import with_default_metrics
from gridloom.agents.own.validation import (
    ATTRIBUTES,
    calling,
    check_footprint,
    check_placement,
    checked_figures,
    checked_findings,
    converted,
    listed,
    name_of,
)
from gridloom.model.errors import InputError, did_you_mean, located, suggest
from gridloom.protocol.figures.summary import Findings, Outcome, split_unknown
from gridloom.protocol.output import Rows, Total
from gridloom.protocol.plan import Observer, Placement
from gridloom.protocol.sections import SystemContext
from gridloom.protocol.system import System

Gauges = list[tuple[str, str, float]]
_Query = tuple[str, str, str]
"""A record's name, perhaps with a label, perhaps with a value of that. What is left out is empty."""
_GAUGES = '[("name", "label=value", 1.5)]'
_FREE_MEASURING_S = 0.5
_MEASURING_SHARE = 0.05
"""Calls of `measure` during a run may take that many wall seconds, and then this share of the wall time."""


class CheckedSystem:
    """Stands in for a user's system, and has its attributes.

    A mistake while the scenario is built raises `InputError`. A later one is kept in `error`, which stops the run.
    The system is then called no more, and the run still gets its summary.
    """

    def __init__(self, cls: type[System], table: Mapping[str, Any], context: SystemContext) -> None:
        self.error = ""
        self.cls = cls
        self._totals: dict[object, dict[int, Total]] = {}
        self._so_far: tuple[float, bool] | None = None
        self._measured: dict[str, Any] = {}
        self._began, self._measuring_s = time.monotonic(), 0.0
        self._figure_names: set[str] = set()
        """Those that its gauges and observers have given."""
        shared_random = random.getstate()
        with calling(cls, "__init__"):
            self._system = cls(table, context)
        with located(place=cls.section):
            for name in filter(vars(self._system).__contains__, ATTRIBUTES):
                problem = f"{cls.__name__} sets self.{name}, but gridloom reads {name} from the class"
                raise InputError(problem, "Set it in the body of the class, or use another name.")
            check_footprint(self._system)
            self._placements: list[Placement] = self._call("placements", self._check_placements, context)
            # The default `observers` and `describe` ask again, and a second call could choose other hosts.
            vars(self._system)["placements"] = self.placements
            self._observers: list[Observer] = self._call("observers", self._check_observers)
        if random.getstate() != shared_random:
            context.warn(
                f"{cls.__name__} draws from the module random, so runs do not repeat, and the nodes of a live run can "
                "disagree on its agents. Use random.Random(self.context.seed)."
            )
        used = {host for placed in self._placements for host in placed.hosts} if context.overrides else set()
        for group in filter(lambda group: used.isdisjoint(context.groups[group]), context.overrides):
            problem = f"no host of this group works for [{cls.section}]"
            raise InputError(problem, "Name the group there.", place=f"hosts.{group}.{cls.section}")
        self.metrics = with_default_metrics(cls, observed=bool(self._observers) or cls.gauges is not System.gauges)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._system, name)

    def summary_entry(self) -> dict[str, Any]:
        """Its entry under `systems` in the summary: what sweeps and comparisons need to know without the class."""
        headlines = self.cls.headlines or [figure.key for figure in self.cls.figures] or ["*"]
        return {
            "class": self.cls.__name__,
            "figures": msgspec.to_builtins(list(self.cls.figures)),
            "headlines": list(headlines),
            "zero_if_absent": list(self.cls.zero_if_absent),
        }

    def placements(self) -> Sequence[Placement]:
        return self._placements

    def observers(self) -> Sequence[Observer]:
        return self._observers

    def describe(self) -> Mapping[str, str]:
        with located(place=self.cls.section):
            facts: dict[str, str] = self.call("describe", dict[str, str | int | float], '{"peers": "100"}')
        return facts

    def on_rows(self, rows: Rows) -> None:
        if self.cls.on_rows is not System.on_rows:  # A copy, since the table is written from these rows afterwards.
            own = msgspec.structs.replace(rows, rows=list(map(list, rows.rows)))
            self.guarded(lambda: self._call("on_rows", lambda: self._system.on_rows(own)), None)

    def on_totals(self, node: int, totals: Iterable[Total], now_s: float, alone: bool) -> None:
        """Takes the totals that have changed on a node, from which `gauges` measures the run so far."""
        self._so_far = now_s, alone
        for total in totals:
            if total.system == self.cls.section:
                self._totals.setdefault((total.name, total.labels), {})[node] = total

    def gauges(self) -> Gauges:
        """The system's own, and its figures by their dotted names in the summary."""
        self.guarded(self._measure_so_far, None)
        numbers = ((key, value) for key, value in self._measured.items() if isinstance(value, int | float))
        own: Gauges = self.guarded(lambda: self.call("gauges", Gauges, _GAUGES), [])
        self.note_figures(own)
        return own + [(f"{self.cls.section}.{key}", "source=measure", value) for key, value in numbers]

    def note_figures(self, figures: Gauges) -> None:
        self._figure_names.update(name for name, _, _ in figures)

    def progress(self) -> tuple[int, int] | None:
        tasks = self.guarded(lambda: self.call("progress", tuple[int, int] | None, "(3, 100)"), None)
        return tasks if tasks and tasks[1] > 0 else None  # A total that is counted from rows is 0 at first.

    def summarize(self, outcome: Outcome) -> Findings:
        def checked() -> Findings:
            watched = _WatchedOutcome(*msgspec.structs.astuple(outcome))
            findings = checked_findings(self._system.summarize(watched), self.cls)
            findings.warnings += [f"{self.cls.__name__} {text}" for text in _misspelt(watched.asked, outcome.totals)]
            findings.warnings += self._empty_series(outcome.totals)
            return findings

        findings: Findings = self.guarded(lambda: self._call("summarize", checked), Findings({}))
        self._so_far, self._measured = None, findings.summary.get(self.cls.section, {})
        return findings

    def call(self, method: str, kind: Any, example: str, *arguments: object) -> Any:
        """What a method of the system returns, as plain data of the type `kind`."""
        with calling(self.cls, method):
            value = getattr(self._system, method)(*arguments)
            value = list(value) if hasattr(value, "__next__") else value
        return converted(value, kind, name_of(self.cls, method), example)

    def guarded(self, action: Callable[[], Any], default: Any) -> Any:
        """What `action` returns, or `default` once the system has made a mistake."""
        if not self.error:
            try:
                return action()
            except InputError as error:
                self.error = f"[{self.cls.section}]: {error}"
        return default

    def _call(self, method: str, action: Callable[..., Any], *arguments: object) -> Any:
        with calling(self.cls, method):
            return action(*arguments)

    def _check_placements(self, context: SystemContext) -> list[Placement]:
        source = name_of(self.cls, "placements")
        placements = listed(self._system.placements(), Placement, source)
        for placed in placements:
            check_placement(placed, self.cls.section, len(context.hosts), source)
        return placements

    def _check_observers(self) -> list[Observer]:
        observers = listed(self._system.observers(), Observer, name_of(self.cls, "observers"))
        return [_CheckedObserver(observer, self) for observer in observers]

    def _empty_series(self, totals: Sequence[Total]) -> Iterator[str]:
        """Warns of a declared series whose source or labels seem misspelt."""
        for series in self.cls.metrics.series:
            subject = f"the series {series.name} of {self.cls.__name__}"
            if series.statistic != "figure":
                asked = {(series.source, label, "") for label in ("", *(series.labels or ()))}
                yield from (f"{subject} {text}" for text in _misspelt(asked, totals))
            elif series.source not in self._figure_names:
                if any(total.name == series.source for total in totals):
                    yield f'{subject} is empty, since \'{series.source}\' is a record. Add statistic="sum" or "count".'
                elif hint := did_you_mean(series.source, self._figure_names):
                    yield f"{subject} asks for the figure '{series.source}', which no gauge or observer gave. {hint}"

    def _measure_so_far(self) -> None:
        """A `measure` that changed its system would make the final figures depend on when it was called."""
        started = time.monotonic()
        if self._so_far is None or self._measuring_s > _FREE_MEASURING_S + _MEASURING_SHARE * (started - self._began):
            return
        now_s, alone = self._so_far
        totals = [reduce(Total.plus, by_node.values()) for by_node in self._totals.values()]
        outcome = Outcome(now_s, False, totals, cast(Any, None), alone)  # The hosts' use is known only at the end.
        self._measured, again = self._try_measure(outcome), self._try_measure(outcome)
        self._measuring_s += time.monotonic() - started
        if again != self._measured:
            problem = f"{name_of(self.cls, 'measure')} gives other figures when it is called again"
            raise InputError(problem, "Let it change nothing, since it is also called during the run.")

    def _try_measure(self, outcome: Outcome) -> dict[str, Any]:
        """Early in a run it may well fail, as by dividing by a count of 0. Only a failure at the end is a mistake."""
        with suppress(InputError), calling(self.cls, "measure"):
            return checked_figures(split_unknown(self._system.measure(outcome), "", {}), self.cls, "")
        return {}


class _WatchedOutcome(Outcome, frozen=True):
    """Notes the records and labels that are asked for, since a misspelt one would silently count as 0."""

    asked: set[_Query] = msgspec.field(default_factory=set)

    def _select(self, name: str, labels: Mapping[str, object]) -> list[Total]:
        self.asked.update(_queries(name, labels.items()))
        return super()._select(name, labels)


def _queries(name: str, labels: Iterable[tuple[str, object]]) -> Iterator[_Query]:
    yield name, "", ""
    for label, value in labels:
        yield from ((name, label, ""), (name, label, str(value)))


def _misspelt(asked: set[_Query], totals: Sequence[Total]) -> Iterator[str]:
    """A name or a value that was never recorded may just not have come up, unless it is nearly one that goes unread."""
    recorded = {query for total in totals for query in _queries(total.name, total.labels)}
    unread = recorded - asked
    for name, label, value in sorted(asked - recorded):
        if not label:
            if hint := did_you_mean(name, (own[0] for own in unread if not own[1])):
                yield f"asks for the record '{name}', which no agent made. {hint}"
        elif not value:
            if (name, "", "") in recorded:
                yield f"asks for the label '{label}' of the record '{name}', which has no such label."
        elif not re.search(r"\d", value):  # Numbered values, such as hosts' names, are all nearly alike.
            values = [own[2] for own in unread if own[:2] == (name, label)]
            if hint := did_you_mean(value, values):
                yield f"asks for the record '{name}' with {label} = '{value}', which no agent made. {hint}"


class _CheckedObserver(Observer):
    def __init__(self, observer: Observer, system: CheckedSystem) -> None:
        self._observer, self._system, self._cls = observer, system, type(observer)
        self.system = system.cls.section
        period = Annotated[float, msgspec.Meta(gt=0)] | None
        self.period_s = converted(observer.period_s, period, name_of(self._cls, "period_s"), "60")
        self.agents = converted(getattr(observer, "agents", None), list[str], name_of(self._cls, "agents"), '["peer"]')
        placed = [placement.name for placement in system.placements()]
        for name in filter(lambda name: name not in placed, self.agents):
            raise InputError(f"{self._cls.__name__}.agents has '{name}', which is not placed", suggest(name, placed))

    def reduce(self, now: float, snapshots: Sequence[tuple[str, Any]]) -> Any:
        """The part takes the form that it would have after crossing a wire, so that both clocks give the same."""
        with calling(self._cls, "reduce"):
            part = self._observer.reduce(now, snapshots)
        plain = converted(part, Any, name_of(self._cls, "reduce"), "numbers, texts, lists and dicts")
        return msgspec.msgpack.decode(msgspec.msgpack.encode(plain))

    def combine(self, parts: Sequence[Any]) -> Gauges:
        def checked() -> Any:
            with calling(self._cls, "combine"):
                figures = listed(self._observer.combine(parts), tuple, name_of(self._cls, "combine"))
            return converted(figures, Gauges, name_of(self._cls, "combine"), _GAUGES)

        figures: Gauges = self._system.guarded(checked, [])
        self._system.note_figures(figures)
        return figures
