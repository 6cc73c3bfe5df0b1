# Compiled with mypyc.
"""One task, from the rows of its server and its client, until both have said how it ended."""

from __future__ import annotations

from mypy_extensions import mypyc_attr

from gridloom.agents.boinc.figures.totals.apps import VersionTotals
from gridloom.agents.boinc.figures.totals.client import Account, ClientTotals
from gridloom.agents.boinc.figures.totals.cohorts import TaskSums


@mypyc_attr(acyclic=True)
class SentTask:
    """A task as its server sent it. The times are by the server's clock."""

    def __init__(
        self, task: int, unit: int, version: VersionTotals, client: ClientTotals, sent_s: float, deadline_s: float
    ) -> None:
        self.task = task
        self.unit = unit
        self.version = version
        self.client = client
        self.sent_s = sent_s
        self.deadline_s = deadline_s


@mypyc_attr(acyclic=True)
class TaskRecord:
    """Joins the server's and the client's rows of one task, which come in any order."""

    def __init__(self, account: Account, gathers_reports: bool) -> None:
        self.account = account
        self.gathers_reports = gathers_reports
        self.sent_task: SentTask | None = None
        """Known before the task ends only if its server may crash."""
        self.version: VersionTotals | None = None
        self.server_outcome = ""
        self.client_outcome = "held"
        self.needed = True
        """False if it was cancelled, or if its unit ended before it did."""
        self.sums: TaskSums | None = None
        """The sums that it belongs to, if it was sent after the warm-up and has ended."""
        self.due = False
        self.computed_flop = 0.0
        self.cpu_s = 0.0
        self.gpu_s = 0.0
        self.used_s = 0.0
        """Its time on cores and GPUs, with the GPUs weighed in cores."""
        self.rolled_back_s = 0.0
        """The part of `used_s` that was undone."""

    def add_to_totals(self) -> None:
        on_client, on_server = self.client_outcome, self.server_outcome
        server_decides = on_client == "held" or on_client == "cancelled"
        if on_client == "finished":
            server_decides = self.gathers_reports
        if server_decides:
            all_wasted = on_server == "timed_out" or on_server == "aborted" or on_server == "failed"
        else:
            all_wasted = on_client != "finished"
        wasted_s = self.used_s if all_wasted else self.rolled_back_s
        account = self.account
        account.wasted_s += wasted_s
        if server_decides and (on_server == "live" or not on_server):
            account.undecided_s += self.used_s - wasted_s
        if self.due:
            account.due_used_s += self.used_s
            account.due_wasted_s += wasted_s
        redundant_flop = 0.0 if self.needed else self.computed_flop
        sums = self.sums
        if sums is not None:
            sums.computed_flop += self.computed_flop
            sums.redundant_flop += redundant_flop
            sums.wasted_flop += self.computed_flop * wasted_s / self.used_s if wasted_s else 0.0
            sums.used_s += self.used_s
            sums.wasted_s += wasted_s
        version = self.version
        if version is not None:
            version.computed_flop += self.computed_flop
            version.redundant_flop += redundant_flop
            version.cpu_s += self.cpu_s
            version.gpu_s += self.gpu_s
