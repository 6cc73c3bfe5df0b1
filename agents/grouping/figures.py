"""The summary of a group-scheduling run, and its invariants, from the rows that its agents record."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

from gridloom.agents.grouping.setup import SECTION, Setup
from gridloom.protocol.figures import Breaches, ratio
from gridloom.protocol.results import Rows
from gridloom.protocol.system import Findings, Metric, Outcome

METRICS = (
    Metric("accepted", "tasks accepted", "count"),
    Metric("wrong_accepted", "of them wrong", "count"),
    Metric("undecided", "tasks undecided", "count"),
    Metric("makespan_s", "makespan", "seconds"),
    Metric("copies_per_task", "copies for each task"),
    Metric("migrations", "migrations", "count"),
    Metric("reliability", "done without a restart", "fraction"),
    Metric("useful_fraction", "computing that was useful", "fraction"),
    Metric("lost_fraction", "lost", "fraction"),
    Metric("redundant_fraction", "redundant", "fraction"),
    Metric("test_fraction", "spent on tests", "fraction"),
    Metric("open_fraction", "unfinished at the end", "fraction"),
    Metric("takeovers", "deputies that failed", "count"),
    Metric("server_messages", "messages at the server", "count"),
    Metric("deputy_messages", "messages at deputies' hosts", "count"),
)
_KINDS = ("useful", "lost", "redundant", "test", "open")


class Figures:
    def __init__(self, setup: Setup, server: int, volunteers: dict[str, int]) -> None:
        self.counts: Counter[str] = Counter()
        self._setup = setup
        self._server = server
        self._volunteers = volunteers
        """Their hosts, by address."""
        self._open: dict[int, float] = {}
        """With their flop."""
        self._issued = 0
        self._useful_flop = 0.0
        self._last_s = 0.0
        self._running: dict[str, int | None] = {}
        """The incarnation in which each volunteer is running a copy."""
        self._starts = bytearray()
        """For each task: 0 until a copy starts, then 1, and 2 once one has stood in for a lost one."""
        self._finishes = bytearray()
        """For each task, its copies that were finished."""
        self._not_accepted: set[int] = set()
        self._unfinished: list[tuple[int, float]] = []
        self._deputies: set[str] = set()
        self._balance: tuple[int, ...] | None = None
        self._breaches = Breaches()

    def see(self, rows: Rows) -> None:
        if rows.table == "grouping_tasks":
            for cells in rows.pick("time_s", "event", "task", "flop", "copies"):
                self._task(*cells)
        elif rows.table == "grouping_copies":
            for cells in rows.pick("agent", "event", "incarnation", "task", "restart"):
                self._copy(*cells)
        elif rows.table == "grouping_unfinished":
            self._unfinished += rows.pick("task", "flop")
        elif rows.table == "grouping_deputies":
            self._deputies.update(deputy for deputy, _ in rows.pick("deputy", "team"))
        elif rows.table == "grouping_balance":
            (self._balance,) = rows.pick("submitted", "unassigned", "lent", "accepted", "undecided")

    @property
    def accepted(self) -> int:
        return self.counts["accepted"] + self.counts["accepted_wrong"]

    def conclude(self, outcome: Outcome) -> Findings:
        counts, settings, accepted = self.counts, self._setup.settings, self.accepted
        self._check_balance()
        all_ended = accepted + counts["undecided"] == self._setup.tasks
        summary: dict[str, Any] = {
            "scheduler": settings.scheduler,
            "accepted": accepted,
            "wrong_accepted": counts["accepted_wrong"],
            "undecided": counts["undecided"],
            "open": len(self._open),
            "makespan_s": self._last_s - self._setup.first_s if all_ended else None,
            "copies_per_task": ratio(counts["started"], self._issued),
            "migrations": counts["resumed"],
            "reliability": 1 - self._restarted() / accepted if accepted else None,
            "reliability_target": None if settings.voting else settings.reliability,
            **{name: outcome.count_of(name) for name in ("targets_unreachable", "takeovers", "resignations")},
            **self._costs(outcome),
        }
        return Findings({SECTION: summary}, warnings=self._warnings(summary, outcome), breaches=self._breaches)

    def _task(self, time_s: float, event: str, task: int, flop: float, copies: int) -> None:
        if event == "lent":
            if task != self._issued and task not in self._open:
                self._breaches.add(f"task {task} was lent out of turn, or after it had ended")
            self._issued = max(self._issued, task + 1)
            self._open[task] = flop
            return
        if task not in self._open:
            self._breaches.add(f"task {task} was accepted twice, or without being lent")
        self._open.pop(task, None)
        self.counts[event] += 1
        self._last_s = time_s
        if event == "undecided":
            self._not_accepted.add(task)
        else:
            self.counts["copies_asked"] += copies
            self._useful_flop += flop

    def _copy(self, agent: str, event: str, incarnation: int, task: int, restart: bool) -> None:
        begins = event in ("started", "resumed")
        if begins and self._running.get(agent) == incarnation:
            self._breaches.add(f"{agent} ran two copies at once")
        self._running[agent] = incarnation if begins else None
        self.counts[event] += 1
        if task >= len(self._starts):
            more = bytes(task + 1 - len(self._starts))
            self._starts += more
            self._finishes += more
        if event == "started":
            self._starts[task] = max(self._starts[task], 2 if restart and self._starts[task] else 1)
        elif event == "finished":
            self._finishes[task] = min(255, self._finishes[task] + 1)

    def _restarted(self) -> int:
        """Of the accepted tasks."""
        others = self._open.keys() | self._not_accepted
        return self._starts.count(2) - sum(task < len(self._starts) and self._starts[task] == 2 for task in others)

    def _check_balance(self) -> None:
        """A server that is down at the end gives no balance."""
        if self._balance is None:
            return
        submitted, unassigned, lent, accepted, undecided = self._balance
        recorded = self.accepted, self.counts["undecided"], len(self._open) + submitted - self._issued
        claimed = accepted, undecided, lent + unassigned
        if submitted != sum(claimed) or recorded != claimed:
            self._breaches.add(
                f"of {submitted} tasks, the server has {accepted} accepted, {undecided} undecided and "
                f"{lent + unassigned} lent or unassigned, where its rows show {', '.join(map(str, recorded))}"
            )

    def _costs(self, outcome: Outcome) -> dict[str, Any]:
        """Hosts cannot tell one system's work from another's, so these need a run of its own."""
        hosts = outcome.hosts
        computed = math.fsum(hosts[host].done_flop for host in self._volunteers.values())
        if self._useful_flop > computed * (1 + 1e-6):
            self._breaches.add(f"{self._useful_flop:.6g} flop were accepted, but the hosts did only {computed:.6g}")
        flop = self._flop_by_kind(outcome, computed)
        deputies = [self._volunteers[deputy] for deputy in self._deputies if deputy in self._volunteers]
        measured: dict[str, Any] = {
            "lost_flop": flop["lost"],
            **{f"{kind}_fraction": ratio(flop[kind], computed) for kind in _KINDS},
            "server_messages": self._messages([self._server], outcome),
            "deputy_messages": self._messages(deputies, outcome),
        }
        counted = {f"{kind}_flop": flop[kind] for kind in _KINDS}
        return counted | (measured if outcome.alone else dict.fromkeys(measured))

    def _flop_by_kind(self, outcome: Outcome, computed: float) -> dict[str, float]:
        """Work on a task that is still open, in finished copies too, is neither useful nor redundant as yet."""
        waiting = math.fsum(flop * self._finishes[k] for k, flop in self._open.items() if k < len(self._finishes))
        unfinished = math.fsum(flop for task, flop in self._unfinished if task in self._open)
        needless = math.fsum(flop for task, flop in self._unfinished if task not in self._open)
        ended = outcome.sum_of("finished_flop") + outcome.sum_of("cancelled_flop") + needless
        known = {
            "useful": self._useful_flop,
            "redundant": ended - waiting - self._useful_flop,
            "test": outcome.sum_of("test_flop"),
            "open": unfinished + waiting,
        }
        known["lost"] = computed - math.fsum(max(0.0, flop) for flop in known.values())
        return {kind: flop if flop > 1e-9 * computed else 0.0 for kind, flop in known.items()}

    def _messages(self, hosts: Sequence[int], outcome: Outcome) -> int:
        return sum(outcome.hosts[host].messages + outcome.hosts[host].received_messages for host in hosts)

    def _warnings(self, summary: dict[str, Any], outcome: Outcome) -> list[str]:
        settings, warnings = self._setup.settings, []
        if summary["targets_unreachable"]:
            warnings.append(
                f"for {summary['targets_unreachable']:,} tasks, {settings.max_votes} votes were too few for "
                "grouping.correctness at the trust that volunteers had by then."
            )
        if self.counts["started"] < 0.9 * self.counts["copies_asked"]:
            warnings.append(
                f"only {self.counts['started']:,} of the {self.counts['copies_asked']:,} copies that were asked for "
                "could start before their tasks were done: there were too few volunteers in their teams."
            )
        if outcome.complete and settings.tasks is not None and summary["makespan_s"] is None:
            left = settings.tasks - summary["accepted"] - summary["undecided"]
            warnings.append(f"{left:,} of the {settings.tasks:,} tasks of [grouping] were not done by the end.")
        return warnings
