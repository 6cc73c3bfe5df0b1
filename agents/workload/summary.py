"""The figures by which all schedulers are compared, from each task's outcome and the hosts' measurements."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from statistics import fmean
from typing import Any

from gridloom.agents.workload.bounds import Bounds
from gridloom.agents.workload.precedence import Precedence
from gridloom.model.hosts.host import Host
from gridloom.model.units import counted
from gridloom.protocol.figures.censored import (
    NOT_ALONE,
    NOT_MEASURED,
    unknown_if_unfinished,
    with_lower_bound,
)
from gridloom.protocol.figures.means import Violations, ratio
from gridloom.protocol.figures.summary import Figure, Findings, Outcome, Unknown
from gridloom.protocol.output import Rows
from gridloom.protocol.scheduling.known_jobs import KnownJobs
from gridloom.protocol.submission import RUNS_TABLE, SUBMISSIONS_TABLE, ScenarioWorkload

SECTION = "workload"
CRITICAL_TABLE = "workload_critical_path"
FIGURES = (
    Figure("jobs", "jobs", "count"),
    Figure("jobs_done", "jobs done", "count", "higher"),
    Figure("tasks", "tasks", "count"),
    Figure("tasks_done", "tasks done", "count", "higher"),
    Figure("tasks_wrong", "tasks done wrongly", "count", "lower"),
    *with_lower_bound(Figure("makespan_s", "makespan", "seconds", "lower")),
    Figure("makespan_over_bound", "makespan over its lower bound", better="lower"),
    Figure("critical_path_s", "critical path", "seconds"),
    *with_lower_bound(Figure("response_mean_s", "job response, mean", "seconds", "lower")),
    *with_lower_bound(Figure("response_p50_s", "job response, median", "seconds", "lower")),
    *with_lower_bound(Figure("response_p90_s", "job response, 90 %", "seconds", "lower")),
    *with_lower_bound(Figure("response_p99_s", "job response, 99 %", "seconds", "lower")),
    Figure("waste", "computing wasted", "fraction", "lower"),
    *with_lower_bound(Figure("messages", "messages", "count", "lower")),
    *with_lower_bound(Figure("bytes", "bytes", "bytes", "lower")),
    *with_lower_bound(Figure("bytes_moved", "bytes of files moved", "bytes", "lower")),
    Figure("busiest_message_fraction", "busiest host's messages", "fraction", "lower"),
    Figure("busiest_byte_fraction", "busiest host's bytes", "fraction", "lower"),
)
_PERCENTILES = {"p50": 50, "p90": 90, "p99": 99, "max": 100}
_COSTS = (
    *("wasted_flop", "waste", "messages", "bytes", "messages_at_least", "bytes_at_least"),
    *("busiest_host", "busiest_message_fraction", "busiest_byte_fraction"),
)
_JOB_COLUMNS = (
    *("job", "arrival_s", "tasks", "tasks_done", "tasks_failed", "flop_done"),
    *("response_s", "response_at_least_s", "name"),
)
_NAMED = 5
_ROUNDING = 1e-5
_FAILED, _DONE, _DONE_WITH_FILES = 1, 2, 3
_NO_JOBS = Unknown("No job was submitted. Let an agent call submit, or give the workload jobs of its own.")
_BOUND_BEATEN = Unknown(
    "The run beat the bound, which counts only the workers' cores and the tasks' own threads. "
    "Remove the scheduler's keys that speed tasks up."
)


@dataclass(slots=True)
class _JobTotals:
    done: int = 0
    failed: int = 0
    flop: float = 0.0
    wrong_flop: float = 0.0
    last_s: float = 0.0


class SummaryBuilder:
    def __init__(self, given: ScenarioWorkload, hosts: Sequence[Host], workers: Sequence[Host]) -> None:
        self._known = KnownJobs(given)
        self.workload = self._known.workload
        self.tasks_done = 0
        self.tasks_ended = 0
        self._wrong = 0
        self._hosts, self._workers = hosts, workers
        self._ended = bytearray()
        """For each task, 0 or how it has ended."""
        self._jobs: list[_JobTotals] = []
        self._failed_by: dict[str, list[int]] = {}
        self._violations = Violations()
        self._precedence = Precedence(self.workload, self._violations)
        self._may_grow = given.is_open or bool(given.later)
        self._early: list[Callable[[], None]] = []
        """Rows of tasks whose jobs are not known yet. Tables, and the rows of different nodes, come in any order."""
        self._grow()

    def on_rows(self, rows: Rows) -> None:
        if rows.table == SUBMISSIONS_TABLE:
            self._known.on_rows(rows)
            self._grow()
        elif rows.table == RUNS_TABLE:
            for row in rows.pick("time_s", "task", "event", "bytes"):
                self._on_run(*row)
        else:
            cause = ["cause"] * ("cause" in rows.columns)
            for row in rows.pick("time_s", "job", "task", "done", "wrong", *cause):
                self._on_end(*row)

    def summarize(self, outcome: Outcome, heading: dict[str, Any]) -> Findings:
        self._may_grow = False
        self._known.add_remaining()
        self._grow()
        self._precedence.check()
        workload, bags, totals = self.workload, self.workload.bags, self._jobs
        jobs = list(zip(bags, totals, strict=True))
        left = workload.tasks - self.tasks_ended
        to_come = sum((bag.count or 0) - own.failed for bag, own in jobs if bag.arrival_s > outcome.end_s)
        arrivals = [bag.arrival_s for bag in bags] or [0.0]
        end_s = max(outcome.end_s, *arrivals) if left else max((own.last_s for own in totals), default=0.0)
        responses = [own.last_s - bag.arrival_s if own.done == bag.count else None for bag, own in jobs]
        bounds = [
            max(0.0, min(end_s, outcome.end_s) - bag.arrival_s) if response is None else response
            for bag, response in zip(bags, responses, strict=True)
        ]
        unknown = unknown_if_unfinished(outcome, self.tasks_ended, workload.tasks)
        useful = math.fsum(own.flop for own in totals) - math.fsum(own.wrong_flop for own in totals)
        times = self._times(end_s - min(arrivals), responses, bounds, self._given_up() or unknown)
        paths, tables = self._paths(times["makespan_s"])
        summary: dict[str, Any] = heading | {
            "jobs": len(bags),
            "jobs_done": len(bags) - responses.count(None),
            "tasks": workload.tasks,
            "tasks_done": self.tasks_done,
            "tasks_wrong": self._wrong,
            "tasks_failed": self.tasks_ended - self.tasks_done,
            "tasks_unfinished": left - to_come,
            "tasks_to_come": to_come,
            **times,
            **paths,
            "useful_flop": useful,
            "bytes_moved": unknown or self._bytes_moved(),
            "bytes_moved_at_least": self._precedence.bytes_moved,
            **self._costs(outcome, useful, unknown),
        }
        rows = [
            [k, bag.arrival_s, bag.count, own.done, own.failed, own.flop, responses[k], bounds[k], bag.name]
            for k, (bag, own) in enumerate(jobs)
        ]
        tables.append(Rows("workload_jobs", SECTION, _JOB_COLUMNS, rows))
        return Findings.of(SECTION, summary, tables=tables, violations=self._violations, warnings=[*self._warnings()])

    def _grow(self) -> None:
        self._ended += bytes(self.workload.tasks - len(self._ended))
        self._jobs += [_JobTotals() for _ in range(len(self._jobs), len(self.workload.bags))]
        self._precedence.grow()
        early, self._early = self._early, []
        for again in early:
            again()

    def _on_run(self, time_s: float, number: int, event: str, size: float) -> None:
        if isinstance(number, int) and 0 <= number < self.workload.tasks:
            self._precedence.on_run(time_s, number, event, size)
        elif self._may_grow:
            self._early.append(partial(self._on_run, time_s, number, event, size))
        else:
            self._violations.add(f"a worker ran task number {number!r}, which the workload does not have")

    def _on_end(self, time_s: float, job: int, place: int, done: bool, wrong: bool, cause: str = "") -> None:
        bag = self.workload.bag(job) if isinstance(job, int) and job >= 0 else None
        if bag is None and self._may_grow:
            self._early.append(partial(self._on_end, time_s, job, place, done, wrong, cause))
            return
        if bag is None or not isinstance(place, int) or not 0 <= place < (bag.count or 0):
            self._violations.add(f"there is no task {place!r} of job {job!r}")
            return
        number, totals = self.workload.tasks_before[job] + place, self._jobs[job]
        if self._ended[number]:
            self._violations.add(f"task {place} of job {job} ended twice")
            return
        self._ended[number] = _FAILED
        self.tasks_ended += 1
        totals.last_s = max(totals.last_s, time_s)
        if done:
            task = bag.task(place)
            self._ended[number] = _DONE_WITH_FILES if task.input_bytes or task.output_bytes else _DONE
            self._precedence.on_done(time_s, number)
            self.tasks_done += 1
            self._wrong += wrong
            totals.done += 1
            totals.flop += task.flop
            totals.wrong_flop += task.flop if wrong else 0.0
        else:
            totals.failed += 1
            if cause:
                self._failed_by.setdefault(cause, []).append(number)

    def _given_up(self) -> Unknown | None:
        if self.tasks_ended == self.tasks_done:
            return None
        failed = self.tasks_ended - self.tasks_done - sum(map(len, self._failed_by.values()))
        tasks, jobs = counted(failed, "task"), counted(sum(bool(own.failed) for own in self._jobs), "job")
        return Unknown(f"The scheduler gave up {tasks}, so {jobs} can never be done. Let it try for longer.")

    def _warnings(self) -> Iterator[str]:
        workload = self.workload
        for cause, numbers in islice(self._failed_by.items(), _NAMED):
            names = ", ".join(workload.name_of(*workload.locate(number)) for number in numbers[:_NAMED])
            more = f", and {len(numbers) - _NAMED:,} more in workload_tasks.csv" * (len(numbers) > _NAMED)
            yield f"{cause} was given up, so what depends on it failed: {names}{more}."
        if len(self._failed_by) > _NAMED:
            yield "more tasks failed because another was given up. See the column cause of workload_tasks.csv."
        if workload.edges and (unseen := self._unseen(_DONE)):
            yield f"no worker recorded the start of {counted(unseen, 'task')}, so an early start could go unnoticed."

    def _unseen(self, least_mark: int) -> int:
        """The tasks that are done though no worker recorded their start."""
        starts = zip(self._ended, self._precedence.started_s, strict=True)
        return sum(mark >= least_mark and start_s == math.inf for mark, start_s in starts)

    def _bytes_moved(self) -> float | Unknown:
        if unseen := self._unseen(_DONE_WITH_FILES):
            problem = f"No worker recorded the start of {counted(unseen, 'task')} with files"
            return Unknown(f"{problem}. A scheduler's workers must call record_start.")
        return self._precedence.bytes_moved

    def _paths(self, makespan_s: float | Unknown) -> tuple[dict[str, Any], list[Rows]]:
        keys = "critical_path_s", "makespan_lower_bound_s", "makespan_over_bound"
        if not self.workload.bags:
            return dict.fromkeys(keys, _NO_JOBS), []
        bounds = Bounds(self.workload, self._workers)
        least_s = bounds.makespan_s()
        if isinstance(makespan_s, Unknown):
            over: float | Unknown | None = makespan_s
        elif makespan_s < least_s * (1 - _ROUNDING):
            return dict.fromkeys(keys, _BOUND_BEATEN), []
        else:
            over = ratio(max(makespan_s, least_s), least_s)
        figures = dict(zip(keys, (bounds.critical_path_s, least_s, over), strict=True))
        if not self.workload.edges:
            return figures, []
        rows = [
            [self.workload.tasks_before[job] + index, self.workload.name_of(job, index), seconds]
            for job, index, seconds in bounds.critical_tasks()
        ]
        return figures, [Rows(CRITICAL_TABLE, SECTION, ("task", "name", "least_s"), rows)]

    def _times(
        self, makespan_s: float, responses: Sequence[float | None], bounds: Sequence[float], unknown: Unknown | None
    ) -> dict[str, Any]:
        """A percentile is known if it is the same whether the jobs that are not done end at once or never."""
        if not bounds:
            names = ("makespan", "response_mean", *(f"response_{name}" for name in _PERCENTILES))
            return {f"{name}{end}": _NO_JOBS for name in names for end in ("_s", "_at_least_s")}
        least, most = sorted(bounds), sorted(math.inf if response is None else response for response in responses)
        times = {"makespan": (makespan_s, unknown), "response_mean": (fmean(least), unknown)}
        for name, percent in _PERCENTILES.items():
            rank = math.ceil(percent * len(least) / 100) - 1
            times[f"response_{name}"] = least[rank], None if least[rank] == most[rank] else unknown
        figures: dict[str, Any] = {}
        for name, (seconds, why_not) in times.items():
            figures |= {f"{name}_s": why_not or seconds, f"{name}_at_least_s": seconds}
        return figures

    def _costs(self, outcome: Outcome, useful: float, unknown: Unknown | None) -> dict[str, Any]:
        """The hosts measure these, and cannot tell one system from another, or waste from unfinished work."""
        if not outcome.alone:
            return dict.fromkeys(_COSTS, NOT_ALONE)
        hosts = list(outcome.hosts.values())
        messages, size = sum(host.messages for host in hosts), sum(host.bytes for host in hosts)
        costs: dict[str, Any] = dict.fromkeys(_COSTS) | {"messages_at_least": messages, "bytes_at_least": size}
        costs.update(messages=unknown or messages, bytes=unknown or size)
        computed = math.fsum(host.done_flop for host in hosts)
        if unknown or computed < useful * (1 - 1e-6):
            costs["wasted_flop"] = costs["waste"] = unknown or NOT_MEASURED
        elif computed:
            wasted = computed - useful if computed > useful * (1 + 1e-9) else 0.0
            costs.update(wasted_flop=wasted, waste=wasted / computed)
        if size:
            counts = [host.messages + host.received_messages - host.local_messages for host in hosts]
            sizes = [host.bytes + host.received_bytes - host.local_bytes for host in hosts]
            costs["busiest_host"] = self._hosts[hosts[counts.index(max(counts))].host].name
            costs.update(busiest_message_fraction=max(counts) / messages, busiest_byte_fraction=max(sizes) / size)
        return costs
