"""Discovery as a system: a peer on each host, and an observer outside them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any

from gridloom.agents.discovery.exhibit import EXHIBIT
from gridloom.agents.discovery.metered import Meter
from gridloom.agents.discovery.serverless.client import Client
from gridloom.agents.discovery.serverless.messages import CLIENT
from gridloom.model.errors import located
from gridloom.model.footprint import Footprint
from gridloom.model.units import format_time
from gridloom.protocol.plan import Observer, Placement
from gridloom.protocol.results import Rows
from gridloom.protocol.system import Findings, Grid, Metric, Outcome, Panel, System

SECTION = "discovery"
METRICS = (
    Metric("peers", "peers", "count"),
    Metric("gir_mean", "mean GIR"),
    Metric("gir_steady", "steady GIR"),
    Metric("giv_mean", "mean GIV"),
    Metric("messages_per_host_minute", "messages per host and minute"),
    Metric("model_bytes_per_host_minute", "model bytes per host and minute"),
    Metric("encoded_bytes_per_host_minute", "encoded bytes per host and minute"),
    Metric("peak_load", "peak load"),
    Metric("polls_failed", "polls failed", "count"),
    Metric("tables_dropped", "tables dropped", "count"),
    *(Metric(f"offers_{fate}", f"offers of a task {fate}", "count") for fate in ("taken", "refused", "unanswered")),
)
LATE_SHARE = 0.02
"""Of all polls. It costs Tide about 0.01 of GIR."""
IN_FLIGHT = 1.25
"""A factor on the peers' tables, for the copies that are on their way in messages."""
_PEER_COLUMNS = ("peer", "host", "resources", "lir_mean", "messages", "model_bytes")


class Discovery(System):
    section = SECTION
    schedulers = (SECTION,)
    hosts_key = "peers"
    footprint = Footprint(30_000, 4 * IN_FLIGHT)
    exhibit = EXHIBIT

    def __init__(self, table: Mapping[str, Any], grid: Grid) -> None:
        # These bring numpy, which a run without peers does not need.
        from gridloom.agents.discovery.observer import Information
        from gridloom.agents.discovery.setup import Section

        with located(place=SECTION):
            self._section = section = Section(table, grid)
        self.footprint = self.footprint._replace(per_pair=section.bytes_per_origin * IN_FLIGHT)
        self._grid = grid
        self._directory = section.setup.directory
        self._meters = [Meter() for _ in section.places]
        self._observer = Information(self._directory, self._meters, grid, section.sample_s, section.settings.warmup)

    def placements(self) -> Sequence[Placement]:
        section = self._section
        params = [MappingProxyType({"setup": section.setup, "meter": meter}) for meter in self._meters]
        peers = Placement(self._observer.agents[0], SECTION, section.policy, section.places, params)
        if self._grid.posting is None:
            return [peers]
        known = MappingProxyType({"terms": section.setup.terms, "addresses": self._directory.addresses})
        return [peers, Placement(CLIENT, SECTION, Client, [self._grid.host_of(self._grid.posting.server)], [known])]

    def observers(self) -> Sequence[Observer]:
        return [self._observer]

    def facts(self) -> Mapping[str, str]:
        from gridloom.agents.discovery.layouts import Tree

        section, directory = self._section, self._directory
        keys, layout = section.setup.keys, section.setup.layout
        facts = {
            "peers": f"{directory.size:,}, with {directory.total_resources:,} resources",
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
        observer, directory = self._observer, self._directory

        def total(name: str, statistic: str = "sum") -> Any:
            return sum(getattr(total, statistic) for total in outcome.totals if total.name == name)

        def rate(amount: float) -> float | None:
            ran_s = total("finished_s") or outcome.end_s  # A workload may end before the run does.
            return amount / (directory.size * ran_s / 60) if ran_s else None

        summary = {
            "policy": self._section.name,
            "peers": directory.size,
            "gir_mean": observer.gir.value,
            "gir_steady": observer.steady_gir.value,
            "giv_mean": observer.giv.value,
            "messages_per_host_minute": rate(total("model_bytes", "count")),
            "model_bytes_per_host_minute": rate(total("model_bytes")),
            "encoded_bytes_per_host_minute": rate(total("encoded_bytes")),
            "peak_load": observer.peak_load,
            "polls_failed": total("polls_failed", "count"),
            "polls_late": total("polls_late", "count"),
            "tables_dropped": total("tables_dropped", "count"),
            "sample_s": observer.period_s,
        }
        if self._grid.posting is not None:
            offers = {total.labels[0][1]: total.count for total in outcome.totals if total.name == "offers"}
            summary |= {f"offers_{fate}": offers.get(fate, 0) for fate in ("taken", "refused", "unanswered")}
            summary["jobs_handed_over"] = total("jobs_handed_over", "count")
        warnings = []
        if summary["tables_dropped"]:
            warnings.append(f"peers dropped {summary['tables_dropped']:,} malformed tables. records.csv says why.")
        if summary["polls_late"] > LATE_SHARE * total("model_bytes", "count") / 2:
            warnings.append(
                f"{summary['polls_late']:,} polls reached a parent that had already fired, which lowers GIR. "
                "The slot is too short for the latency or the clocks' skew, or in a live run for the speedup."
            )
        if outcome.complete and self._grid.posting is None and not total("model_bytes", "count"):
            warnings.append("no peer sent a message: the run is too short, or the policy's run() starts nothing.")
        return Findings({SECTION: summary}, [self._peer_rows()], warnings)

    @staticmethod
    def panels(summary: Mapping[str, Any]) -> Sequence[Panel]:
        if SECTION not in summary:
            return []
        return [Panel("Discovery", METRICS, {summary[SECTION]["policy"]: summary[SECTION]})]

    def _peer_rows(self) -> Rows:
        observer, directory = self._observer, self._directory
        sums, counts, (messages, sizes) = (
            observer.lir_sums.tolist(),
            observer.lir_counts.tolist(),
            observer.sent.tolist(),
        )
        rows = [
            [
                k,
                host,
                int(directory.resources[k]),
                sums[k] / counts[k] if counts[k] else None,
                int(messages[k]),
                sizes[k],
            ]
            for k, host in enumerate(directory.hosts)
        ]
        return Rows("discovery_peers", SECTION, _PEER_COLUMNS, rows)
