"""The figures that every scheduler is measured by, from the fate of each task and from what the hosts did."""

from __future__ import annotations

import math
from array import array
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from gridloom.model.hosts import Host
from gridloom.model.units import format_time
from gridloom.model.workload import Listed
from gridloom.protocol.figures import Breaches, mean
from gridloom.protocol.results import HostUse, Rows
from gridloom.protocol.system import Findings, Metric, Outcome

SECTION = "workload"
METRICS = (
    Metric("jobs", "jobs", "count"),
    Metric("jobs_done", "jobs done", "count"),
    Metric("tasks", "tasks", "count"),
    Metric("tasks_done", "tasks done", "count"),
    Metric("makespan_s", "makespan", "seconds"),
    Metric("response_mean_s", "job response, mean", "seconds"),
    Metric("response_p50_s", "median", "seconds"),
    Metric("response_p90_s", "90th percentile", "seconds"),
    Metric("response_p99_s", "99th percentile", "seconds"),
    Metric("waste", "computing wasted", "fraction"),
    Metric("messages", "messages", "count"),
    Metric("bytes", "bytes", "count"),
    Metric("busiest_message_fraction", "busiest host's messages", "fraction"),
    Metric("busiest_byte_fraction", "busiest host's bytes", "fraction"),
)
_COSTS = (
    *("wasted_flop", "waste", "messages", "bytes"),
    *("busiest_host", "busiest_message_fraction", "busiest_byte_fraction"),
)
_JOB_COLUMNS = ("job", "arrival_s", "tasks", "tasks_done", "tasks_failed", "flop_done", "response_s")


class Figures:
    def __init__(self, workload: Listed, hosts: Sequence[Host]) -> None:
        jobs = len(workload.bags)
        self.tasks_done = 0
        self.tasks_ended = 0
        self._wrong = 0
        self._workload = workload
        self._hosts = hosts
        self._ended = bytearray(workload.tasks)
        self._done, self._failed = [0] * jobs, [0] * jobs
        self._flop, self._last_s = array("d", [0] * jobs), array("d", [0] * jobs)
        self._breaches = Breaches()

    def see(self, rows: Rows) -> None:
        workload = self._workload
        for time_s, job, place, done, wrong in rows.pick("time_s", "job", "task", "done", "wrong"):
            bag, number = workload.bags[job], workload.firsts[job] + place
            if self._ended[number] or number >= workload.firsts[job + 1]:
                self._breaches.add(f"task {place} of job {job} ended twice")
                continue
            self._ended[number] = True
            self.tasks_ended += 1
            self._last_s[job] = max(self._last_s[job], time_s)
            (self._done if done else self._failed)[job] += 1
            if done:
                self.tasks_done += 1
                self._wrong += wrong
                self._flop[job] += bag.task(place).flop

    def conclude(self, outcome: Outcome, heading: dict[str, Any]) -> Findings:
        workload, bags = self._workload, self._workload.bags
        responses = [
            self._last_s[k] - bag.arrival_s if self._done[k] == bag.count else None for k, bag in enumerate(bags)
        ]
        known = sorted(response for response in responses if response is not None)
        to_come = sum(bag.count or 0 for bag in bags if bag.arrival_s > outcome.end_s)
        unfinished = workload.tasks - self.tasks_done - sum(self._failed) - to_come
        summary: dict[str, Any] = heading | {
            "jobs": len(bags),
            "jobs_done": len(known),
            "tasks": workload.tasks,
            "tasks_done": self.tasks_done,
            "tasks_wrong": self._wrong,
            "tasks_failed": sum(self._failed),
            "tasks_unfinished": unfinished,
            "tasks_to_come": to_come,
            "makespan_s": max(self._last_s) - bags[0].arrival_s if len(known) == len(bags) else None,
            "response_mean_s": mean(known),
            **{f"response_p{p}_s": known[math.ceil(p * len(known) / 100) - 1] if known else None for p in (50, 90, 99)},
            "response_max_s": max(known, default=None),
            "useful_flop": math.fsum(self._flop),
        }
        warnings: list[str] = []
        summary |= dict.fromkeys(_COSTS) | self._costs(outcome, summary["useful_flop"], warnings)
        columns = self._done, self._failed, self._flop, responses
        rows = [[k, bag.arrival_s, bag.count, *(column[k] for column in columns)] for k, bag in enumerate(bags)]
        jobs = Rows("workload_jobs", SECTION, _JOB_COLUMNS, rows)
        return Findings({SECTION: summary}, [jobs], [*warnings, *_warnings(summary, outcome)], self._breaches)

    def _costs(self, outcome: Outcome, useful: float, warnings: list[str]) -> dict[str, Any]:
        """They are measured on the hosts, which cannot tell one system from another."""
        if not outcome.alone:
            warnings.append(
                "another system shares the run. It may slow the workload, which also has no waste or traffic figures."
            )
            return {}
        hosts = list(outcome.hosts.values())
        costs = self._traffic(hosts)
        computed = math.fsum(host.done_flop for host in hosts)
        if computed < useful * (1 - 1e-6):
            warnings.append("results were accepted for more work than the hosts did, so there is no waste.")
        elif computed:
            wasted = computed - useful if computed > useful * (1 + 1e-9) else 0.0
            costs |= {"wasted_flop": wasted, "waste": wasted / computed}
        return costs

    def _traffic(self, hosts: Sequence[HostUse]) -> dict[str, Any]:
        messages, size = sum(host.messages for host in hosts), sum(host.bytes for host in hosts)
        if not size:
            return {"messages": messages, "bytes": size}
        busiest = max(hosts, key=lambda host: host.messages + host.received_messages)
        return {
            "messages": messages,
            "bytes": size,
            "busiest_host": self._hosts[busiest.host].name,
            # A message within a host is counted at both of its ends.
            "busiest_message_fraction": min(1.0, (busiest.messages + busiest.received_messages) / messages),
            "busiest_byte_fraction": min(1.0, max(host.bytes + host.received_bytes for host in hosts) / size),
        }


def _warnings(summary: Mapping[str, Any], outcome: Outcome) -> Iterator[str]:
    if summary["tasks_wrong"]:
        yield f"{summary['tasks_wrong']:,} tasks that count as done and useful have a wrong result."
    if outcome.complete and summary["tasks_done"] < summary["tasks"]:
        yield (
            f"after {format_time(outcome.end_s)}, {summary['tasks_unfinished']:,} of the workload's tasks were "
            f"unfinished, {summary['tasks_to_come']:,} had not arrived and {summary['tasks_failed']:,} had been given "
            "up. So there is no makespan, response times leave their jobs out, and work done on them counts as wasted."
        )
