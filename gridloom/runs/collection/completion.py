"""Decides whether a run that has stopped is complete or has failed, and gathers its warnings."""

from __future__ import annotations

import gc
from typing import Any

import msgspec

from gridloom.model.units import format_time
from gridloom.protocol.output import Failure, RunEnd
from gridloom.protocol.plan import Plan
from gridloom.runs.collection.collector import Collector
from gridloom.runs.collection.last_rows import MANY_HOSTS


class RunStatus(msgspec.Struct):
    summary: dict[str, Any]
    """The figures, `complete` and perhaps `error`."""
    failure: Failure | None
    warnings: list[str]


def final_status(plan: Plan, run_end: RunEnd, collector: Collector) -> RunStatus:
    if len(plan.hosts) > MANY_HOSTS:
        gc.collect()  # Frees the agents' memory, so that computing the figures does not raise the peak.
    failures = [report.failure for report in run_end.reports if report.failure is not None]
    if run_end.failure is not None and run_end.failure.check:
        failures.append(run_end.failure)
    failure = min(failures, key=lambda failure: failure.time_s, default=run_end.failure)
    reached_end = failure is None and not run_end.interrupted
    findings = collector.summarize(run_end.reports, reached_end, run_end.machines)
    end_s = findings.summary["end_s"]
    warnings = [
        *run_end.warnings,
        *(text for report in run_end.reports for text in report.warnings),
        *findings.warnings,
    ]
    if failure is None and collector.system_error():
        failure = Failure(collector.system_error(), end_s)
    elif reached_end and findings.violations:
        cause = f", perhaps because {run_end.doubt}" if run_end.doubt else ""
        failure = Failure(f"an invariant is broken{cause}: " + "; ".join(findings.violations), end_s)
    summary = findings.summary | {"complete": reached_end and failure is None, "null_reasons": findings.null_reasons}
    if failure is not None:
        error = {"agent": failure.agent or None, "time_s": failure.time_s, "text": failure.text}
        summary["error"] = error | ({"check": failure.check} if failure.check else {})
    elif reached_end:
        warnings += _missed_faults(plan, end_s)
    return RunStatus(summary, failure, warnings)


def _missed_faults(plan: Plan, end_s: float) -> list[str]:
    missed = [fault.start_s for fault in plan.faults() if end_s < fault.start_s <= plan.horizon_s]
    return [f"the agents had finished before the fault at {format_time(start_s)}." for start_s in sorted(missed)[:1]]
