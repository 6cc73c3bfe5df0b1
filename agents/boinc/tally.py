"""One project's rows, summed as they come. It keeps a record only of the tasks and units that are under way."""

from __future__ import annotations

from collections import Counter
from typing import Final

from gridloom.agents.boinc.cohorts import TaskCohort, UnitCohort
from gridloom.agents.boinc.conduct import RIGHT
from gridloom.agents.boinc.holdings import TOLERANCE_S
from gridloom.agents.boinc.percentiles import step_of
from gridloom.agents.boinc.projects import ProjectSetup
from gridloom.agents.boinc.task_record import Sending, TaskRecord
from gridloom.agents.boinc.usage import Usage
from gridloom.model.units import counted
from gridloom.protocol.figures.ground_truth import Clock
from gridloom.protocol.output import Total

_REPLIES: Final = ("tasks_sent", "tasks_resent", "empty_replies")
_WITHOUT_ROWS: Final = (*_REPLIES, "reports", "units_passed_over", "units_stranded", "answers_stranded")


class Bits:
    """A set of small numbers, with one bit for each."""

    def __init__(self) -> None:
        self._bytes = bytearray()

    def has(self, number: int) -> bool:
        return number >> 3 < len(self._bytes) and self._bytes[number >> 3] >> (number & 7) & 1 == 1

    def add(self, number: int) -> None:
        if number >> 3 >= len(self._bytes):
            self._bytes.extend(bytes((number >> 3) + 1024 - len(self._bytes)))
        self._bytes[number >> 3] |= 1 << (number & 7)


class Tally:
    """All that is public covers the time after the warm-up, unless it says otherwise."""

    def __init__(self, project: ProjectSetup, clock: Clock, duration_s: float) -> None:
        self.project = project
        self.clock = clock
        """Its server's, which gave every time in its rows but `time_s`."""
        self.counts: Counter[str] = Counter()
        self.tasks: dict[tuple[str, ...], TaskCohort] = {}
        """By the groups that their host is in."""
        self.units = UnitCohort()
        self.cpu_s = 0.0
        self.computed_flop = 0.0
        self.credit = 0.0
        self.reports_on_time = 0
        self.deadlines_vary = False
        """Whether some are longer than the project's typical one."""
        self.unsettled = False
        """Whether the run broke off without its server's last rows."""
        self.right_flop = 0.0
        """Of the units done with the right answer. This and the next five include the warm-up."""
        self.time_outs = 0
        self.answers = 0
        """Those that came for a unit that was open."""
        self.late_answers = 0
        self.late_right_flop = 0.0
        self.by_batch: dict[int, tuple[int, float, float]] = {}
        """The units done, when the last was, and the work of those with a wrong answer."""
        self._warmup_s: float = project.warmup_s
        self._deadline_s: float = project.typical_deadline_s
        self._due_by_s = duration_s - TOLERANCE_S
        self._records: dict[int, TaskRecord] = {}
        self._open_since: dict[int, float] = {}
        self._ended_tasks = Bits()
        self._unaccounted = 0
        self._done_units = Bits()
        self._done_twice = 0
        self._saw_end = False

    def sent(self, sending: Sending) -> None:
        if not self._ended_tasks.has(sending.task):
            self._record(sending.task, sending.client).sending = sending

    def task(self, sending: Sending, outcome: str, time_s: float, unit_open: bool, right_flop: float) -> None:
        """`time_s` is the true time of its report, or of the end of the run."""
        self._unaccounted -= 1
        record = self._record(sending.task, sending.client)
        self._ended_tasks.add(sending.task)
        record.sending = None
        record.server_outcome = outcome
        self.time_outs += outcome == "timed_out"
        if outcome == "on_time":
            self.answers += unit_open
            self.reports_on_time += time_s >= self._warmup_s
        sent_s: float = self.clock.true_time(sending.sent_s)
        if not self._done_units.has(sending.unit):
            self._open_since[sending.unit] = min(sent_s, self._open_since.get(sending.unit, sent_s))
        if sending.sent_s >= self._warmup_s:
            self._count(record, sending, sent_s, max(0.0, time_s - sent_s), unit_open, right_flop)
        self._settle_if_whole(sending.task, record)

    def late_answer(self, right_flop: float) -> None:
        self.answers += 1
        self.late_answers += 1
        self.late_right_flop += right_flop

    def run(self, task: int, client: Usage, outcome: str, flop: float, cpu_s: float, rolled_back_s: float) -> None:
        """A part of a task's computing on its client. Of a part in the warm-up, only the outcome is given."""
        record = self._record(task, client)
        record.client_outcome = outcome
        record.computed_flop += flop
        record.cpu_s += cpu_s
        record.rolled_back_s += rolled_back_s
        record.account.cpu_s += cpu_s
        self.computed_flop += flop
        self.cpu_s += cpu_s
        self._settle_if_whole(task, record)

    def unit(self, time_s: float, unit: int, batch: int, flop: float, trusted: bool, answer: str) -> None:
        self._done_twice += self._done_units.has(unit)
        self._done_units.add(unit)
        self._open_since.pop(unit, None)
        right_flop = flop if answer == RIGHT else 0.0
        done, _, wrong_flop = self.by_batch.get(batch, (0, 0.0, 0.0))
        self.by_batch[batch] = done + 1, time_s, wrong_flop + (flop - right_flop)
        self.right_flop += right_flop
        if time_s > self._warmup_s:
            counts = self.counts
            counts["units_done"] += 1
            counts["units_trusted"] += trusted
            counts["wrong_accepted"] += answer != RIGHT

    def unit_history(
        self, time_s: float, sent_s: float, flop: float, tasks: int, answers: int, right_answers: int, answer: str
    ) -> None:
        """What it took to finish a unit whose first task was sent at `sent_s`."""
        if sent_s < self._warmup_s:
            return
        took_s: float = max(0.0, time_s - self.clock.true_time(sent_s))
        sums = self.units.sums_at(step_of(took_s))
        sums.count += 1
        sums.longest_s = max(sums.longest_s, took_s)
        sums.tasks += tasks
        sums.answers += answers
        sums.right_answers_flop += right_answers * flop
        if answer == RIGHT:
            sums.right_flop += flop
        else:
            sums.wrong += 1

    def result(self, time_s: float, valid: bool, credit: float) -> bool:
        """Returns whether it counts."""
        if time_s > self._warmup_s:
            self.counts["results_valid" if valid else "results_invalid"] += 1
            self.credit += credit
        return time_s > self._warmup_s

    def total(self, total: Total) -> None:
        name = total.name.removeprefix("warmup_")
        sign = 1 if name == total.name else -1
        if name in _WITHOUT_ROWS:
            self.counts[name] += sign * round(total.sum)
        if name in _REPLIES:
            self.counts["requests"] += sign * total.count
        self._saw_end |= name == "units_stranded"
        self._unaccounted += round(total.sum) if total.name == "tasks_sent" else 0

    def close(self, end_s: float, complete: bool, violations: list[str]) -> None:
        if not self._saw_end:
            self.unsettled = not complete and self._unaccounted > 0
            self._end_for_crashed_server(end_s)
        for record in self._records.values():
            record.settle()
        for since_s in self._open_since.values():
            if since_s >= self.clock.true_time(self._warmup_s):
                self.units.add_open(end_s - since_s)
        name = self.project.name
        if self._unaccounted:
            violations.append(f"{name}: tasks sent differ from on time + timed out + live by {self._unaccounted}")
        if self._done_twice:
            violations.append(f"{name}: {counted(self._done_twice, 'unit')} counted as done twice")

    def _end_for_crashed_server(self, end_s: float) -> None:
        """Deadlines run on while a server is down, and it takes no reports."""
        for sending in [record.sending for record in self._records.values() if record.sending is not None]:
            overdue = self.clock.true_time(sending.deadline_s) + TOLERANCE_S < end_s and not self.unsettled
            self.task(sending, "timed_out" if overdue else "live", end_s, not self._done_units.has(sending.unit), 0.0)

    def _count(
        self, record: TaskRecord, sending: Sending, sent_s: float, took_s: float, unit_open: bool, right_flop: float
    ) -> None:
        outcome, account = record.server_outcome, record.account
        self.counts["tasks_" + outcome] += 1
        account.sent += 1
        if sending.deadline_s - sending.sent_s > self._deadline_s * (1 + 1e-6):
            self.deadlines_vary = True
        cohort = self.tasks.get(sending.client.groups)
        if cohort is None:
            cohort = self.tasks[sending.client.groups] = TaskCohort()
        if outcome == "live":
            cohort.add_live(took_s)
            return
        deadline_s: float = self.clock.true_time(sending.deadline_s)
        # A small task is not due sooner than a typical one would be, or small ones would count for too much.
        due = record.due = max(deadline_s, sent_s + self._deadline_s) < self._due_by_s
        sums = record.sums = cohort.ended(took_s if outcome == "on_time" else deadline_s - sent_s, due)
        sums.count += 1
        account.ended(outcome == "on_time", took_s, due)
        if outcome == "on_time":
            sums.on_time += 1
            sums.turnaround_s += took_s
            sums.longest_s = max(sums.longest_s, took_s)
            if unit_open:
                sums.answers += 1
                sums.right_flop += right_flop
        else:
            sums.timed_out += 1
            sums.timed_out_open += 1 if unit_open else 0

    def _record(self, task: int, client: Usage) -> TaskRecord:
        record = self._records.get(task)
        if record is None:
            record = self._records[task] = TaskRecord(client.account(self.project.name))
        return record

    def _settle_if_whole(self, task: int, record: TaskRecord) -> None:
        if record.server_outcome and record.client_outcome != "held":
            record.settle()
            del self._records[task]
