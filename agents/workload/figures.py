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
from gridloom.protocol.figures.means import Violations
from gridloom.protocol.output import HostUse, Rows
from gridloom.protocol.system import Figure, Findings, Outcome

SECTION = "workload"
FIGURES = (
    Figure("jobs", "jobs", "count"),
    Figure("jobs_done", "jobs done", "count"),
    Figure("tasks", "tasks", "count"),
    Figure("tasks_done", "tasks done", "count"),
    Figure("tasks_wrong", "of them wrong", "count"),
    Figure("makespan_s", "makespan", "seconds"),
    Figure("makespan_at_least_s", "makespan, at least", "seconds"),
    Figure("response_mean_s", "job response, mean", "seconds"),
    Figure("response_mean_at_least_s", "job response, mean, at least", "seconds"),
    Figure("response_p50_s", "median", "seconds"),
    Figure("response_p50_at_least_s", "median, at least", "seconds"),
    Figure("response_p90_s", "90th percentile", "seconds"),
    Figure("response_p90_at_least_s", "90th percentile, at least", "seconds"),
    Figure("response_p99_s", "99th percentile", "seconds"),
    Figure("response_p99_at_least_s", "99th percentile, at least", "seconds"),
    Figure("waste", "computing wasted", "fraction"),
    Figure("messages", "messages", "count"),
    Figure("messages_at_least", "messages, at least", "count"),
    Figure("bytes", "bytes", "count"),
    Figure("bytes_at_least", "bytes, at least", "count"),
    Figure("busiest_message_fraction", "busiest host's messages", "fraction"),
    Figure("busiest_byte_fraction", "busiest host's bytes", "fraction"),
)
NOT_ALONE = "Another system shares the run, and hosts measure all systems together. Run this one alone."
NOT_MEASURED = "Some of the hosts' computing was not measured, as when a live node dies. Repeat the run."
_PERCENTILES = {"p50": 50, "p90": 90, "p99": 99, "max": 100}
_WASTE = ("wasted_flop", "waste")
_TRAFFIC = ("messages", "bytes")
_BUSIEST = ("busiest_host", "busiest_message_fraction", "busiest_byte_fraction")
_JOB_COLUMNS = (
    *("job", "arrival_s", "tasks", "tasks_done", "tasks_failed", "flop_done"),
    *("response_s", "response_at_least_s"),
)


def longer_run(outcome: Outcome) -> str:
    """The remedy for a figure that unfinished work leaves unknown."""
    return "Lengthen duration." if outcome.complete else "Let it run to its end."


def unfinished_reason(outcome: Outcome, left: int, tasks: int) -> str:
    """Empty if no task is left."""
    return f"The run ended with {left:,} of {counted(tasks, 'task')} not done. {longer_run(outcome)}" if left else ""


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
        self._null_reasons: dict[str, str] = {}

    def on_rows(self, rows: Rows) -> None:
        workload = self._workload
        for time_s, job, place, done, wrong in rows.pick("time_s", "job", "task", "done", "wrong"):
            bag, number = workload.bags[job], workload.firsts[job] + place
            if self._ended[number] or number >= workload.firsts[job + 1]:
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
        unfinished = unfinished_reason(outcome, left, workload.tasks)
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
            **self._times(end_s - bags[0].arrival_s, responses, bounds, self._why_failed() or unfinished),
            "useful_flop": useful,
            **self._costs(outcome, useful, unfinished),
        }
        columns = self._done, self._failed, self._flop, responses, bounds
        rows = [[k, bag.arrival_s, bag.count, *(column[k] for column in columns)] for k, bag in enumerate(bags)]
        jobs = Rows("workload_jobs", SECTION, _JOB_COLUMNS, rows)
        return Findings({SECTION: summary}, [jobs], [], self._violations, self._null_reasons)

    def _why_failed(self) -> str:
        """Empty if no task was given up."""
        if not (failed := sum(self._failed)):
            return ""
        jobs = counted(sum(map(bool, self._failed)), "job")
        return f"The scheduler gave up {counted(failed, 'task')}, so {jobs} can never be done. Let it try for longer."

    def _null(self, keys: Sequence[str], reason: str) -> dict[str, Any]:
        self._null_reasons |= {f"{SECTION}.{key}": reason for key in keys}
        return dict.fromkeys(keys)

    def _times(
        self, makespan_s: float, responses: Sequence[float | None], bounds: Sequence[float], reason: str
    ) -> dict[str, Any]:
        """A percentile is known if it is the same whether the jobs that are not done end at once or never."""
        least, most = sorted(bounds), sorted(math.inf if response is None else response for response in responses)
        ranks = {name: math.ceil(percent * len(least) / 100) - 1 for name, percent in _PERCENTILES.items()}
        times = {"makespan": (makespan_s, not reason), "response_mean": (fmean(least), not reason)}
        times |= {f"response_{name}": (least[rank], least[rank] == most[rank]) for name, rank in ranks.items()}
        figures: dict[str, Any] = {}
        for name, (seconds, known) in times.items():
            figures |= {f"{name}_s": seconds} if known else self._null([f"{name}_s"], reason)
            figures[f"{name}_at_least_s"] = seconds
        return figures

    def _costs(self, outcome: Outcome, useful: float, unfinished: str) -> dict[str, Any]:
        """The hosts measure these, and cannot tell one system from another, or waste from unfinished work."""
        if not outcome.alone:
            return self._null([*_WASTE, *_TRAFFIC, *(f"{key}_at_least" for key in _TRAFFIC), *_BUSIEST], NOT_ALONE)
        hosts = list(outcome.hosts.values())
        messages, size = sum(host.messages for host in hosts), sum(host.bytes for host in hosts)
        costs = dict.fromkeys(_WASTE) | {"messages": messages, "bytes": size}
        costs |= {"messages_at_least": messages, "bytes_at_least": size} | self._busiest(hosts, messages, size)
        computed = math.fsum(host.done_flop for host in hosts)
        if unfinished:
            costs |= self._null([*_WASTE, *_TRAFFIC], unfinished)
        elif computed < useful * (1 - 1e-6):
            costs |= self._null(_WASTE, NOT_MEASURED)
        elif computed:
            wasted = computed - useful if computed > useful * (1 + 1e-9) else 0.0
            costs |= {"wasted_flop": wasted, "waste": wasted / computed}
        return costs

    def _busiest(self, hosts: Sequence[HostUse], messages: int, size: int) -> dict[str, Any]:
        if not size:
            return dict.fromkeys(_BUSIEST)
        counts = [host.messages + host.received_messages - host.local_messages for host in hosts]
        sizes = [host.bytes + host.received_bytes - host.local_bytes for host in hosts]
        busiest = hosts[counts.index(max(counts))]
        return {
            "busiest_host": self._hosts[busiest.host].name,
            "busiest_message_fraction": max(counts) / messages,
            "busiest_byte_fraction": max(sizes) / size,
        }
