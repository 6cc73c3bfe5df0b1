"""Discovery as a system: a peer on each host, and an observer outside them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any

from gridloom.agents.discovery.exhibit import EXHIBIT
from gridloom.agents.discovery.figures import METRICS, SECTION, conclude
from gridloom.agents.discovery.metered import Meter
from gridloom.agents.discovery.serverless.client import Client
from gridloom.agents.discovery.serverless.messages import CLIENT
from gridloom.model.errors import located
from gridloom.model.footprint import Footprint
from gridloom.model.units import counted, format_time
from gridloom.protocol.plan import Observer, Placement
from gridloom.protocol.system import Findings, Grid, Outcome, Panel, System
from gridloom.protocol.truth import Clock


class Discovery(System):
    section = SECTION
    schedulers = (SECTION,)
    hosts_key = "peers"
    footprint = Footprint(4_000, 4)
    exhibit = EXHIBIT

    def __init__(self, table: Mapping[str, Any], grid: Grid) -> None:
        # These bring numpy, which a run without peers does not need.
        from gridloom.agents.discovery.observer import Information
        from gridloom.agents.discovery.settings import Section
        from gridloom.agents.discovery.steady import SteadyGir

        with located(place=SECTION):
            self._section = section = Section(table, grid)
        self.footprint = self.footprint._replace(per_pair=section.bytes_per_origin)
        self._grid = grid
        self._directory = section.setup.directory
        self._longest_period_s = max(section.setup.keys.periods(), default=0.0)
        self._meters = [Meter() for _ in section.places]
        steady = SteadyGir(section.settings.warmup, section.sample_s, self._longest_period_s)
        self._observer = Information(self._directory, self._meters, grid, section.sample_s, steady)

    def placements(self) -> Sequence[Placement]:
        section = self._section
        params = [MappingProxyType({"setup": section.setup, "meter": meter}) for meter in self._meters]
        peers = Placement(self._observer.agents[0], SECTION, section.policy, section.places, params)
        if self._grid.posting is None:
            return [peers]
        terms, rates = section.setup.terms, self._grid.posting.error_rates
        known = MappingProxyType({"terms": terms, "addresses": self._directory.addresses, "error_rates": rates})
        return [peers, Placement(CLIENT, SECTION, Client, [self._grid.host_of(self._grid.posting.server)], [known])]

    def observers(self) -> Sequence[Observer]:
        return [self._observer]

    def facts(self) -> Mapping[str, str]:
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
        if section.settings.check is not None and self._grid.posting is not None:
            facts["tasks checked every"] = format_time(section.settings.check)
        if isinstance(layout, Tree):
            names = ", ".join(directory.hosts[top] for top in layout.tops[:5]) + ", ..." * (len(layout.tops) > 5)
            tops = set(layout.tops)
            below = sum(parent in tops for parent in layout.parents) - len(tops)
            facts["at the top"] = f"{len(tops):,}: {names}"
            facts["second level"] = f"{below:,}"
        return facts

    def conclude(self, outcome: Outcome) -> Findings:
        grid, ran_s = self._grid, outcome.end_s
        if grid.posting is not None and outcome.count_of("finished_s"):  # A workload may end before the run does.
            ran_s = min(ran_s, Clock(grid, grid.host_of(grid.posting.server)).true_time(outcome.sum_of("finished_s")))
        posted = grid.posting is not None
        return conclude(self._section.name, self._observer, posted, outcome, ran_s, self._longest_period_s)

    @staticmethod
    def panels(summary: Mapping[str, Any]) -> Sequence[Panel]:
        if SECTION not in summary:
            return []
        return [Panel("Discovery", METRICS, {summary[SECTION]["policy"]: summary[SECTION]})]
