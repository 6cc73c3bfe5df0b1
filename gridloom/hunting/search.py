"""The parts of a hunt that run in worker processes. Each takes a scenario's path and plain data, and returns such."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

import msgspec

from gridloom.hunting.runner import Hang, Runner, Setup, quietly
from gridloom.hunting.shrink import Shrinker
from gridloom.hunting.swarm import Table
from gridloom.kernel.stalls import STALLED
from gridloom.runs.result import RunFailed
from gridloom.runs.runner import run
from gridloom.scenario.document import open_document
from gridloom.scenario.hunt import KINDS
from gridloom.studies.worker import Outcome


@quietly()
def run_baseline(scenario: str, seed: int) -> Outcome:
    """Runs the scenario as it is written. Gives the `setup` for the seeds, and whether the run `failed`."""
    runner = Runner(open_document(scenario))
    passed = runner.run_baseline(seed)
    return {"setup": msgspec.to_builtins(runner.setup), "failed": not passed}


@quietly()
def try_seeds(scenario: str, setup: Any, seeds: Sequence[int]) -> Outcome:
    """Stops at the first `failed_seed`. `counts` are of the seeds and of the faults by kind."""
    runner, counts, failed_seed = _runner(scenario, setup), Counter[str](), None
    for seed in seeds:
        attempt = runner.attempt(seed, runner.schedule(seed))
        counts.update(["seeds", *map(_kind_of, attempt.injected), *["shuffle"] * attempt.case.shuffle])
        counts.update([attempt.note] if attempt.note else [])
        if attempt.failure is not None:
            failed_seed = seed
            break
    return {"counts": counts, "refuted": sorted(runner.refuted), "failed_seed": failed_seed}


@quietly()
def shrink_seed(scenario: str, setup: Any, seed: int, with_faults: bool) -> Outcome:
    """Gives the shrunk `case`, with its `error`, its `time_s` and the number of `faults_drawn`."""
    runner = _runner(scenario, setup)
    schedule = runner.schedule(seed) if with_faults else None
    attempt = runner.attempt(seed, schedule)
    case, failure = attempt.case, attempt.failure
    if failure is None:
        return {"error": "it failed once, but not when it was run again."}
    hangs = failure.name.endswith(Hang.__name__) or failure.name.startswith(STALLED)
    if not hangs:
        case = Shrinker(runner, failure).shrink(case, schedule)
        failure = runner.replay(case) or failure
    found = {"text": failure.text, "time_s": failure.time_s, "hangs": hangs}
    return {"case": msgspec.to_builtins(case), "faults_drawn": len(attempt.case.faults), **found}


@quietly()
def run_traced(scenario: str, out: str, from_s: float) -> Outcome:
    """Runs the shrunk scenario as `gridloom run` does. Gives the `text` of its failure, if it has one."""
    try:
        # The report's sequence diagram shows the agents' rows.
        run(scenario, set={"tables": "all"}, out=out, trace="*", trace_from=from_s, progress=False)
    except RunFailed as failure:
        return {"text": str(failure).rpartition("\nTo repeat it")[0], "time_s": failure.result.summary["end_s"]}
    return {}


def _runner(scenario: str, setup: Any) -> Runner:
    runner = Runner(open_document(scenario))
    runner.setup = msgspec.convert(setup, Setup)
    return runner


def _kind_of(fault: Table) -> str:
    return "cut" if "direction" in fault else next(kind for kind in KINDS if kind in fault)
