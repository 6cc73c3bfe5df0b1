"""Messages between a coordinator and its workers, and those that take a result on to the gateway for payment."""

from gridloom.coordinator.messages.common import Answer, Grant, GrantId, Machine, ToGroup
from gridloom.protocol.message import Message, encode


class Result(Message):
    """A finished task, as part of a `Beat` or a `Settle`."""

    grant: Grant
    digest: int
    on_time: bool


class Beat(ToGroup):
    """A worker's heartbeat to its coordinator, with its `machine` as in `Join`, and all its tasks."""

    worker: int
    incarnation: int
    number: int
    machine: float | Machine
    running: tuple[Grant, ...]
    finished: tuple[Result, ...]
    ended_below: int


class BeatOk(Message):
    """Answers a `Beat`."""

    group: int
    epoch: int
    ended_below: int
    """Every application with a lower number has ended."""


class Leave(Answer):
    """A worker leaves the group, because it is suspended, paused or moved to another."""

    worker: int
    incarnation: int
    number: int


class Start(Message):
    """A coordinator tells a worker to run a task."""

    grant: Grant
    incarnation: int


class Started(Answer):
    """Answers a `Start`: the task runs."""

    grant: GrantId


class Refused(Answer):
    """Answers a `Start`: the worker will not run the task."""

    grant: Grant


class FetchTask(Message):
    """A worker asks the gateway for a task of a workflow's batch."""

    application: int
    slot: int


class TaskInput(Message):
    """Answers a `FetchTask` with the task's number in the workload, its work, and its input file."""

    number: int
    flop: float
    input_bytes: float
    output_bytes: float

    def wire_size(self) -> int:
        return len(encode(self)) + round(self.input_bytes)


class Drop(Message):
    """A coordinator tells a worker to stop the tasks of an application that has ended."""

    application: int


class Settle(Message):
    """A coordinator asks the gateway to pay for a result."""

    group: int
    result: Result


class Settled(Answer):
    """Answers a `Settle`."""

    grant: GrantId
    verdict: str
    """One of "paid", "duplicate" and "closed"."""


class DoneAck(Message):
    """A coordinator tells a worker that a result is settled, so that its beats stop listing it."""

    grant: GrantId
