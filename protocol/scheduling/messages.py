"""The messages by which a job gets from a user's agent to the scheduler, through the workload's agent on the server."""

from __future__ import annotations

from gridloom.model.workload import Bag, Task
from gridloom.protocol.message import Message

INTAKE = "workload"
"""The name of the agent that takes jobs in. Only an open workload has it."""


class SubmitJob(Message):
    """A job. The intake answers with `Receipt`, and passes it on to the scheduler, which answers with `JobEnded`."""

    key: str
    """The same for every repeat of one submission."""
    name: str
    tasks: tuple[tuple[float, float, float, int, float, str], ...]
    parents: tuple[tuple[int, ...], ...]

    def bag(self, arrival_s: float) -> Bag:
        return Bag.of([Task(*task) for task in self.tasks], self.parents, arrival_s, self.name)


class Receipt(Message):
    """The job or the closing is saved on the server, unless there is a `problem`."""

    problem: str = ""
    resend_s: float = 0.0
    """How often to repeat `AwaitJob`."""


class AwaitJob(Message):
    """Is answered with `JobEnded` once the job has ended."""

    key: str


class JobEnded(Message):
    """What `submit` returns."""

    job: int
    """Its number in the run's tables."""
    response_s: float
    """From its arrival on the server until its last task ended."""
    failed: tuple[int, ...]
    """The indexes of the tasks that were given up, or depend on one that was."""

    @property
    def done(self) -> bool:
        return not self.failed


class CloseWorkload(Message):
    """No more jobs will be submitted."""
