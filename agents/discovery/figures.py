"""The summary of a discovery run, and its table of peers."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from gridloom.model.units import counted, format_time
from gridloom.protocol.figures.means import ratio
from gridloom.protocol.output import Rows
from gridloom.protocol.system import Figure, Findings, Outcome

if TYPE_CHECKING:
    from gridloom.agents.discovery.observer import Information

SECTION = "discovery"
_FATES = ("taken", "refused", "unanswered")
FIGURES = (
    Figure("peers", "peers", "count"),
    Figure("gir_mean", "mean GIR from time 0"),
    Figure("gir_steady", "steady GIR"),
    Figure("giv_mean", "mean GIV from time 0"),
    Figure("messages_per_host_minute", "messages per host and minute"),
    Figure("model_bytes_per_host_minute", "model bytes per host and minute"),
    Figure("encoded_bytes_per_host_minute", "encoded bytes per host and minute"),
    Figure("peak_load", "peak load"),
    Figure("polls_failed", "polls failed", "count"),
    Figure("tables_dropped", "tables dropped", "count"),
    *(Figure(f"offers_{fate}", f"offers of a task {fate}", "count") for fate in _FATES),
)
LEAST_SAMPLES = 10
LEAST_ROUNDS = 10
"""In a shorter run, the costs depend on where in a round it stops."""
_COSTS = (*(f"{cost}_per_host_minute" for cost in ("messages", "model_bytes", "encoded_bytes")), "peak_load")
LATE_SHARE = 0.02
"""Of all polls. It costs Tide about 0.01 of GIR."""
_PEER_COLUMNS = ("peer", "host", "resources", "lir_mean", "messages", "model_bytes")


def summarize(
    policy: str, observer: Information, posted: bool, outcome: Outcome, ran_s: float, longest_period_s: float
) -> Findings:
    observer.read_local_meters()
    metered = outcome.complete or observer.sent[0].sum() == outcome.count_of("model_bytes")
    host_minutes = float(observer.member_s(ran_s).sum()) / 60
    gir_steady, unsteady = observer.steady.result(ran_s)
    summary = {
        "policy": policy,
        "peers": observer.directory.size,
        "gir_mean": observer.gir.value,
        "gir_steady": gir_steady,
        "giv_mean": observer.giv.value,
        "messages_per_host_minute": ratio(outcome.count_of("model_bytes"), host_minutes),
        "model_bytes_per_host_minute": ratio(outcome.sum_of("model_bytes"), host_minutes),
        "encoded_bytes_per_host_minute": ratio(outcome.sum_of("encoded_bytes"), host_minutes),
        "peak_load": observer.peak_load(ran_s),
        **{name: outcome.count_of(name) for name in ("polls_failed", "polls_late", "tables_dropped")},
        "sample_s": observer.period_s,
    }
    reasons = {"gir_steady": unsteady} if unsteady else {}
    sampled = observer.samples >= LEAST_SAMPLES
    if not sampled:
        reason = (
            f"{counted(observer.samples, 'sample')} found a peer up, and a mean takes {LEAST_SAMPLES}. "
            "Run for longer, or lower discovery.sample."
        )
        reasons |= dict.fromkeys(("gir_mean", "giv_mean"), reason)
    if ran_s < LEAST_ROUNDS * longest_period_s:
        reason = (
            f"The peers ran for {format_time(ran_s)}, under {LEAST_ROUNDS} periods of their policy. "
            f"They need at least {format_time(LEAST_ROUNDS * longest_period_s)}."
        )
        reasons |= dict.fromkeys(_COSTS, reason)
    if not metered:
        reasons["peak_load"] = "The run stopped before the nodes had told what each peer sent. Let it go on to its end."
    summary |= dict.fromkeys(reasons)
    if posted:
        offers = {total.labels[0][1]: total.count for total in outcome.totals if total.name == "offers"}
        summary |= {f"offers_{fate}": offers.get(fate, 0) for fate in _FATES}
        summary["jobs_handed_over"] = outcome.count_of("jobs_handed_over")
    return Findings(
        {SECTION: summary},
        [_peer_rows(observer, sampled, metered)],
        list(_warnings(summary, posted, outcome)),
        null_reasons={f"{SECTION}.{key}": reason for key, reason in reasons.items()},
    )


def _warnings(summary: Mapping[str, Any], posted: bool, outcome: Outcome) -> Iterator[str]:
    messages = outcome.count_of("model_bytes")
    if summary["tables_dropped"]:
        yield f"peers dropped {counted(summary['tables_dropped'], 'malformed table')}. records.csv says why."
    if summary["polls_late"] > LATE_SHARE * messages / 2:
        yield (
            f"{counted(summary['polls_late'], 'poll')} reached a parent that had already fired, which lowers GIR. "
            "The slot is too short for the latency or the clocks' skew."
        )
    if outcome.complete and not (posted or messages):
        yield "no peer sent a message: the run is too short, or the policy's run() starts nothing."


def _peer_rows(observer: Information, sampled: bool, metered: bool) -> Rows:
    directory = observer.directory
    lirs = map(ratio, observer.lir_sums.tolist(), (observer.lir_counts * sampled).tolist())
    messages, sizes = observer.sent.tolist()
    sent = (list(map(int, messages)), sizes) if metered else ([None] * directory.size,) * 2
    columns = directory.hosts, map(int, directory.resources), lirs, *sent
    rows = [[peer, *cells] for peer, cells in enumerate(zip(*columns, strict=True))]
    return Rows("discovery_peers", SECTION, _PEER_COLUMNS, rows)
