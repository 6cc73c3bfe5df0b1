"""What the server's rows and the client's say of one task, kept until both have told how it ended."""

from __future__ import annotations

from gridloom.agents.boinc.cohorts import TaskSums
from gridloom.agents.boinc.usage import Account, Usage


class Sending:
    """A task as its server sent it. The times are by the server's clock."""

    def __init__(self, task: int, unit: int, client: Usage, sent_s: float, deadline_s: float) -> None:
        self.task = task
        self.unit = unit
        self.client = client
        self.sent_s = sent_s
        self.deadline_s = deadline_s


class TaskRecord:
    """Joins what the server and the client say of one task. Their rows come in any order."""

    def __init__(self, account: Account) -> None:
        self.account = account
        self.sending: Sending | None = None
        """Only a server that may crash tells of it beforehand."""
        self.server_outcome = ""
        self.client_outcome = "held"
        self.sums: TaskSums | None = None
        """Where it counts, if it was sent after the warm-up and has ended."""
        self.due = False
        self.computed_flop = 0.0
        self.cpu_s = 0.0
        self.rolled_back_s = 0.0

    def settle(self) -> None:
        held = self.client_outcome == "held"
        in_vain = self.server_outcome == "timed_out" if held else self.client_outcome != "finished"
        wasted_s = self.cpu_s if in_vain else self.rolled_back_s
        account = self.account
        account.wasted_s += wasted_s
        if held and self.server_outcome != "on_time":
            account.undecided_s += self.cpu_s - wasted_s
        if self.due:
            account.due_cpu_s += self.cpu_s
            account.due_wasted_s += wasted_s
        sums = self.sums
        if sums is not None:
            sums.computed_flop += self.computed_flop
            sums.cpu_s += self.cpu_s
            sums.wasted_s += wasted_s
