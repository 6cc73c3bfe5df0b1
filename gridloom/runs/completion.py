"""Whether a run that has stopped is complete, and what there is to say of it."""

from __future__ import annotations

import gc
from typing import Any, NamedTuple

from gridloom.model.units import format_time
from gridloom.protocol.output import Failure, RunEnd
from gridloom.protocol.plan import Plan
from gridloom.runs.collector import Collector

_MANY_HOSTS = 20_000


class Verdict(NamedTuple):
    summary: dict[str, Any]
    """The figures, `complete` and perhaps `error`."""
    failure: Failure | None
    warnings: list[str]


def judge(plan: Plan, ending: RunEnd, collector: Collector) -> Verdict:
    if len(plan.hosts) > _MANY_HOSTS:
        gc.collect()  # The figures then fit where the agents were.
    failures = [report.failure for report in ending.reports if report.failure is not None]
    failure = min(failures, key=lambda failure: failure.time_s, default=ending.failure)
    reached_end = failure is None and not ending.interrupted
    findings = collector.summarize(ending.reports, reached_end)
    end_s = findings.summary["end_s"]
    warnings = [*ending.warnings, *(text for report in ending.reports for text in report.warnings), *findings.warnings]
    if failure is None and collector.system_error():
        failure = Failure(collector.system_error(), end_s)
    elif ending.doubt:
        warnings += [
            f"an invariant cannot be confirmed, as {ending.doubt}: {breach}." for breach in findings.violations
        ]
    elif reached_end and findings.violations:
        failure = Failure("an invariant is broken: " + "; ".join(findings.violations), end_s)
    summary = findings.summary | {"complete": reached_end and failure is None, "null_reasons": findings.null_reasons}
    if failure is not None:
        summary["error"] = {"agent": failure.agent or None, "time_s": failure.time_s, "text": failure.text}
    elif reached_end:
        warnings += _missed_faults(plan, end_s)
    return Verdict(summary, failure, warnings)


def _missed_faults(plan: Plan, end_s: float) -> list[str]:
    starts = [fault.start_s for kind in (plan.host_faults, plan.message_faults, plan.clock_faults) for fault in kind]
    missed = [start_s for start_s in starts if end_s < start_s <= plan.horizon_s]
    return [f"the agents had finished before the fault at {format_time(start_s)}." for start_s in sorted(missed)[:1]]
