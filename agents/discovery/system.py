"""Discovery as a system: a peer on each host, and an observer outside them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any

from gridloom.agents.discovery.figures import FIGURES, SECTION, summarize
from gridloom.agents.discovery.metered import Meter
from gridloom.agents.discovery.metrics import METRICS
from gridloom.agents.discovery.plots import plots
from gridloom.agents.discovery.serverless.client import Client
from gridloom.agents.discovery.serverless.messages import CLIENT
from gridloom.model.errors import located
from gridloom.model.memory import Footprint
from gridloom.model.units import counted, format_time
from gridloom.protocol.figures.ground_truth import Clock
from gridloom.protocol.plan import Observer, Placement
from gridloom.protocol.system import Findings, Outcome, SummaryTable, System, SystemContext


class Discovery(System):
    section = SECTION
    schedulers = (SECTION,)
    hosts_key = "peers"
    footprint = Footprint(4_000, 4)
    metrics = METRICS
    plots = staticmethod(plots)

    def __init__(self, table: Mapping[str, Any], context: SystemContext) -> None:
        # These bring numpy, which a run without peers does not need.
        from gridloom.agents.discovery.observer import Information
        from gridloom.agents.discovery.settings import Section
        from gridloom.agents.discovery.steady import SteadyGir

        with located(place=SECTION):
            self._section = section = Section(table, context)
        self.footprint = self.footprint._replace(per_pair=section.bytes_per_origin)
        self._context = context
        self._directory = section.setup.directory
        self._longest_period_s = max(section.setup.keys.periods(), default=0.0)
        self._meters = [Meter() for _ in section.places]
        steady = SteadyGir(section.settings.warmup, section.sample_s, self._longest_period_s)
        self._observer = Information(self._directory, self._meters, context, section.sample_s, steady)

    def placements(self) -> Sequence[Placement]:
        section = self._section
        params = [MappingProxyType({"setup": section.setup, "meter": meter}) for meter in self._meters]
        peers = Placement(self._observer.agents[0], SECTION, section.policy, section.places, params)
        if self._context.submission is None:
            return [peers]
        terms, rates = section.setup.terms, self._context.submission.error_rates
        known = MappingProxyType({"terms": terms, "addresses": self._directory.addresses, "error_rates": rates})
        return [
            peers,
            Placement(CLIENT, SECTION, Client, [self._context.host_of(self._context.submission.server)], [known]),
        ]

    def observers(self) -> Sequence[Observer]:
        return [self._observer]

    def describe(self) -> Mapping[str, str]:
        from gridloom.agents.discovery.layouts import Tree

        section, directory = self._section, self._directory
        keys, layout = section.setup.keys, section.setup.layout
        facts = {
            "peers": f"{directory.size:,}, with {counted(directory.total_resources, 'resource')}",
            "policy": section.name,
            "keys": ", ".join(f"{name} = {getattr(keys, name)}" for name in keys.__struct_fields__) or "none",
            "expiry": format_time(directory.expiry_s),
            "sampled every": format_time(section.sample_s),
        }
        if section.settings.check is not None and self._context.submission is not None:
            facts["tasks checked every"] = format_time(section.settings.check)
        if isinstance(layout, Tree):
            names = ", ".join(directory.hosts[top] for top in layout.tops[:5]) + ", ..." * (len(layout.tops) > 5)
            tops = set(layout.tops)
            below = sum(parent in tops for parent in layout.parents) - len(tops)
            facts["at the top"] = f"{len(tops):,}: {names}"
            facts["second level"] = f"{below:,}"
        return facts

    def summarize(self, outcome: Outcome) -> Findings:
        context, ran_s = self._context, outcome.end_s
        if context.submission is not None and outcome.count_of("finished_s"):  # A workload may end before the run does.
            ran_s = min(
                ran_s,
                Clock(context, context.host_of(context.submission.server)).true_time(outcome.sum_of("finished_s")),
            )
        posted = context.submission is not None
        return summarize(self._section.name, self._observer, posted, outcome, ran_s, self._longest_period_s)

    @staticmethod
    def summary_tables(summary: Mapping[str, Any]) -> Sequence[SummaryTable]:
        if SECTION not in summary:
            return []
        return [SummaryTable("Discovery", FIGURES, {summary[SECTION]["policy"]: summary[SECTION]})]
