"""The summary of a discovery run, and its table of peers."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from gridloom.protocol.figures import ratio
from gridloom.protocol.results import Rows
from gridloom.protocol.system import Findings, Metric, Outcome

if TYPE_CHECKING:
    from gridloom.agents.discovery.observer import Information

SECTION = "discovery"
_FATES = ("taken", "refused", "unanswered")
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
    *(Metric(f"offers_{fate}", f"offers of a task {fate}", "count") for fate in _FATES),
)
LATE_SHARE = 0.02
"""Of all polls. It costs Tide about 0.01 of GIR."""
_PEER_COLUMNS = ("peer", "host", "resources", "lir_mean", "messages", "model_bytes")


def conclude(policy: str, observer: Information, posted: bool, outcome: Outcome) -> Findings:
    ran_s = outcome.sum_of("finished_s") or outcome.end_s  # A workload may end before the run does.
    host_minutes = observer.directory.size * ran_s / 60
    summary = {
        "policy": policy,
        "peers": observer.directory.size,
        "gir_mean": observer.gir.value,
        "gir_steady": observer.steady_gir.value,
        "giv_mean": observer.giv.value,
        "messages_per_host_minute": ratio(outcome.count_of("model_bytes"), host_minutes),
        "model_bytes_per_host_minute": ratio(outcome.sum_of("model_bytes"), host_minutes),
        "encoded_bytes_per_host_minute": ratio(outcome.sum_of("encoded_bytes"), host_minutes),
        "peak_load": observer.peak_load,
        **{name: outcome.count_of(name) for name in ("polls_failed", "polls_late", "tables_dropped")},
        "sample_s": observer.period_s,
    }
    if posted:
        offers = {total.labels[0][1]: total.count for total in outcome.totals if total.name == "offers"}
        summary |= {f"offers_{fate}": offers.get(fate, 0) for fate in _FATES}
        summary["jobs_handed_over"] = outcome.count_of("jobs_handed_over")
    return Findings({SECTION: summary}, [_peer_rows(observer)], list(_warnings(summary, posted, outcome)))


def _warnings(summary: Mapping[str, Any], posted: bool, outcome: Outcome) -> Iterator[str]:
    messages = outcome.count_of("model_bytes")
    if summary["tables_dropped"]:
        yield f"peers dropped {summary['tables_dropped']:,} malformed tables. records.csv says why."
    if summary["polls_late"] > LATE_SHARE * messages / 2:
        yield (
            f"{summary['polls_late']:,} polls reached a parent that had already fired, which lowers GIR. "
            "The slot is too short for the latency or the clocks' skew, or in a live run for the speedup."
        )
    if outcome.complete and not (posted or messages):
        yield "no peer sent a message: the run is too short, or the policy's run() starts nothing."


def _peer_rows(observer: Information) -> Rows:
    directory = observer.directory
    lirs = map(ratio, observer.lir_sums.tolist(), observer.lir_counts.tolist())
    messages, sizes = observer.sent.tolist()
    columns = directory.hosts, map(int, directory.resources), lirs, map(int, messages), sizes
    rows = [[peer, *cells] for peer, cells in enumerate(zip(*columns, strict=True))]
    return Rows("discovery_peers", SECTION, _PEER_COLUMNS, rows)
