"""A deputy's view of its volunteers: which are present, which have idle cores, and what each runs."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from gridloom.agents.grouping.messages import Beat, MultiCoreBeat
from gridloom.agents.grouping.parts import Copy, CopyId, IdleCores, RunningCopy, Task, VolunteerState, Work
from gridloom.protocol.packing import Room


@dataclass(slots=True)
class Member:
    volunteer: int
    incarnation: int
    state: VolunteerState
    reported_room: Room
    reported: tuple[RunningCopy, ...] = ()
    """Both are as its latest heartbeat shows them."""
    offered: dict[CopyId, Copy] = field(default_factory=dict)
    """The copies of the `Run`s that it has not answered yet."""
    room: Room = field(default_factory=Room)
    running: tuple[RunningCopy, ...] = ()
    """Both include the offered copies."""
    next_test_s: float = 0.0

    def differs_from(self, beat: Beat) -> bool:
        return beat.state != self.state or (isinstance(beat, MultiCoreBeat) and beat.copies != self.reported)

    def read(self, beat: Beat) -> None:
        self.state = beat.state
        if isinstance(beat, MultiCoreBeat):
            self.reported, self.reported_room = beat.copies, beat.room
        else:
            self.reported = () if beat.state.running is None else (beat.state.running,)
            self.reported_room = Room(1, self.reported_room.memory_bytes, len(self.reported))

    def holds(self, task_id: int) -> bool:
        """Whether it has a copy or a result of the task. It gets no other, since both would fail together."""
        return any(running.task_id == task_id for running in self.running) or self.has_result(task_id)

    def has_result(self, task_id: int) -> bool:
        return any(vote.task_id == task_id for vote in self.state.results)


class Members:
    def __init__(self) -> None:
        self.present: dict[int, Member] = {}
        self.cores = 0
        """Those of all members that are present."""
        self.idle: dict[int, Member] = {}
        """The members that have an idle core, in the order in which they became idle."""
        self.reserved: dict[int, Copy] = {}
        """By idle member, the queued copy for which it makes room. It takes no other."""
        self.list_rooms = False
        """Whether tasks differ in their threads or memory, so that a count of idle cores does not tell what fits."""
        self._idle_by_class: dict[str, dict[int, Member]] = {class_: {} for class_ in "ABCD"}
        self._idle_cores = dict.fromkeys("ABCD", 0)
        self._numbers: tuple[int, ...] | None = ()

    def meet(self, task: Task) -> None:
        self.list_rooms |= isinstance(task.work, Work)

    def numbers(self) -> tuple[int, ...]:
        """The numbers of the volunteers that are present. They are cached, as each renewal lists them."""
        if self._numbers is None:
            self._numbers = tuple(self.present)
        return self._numbers

    def add(self, volunteer: int, incarnation: int, state: VolunteerState, room: Room) -> Member:
        member = self.present[volunteer] = Member(volunteer, incarnation, state, room)
        self.cores += room.cores
        self._numbers = None
        return member

    def remove(self, volunteer: int) -> None:
        if (member := self.present.pop(volunteer, None)) is not None:
            self.cores -= member.reported_room.cores
            self._numbers = None
            self.reserved.pop(volunteer, None)
            self.idle.pop(volunteer, None)
            self._remove_from_class(volunteer)

    def update(self, member: Member) -> None:
        """Call it after a member has read a heartbeat, and after a change to its `offered`."""
        state, volunteer = member.state, member.volunteer
        self._remove_from_class(volunteer)
        member.room, member.running = member.reported_room, member.reported
        if member.offered:
            started = {running.copy_id for running in member.reported}
            offered = [copy for copy in member.offered.values() if copy.id not in started]
            member.room = member.room.adding([copy.task for copy in offered])
            member.running += tuple(
                [RunningCopy(c.id, c.task.id, (*c.holders, volunteer), paused=False, started=False) for c in offered]
            )
        if member.room.free_cores > 0 and not state.paused:
            self._idle_cores[state.classification.class_] += member.room.free_cores
            self.idle[volunteer] = self._idle_by_class[state.classification.class_][volunteer] = member
        else:
            self.idle.pop(volunteer, None)
            self.reserved.pop(volunteer, None)

    def idle_cores(self, classes: str) -> IdleCores:
        """The idle cores of these classes, other than those of reserved members."""
        if not self.list_rooms:
            return IdleCores(sum([self._idle_cores[class_] for class_ in classes]))
        idle = (member for class_ in classes for member in self._idle_by_class[class_].values())
        rooms = [member.room for member in idle if member.volunteer not in self.reserved]
        return IdleCores(sum([room.free_cores for room in rooms]), roomiest(rooms))

    def ranked_idle(self, classes: str) -> Iterator[Member]:
        """The idle members of each class in turn, by availability and then service time."""
        for class_ in classes:
            yield from sorted(self._idle_by_class[class_].values(), key=_rank)

    def _remove_from_class(self, volunteer: int) -> None:
        for class_, idle in self._idle_by_class.items():
            if volunteer in idle:
                self._idle_cores[class_] -= idle.pop(volunteer).room.free_cores


def roomiest(rooms: Sequence[Room]) -> tuple[Room, ...]:
    """The host with the most memory, the idle one with the most, and those with the most free cores and free memory."""
    return tuple(dict.fromkeys([max(rooms, key=order) for order in _ORDERS])) if rooms else ()


_ORDERS: tuple[Callable[[Room], tuple[float, float]], ...] = (
    lambda room: (room.memory_bytes, room.free_cores),
    lambda room: (not room.used_cores, room.memory_bytes),
    lambda room: (room.free_cores, room.memory_bytes - room.used_bytes),
    lambda room: (room.memory_bytes - room.used_bytes, room.free_cores),
)


def _rank(member: Member) -> tuple[float, float, int]:
    return -member.state.classification.availability, -member.state.classification.service_s, member.volunteer
