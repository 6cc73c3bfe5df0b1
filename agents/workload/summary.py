"""The figures by which all schedulers are compared, from each task's outcome and the hosts' measurements."""

from __future__ import annotations

import math
from array import array
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from gridloom.model.hosts.host import Host
from gridloom.model.units import counted
from gridloom.model.workload import FiniteWorkload
from gridloom.protocol.figures.censored import (
    NOT_ALONE,
    NOT_MEASURED,
    unknown_if_unfinished,
    with_lower_bound,
)
from gridloom.protocol.figures.means import Violations
from gridloom.protocol.figures.summary import Figure, Findings, Outcome, Unknown
from gridloom.protocol.output import Rows

SECTION = "workload"
FIGURES = (
    Figure("jobs", "jobs", "count"),
    Figure("jobs_done", "jobs done", "count"),
    Figure("tasks", "tasks", "count"),
    Figure("tasks_done", "tasks done", "count"),
    Figure("tasks_wrong", "of them wrong", "count"),
    *with_lower_bound(Figure("makespan_s", "makespan", "seconds")),
    *with_lower_bound(Figure("response_mean_s", "job response, mean", "seconds")),
    *with_lower_bound(Figure("response_p50_s", "median", "seconds")),
    *with_lower_bound(Figure("response_p90_s", "90th percentile", "seconds")),
    *with_lower_bound(Figure("response_p99_s", "99th percentile", "seconds")),
    Figure("waste", "computing wasted", "fraction"),
    *with_lower_bound(Figure("messages", "messages", "count")),
    *with_lower_bound(Figure("bytes", "bytes", "count")),
    Figure("busiest_message_fraction", "busiest host's messages", "fraction"),
    Figure("busiest_byte_fraction", "busiest host's bytes", "fraction"),
)
_PERCENTILES = {"p50": 50, "p90": 90, "p99": 99, "max": 100}
_COSTS = (
    *("wasted_flop", "waste", "messages", "bytes", "messages_at_least", "bytes_at_least"),
    *("busiest_host", "busiest_message_fraction", "busiest_byte_fraction"),
)
_JOB_COLUMNS = (
    *("job", "arrival_s", "tasks", "tasks_done", "tasks_failed", "flop_done"),
    *("response_s", "response_at_least_s"),
)


class SummaryBuilder:
    def __init__(self, workload: FiniteWorkload, hosts: Sequence[Host]) -> None:
        jobs = len(workload.bags)
        self.tasks_done = 0
        self.tasks_ended = 0
        self._wrong = 0
        self._workload = workload
        self._hosts = hosts
        self._ended = bytearray(workload.tasks)
        self._done, self._failed = [0] * jobs, [0] * jobs
        self._flop, self._last_s = array("d", [0] * jobs), array("d", [0] * jobs)
        self._wrong_flop = array("d", [0] * jobs)
        self._violations = Violations()

    def on_rows(self, rows: Rows) -> None:
        workload = self._workload
        for time_s, job, place, done, wrong in rows.pick("time_s", "job", "task", "done", "wrong"):
            bag = workload.bag(job) if isinstance(job, int) and job >= 0 else None
            if bag is None or not isinstance(place, int) or not 0 <= place < (bag.count or 0):
                self._violations.add(f"there is no task {place!r} of job {job!r}")
                continue
            number = workload.tasks_before[job] + place
            if self._ended[number]:
                self._violations.add(f"task {place} of job {job} ended twice")
                continue
            self._ended[number] = True
            self.tasks_ended += 1
            self._last_s[job] = max(self._last_s[job], time_s)
            (self._done if done else self._failed)[job] += 1
            if done:
                self.tasks_done += 1
                self._wrong += wrong
                flop = bag.task(place).flop
                self._flop[job] += flop
                self._wrong_flop[job] += flop if wrong else 0.0

    def summarize(self, outcome: Outcome, heading: dict[str, Any]) -> Findings:
        workload, bags = self._workload, self._workload.bags
        left = workload.tasks - self.tasks_ended
        to_come = sum(bag.count or 0 for bag in bags if bag.arrival_s > outcome.end_s)
        end_s = max(outcome.end_s, bags[-1].arrival_s) if left else max(self._last_s)
        responses = [
            self._last_s[k] - bag.arrival_s if self._done[k] == bag.count else None for k, bag in enumerate(bags)
        ]
        bounds = [
            max(0.0, min(end_s, outcome.end_s) - bag.arrival_s) if response is None else response
            for bag, response in zip(bags, responses, strict=True)
        ]
        unknown = unknown_if_unfinished(outcome, self.tasks_ended, workload.tasks)
        useful = math.fsum(self._flop) - math.fsum(self._wrong_flop)
        summary: dict[str, Any] = heading | {
            "jobs": len(bags),
            "jobs_done": len(bags) - responses.count(None),
            "tasks": workload.tasks,
            "tasks_done": self.tasks_done,
            "tasks_wrong": self._wrong,
            "tasks_failed": sum(self._failed),
            "tasks_unfinished": left - to_come,
            "tasks_to_come": to_come,
            **self._times(end_s - bags[0].arrival_s, responses, bounds, self._given_up() or unknown),
            "useful_flop": useful,
            **self._costs(outcome, useful, unknown),
        }
        columns = self._done, self._failed, self._flop, responses, bounds
        rows = [[k, bag.arrival_s, bag.count, *(column[k] for column in columns)] for k, bag in enumerate(bags)]
        jobs = Rows("workload_jobs", SECTION, _JOB_COLUMNS, rows)
        return Findings.of(SECTION, summary, tables=[jobs], violations=self._violations)

    def _given_up(self) -> Unknown | None:
        if not (failed := sum(self._failed)):
            return None
        tasks, jobs = counted(failed, "task"), counted(sum(map(bool, self._failed)), "job")
        return Unknown(f"The scheduler gave up {tasks}, so {jobs} can never be done. Let it try for longer.")

    def _times(
        self, makespan_s: float, responses: Sequence[float | None], bounds: Sequence[float], unknown: Unknown | None
    ) -> dict[str, Any]:
        """A percentile is known if it is the same whether the jobs that are not done end at once or never."""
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
