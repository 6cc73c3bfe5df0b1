"""The system made of users' own agents: `[agents.NAME]`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

from gridloom.agents.own.metrics import RECORD_SERIES, record_charts
from gridloom.model.errors import InputError, located
from gridloom.model.sequences import Repeated
from gridloom.model.settings import Names, Period, read_named, read_table
from gridloom.protocol.agent import Agent
from gridloom.protocol.figures.default_plots import record_plots
from gridloom.protocol.figures.plots import Plot, StoredRun
from gridloom.protocol.figures.prometheus import Chart, Metrics, Series, level
from gridloom.protocol.figures.snapshots import Snapshots, pooled
from gridloom.protocol.figures.summary import Figure, Findings, Outcome, SummaryTable
from gridloom.protocol.plan import Observer, Placement
from gridloom.protocol.sections import ClassSettings, SystemContext
from gridloom.protocol.system import System

SECTION = "agents"
BY_LABEL = "records_by_label"
NO_LABELS = "no labels"
MAX_LABEL_SETS = 100
MAX_LABEL_SETS_IN_ALL = 5000
_MAX_LABEL_SETS_PRINTED = 20
_TOO_MANY_LABELS = (
    f"The summary holds up to {MAX_LABEL_SETS} sets of labels for a name, and {MAX_LABEL_SETS_IN_ALL:,} in all. "
    "records.csv has every one."
)
FIGURES = (Figure("count", "count", "count"), *(Figure(key, key) for key in ("sum", "mean", "min", "max")))
METRICS = Metrics(
    "Your agents",
    [*RECORD_SERIES, Series("snapshot", "The statistics of your agents' snapshots.", "*", labels=("agents",))],
    [*record_charts(SECTION), Chart("Snapshots", level("agents_snapshot", "agents", "name"))],
)


class AgentSettings(ClassSettings, kw_only=True):
    on: Names
    """Host groups. Each of their hosts gets one agent, with the address `"NAME@host"`."""
    sample: Period | None = None
    """How often `snapshot()` is sampled, if the class has one. Default: the scenario's `sample`."""


class OwnAgents(System):
    section = SECTION
    endless = False
    metrics = METRICS
    hosts_key = "*.on"

    def __init__(self, table: Mapping[str, Any], context: SystemContext) -> None:
        self._context = context
        self._observers: list[Observer] = []
        with located(place=SECTION):
            self._placements: dict[str, Placement] = read_named(table, self._place)
            if not self._placements:
                raise InputError("the section is empty", "Add an [agents.NAME] table with class and on.")

    def placements(self) -> Sequence[Placement]:
        return list(self._placements.values())

    def observers(self) -> Sequence[Observer]:
        return self._observers

    def describe(self) -> Mapping[str, str]:
        return {name: f"{len(placed.hosts):,} of {placed.agent.__name__}" for name, placed in self._placements.items()}

    def summarize(self, outcome: Outcome) -> Findings:
        parts: dict[str, dict[str, list[Sequence[float]]]] = {}
        for total in sorted(outcome.totals, key=lambda total: (total.name, total.labels)):
            labels = ";".join(f"{label}={value}" for label, value in total.labels) or NO_LABELS
            parts.setdefault(total.name, {}).setdefault(labels, []).append(
                (total.count, total.sum, total.min, total.max)
            )
        records = {name: pooled(list(chain(*own.values()))) for name, own in parts.items()}
        findings = Findings({"records": records, BY_LABEL: {}})
        room = MAX_LABEL_SETS_IN_ALL
        for name, own in parts.items():
            if list(own) == [NO_LABELS]:
                continue
            if len(own) > min(room, MAX_LABEL_SETS):
                findings.summary[BY_LABEL][name] = None
                findings.null_reasons[f"{BY_LABEL}.{name}"] = _TOO_MANY_LABELS
            else:
                findings.summary[BY_LABEL][name] = {labels: pooled(totals) for labels, totals in own.items()}
                room -= len(own)
        return findings

    @staticmethod
    def summary_tables(summary: Mapping[str, Any]) -> Sequence[SummaryTable]:
        by_label, rows = summary.get(BY_LABEL, {}), {}
        for name, whole in summary["records"].items():
            own = by_label.get(name) or {}
            if not 0 < len(own) <= _MAX_LABEL_SETS_PRINTED:
                rows[f"{name}, all labels" if name in by_label else name] = whole
            else:
                rows |= {f"{name}, {labels}": figures for labels, figures in own.items()}
        return [SummaryTable("Records", FIGURES, rows)] if rows else []

    @staticmethod
    def plots(run: StoredRun) -> Iterable[Plot]:
        return record_plots(run, SECTION)

    def _place(self, name: str, table: object) -> Placement:
        settings = read_table(AgentSettings, table)
        hosts = self._context.hosts_of(settings.on, "on")
        with located(place="class"):
            agent = self._context.load_class(settings.source, Agent)
        if agent.snapshot is not Agent.snapshot:
            self._observers.append(Snapshots(SECTION, name, settings.sample))
        elif settings.sample is not None:
            raise InputError(f"{agent.__name__} has no snapshot()", "Define one, or remove the key.", place="sample")
        return Placement(name, SECTION, agent, hosts, Repeated(settings.params, len(hosts)))
