# Compiled with mypyc.
"""A deputy's view of its volunteers: which are present, which have idle cores, and what each runs."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from gridloom.agents.grouping.messages import Beat, MultiCoreBeat
from gridloom.agents.grouping.parts import Copy, CopyId, IdleCores, RunningCopy, Task, VolunteerState, Work
from gridloom.protocol.liveness import SequenceNumbers
from gridloom.protocol.packing import Room


class Member:
    def __init__(self, volunteer: int, incarnation: int, serial: int, state: VolunteerState, room: Room) -> None:
        self.volunteer = volunteer
        self.incarnation = incarnation
        self.serial = serial
        """The members of a team are numbered as they join."""
        self.cores = room.cores
        self.number = 0
        self.heard_s = 0.0
        """The number and the time of its latest heartbeat."""
        self.state = state
        self.class_ = ""
        self.reported_room = room
        self.reported: tuple[RunningCopy, ...] = ()
        """These four are as its latest heartbeat shows them."""
        self.offered: dict[CopyId, Copy] = {}
        """The copies of the `Run`s that it has not answered yet."""
        self.room = room
        self.free_cores = 0
        self.running: tuple[RunningCopy, ...] = ()
        """These three include the offered copies."""
        self.idle_in = ""
        """The class among whose idle members it counts, if any."""
        self.can_test = False
        self.next_test_s = 0.0

    def differs_from(self, beat: Beat) -> bool:
        if beat.state != self.state:
            return True
        return self.cores > 1 and isinstance(beat, MultiCoreBeat) and beat.copies != self.reported

    def read(self, beat: Beat) -> None:
        state = self.state = beat.state
        self.class_ = state.classification.class_
        if isinstance(beat, MultiCoreBeat):
            self.reported, self.reported_room = beat.copies, beat.room
        else:
            self.reported = () if state.running is None else (state.running,)
            if self.reported_room.used_cores != len(self.reported):
                self.reported_room = Room(1, self.reported_room.memory_bytes, len(self.reported))

    def update(self) -> None:
        """Adds the offered copies to what it has reported."""
        self.room, self.running = self.reported_room, self.reported
        if self.offered:
            started = {running.copy_id for running in self.reported}
            offered = [copy for copy in self.offered.values() if copy.id not in started]
            self.room = self.room.adding([copy.task for copy in offered])
            self.running += tuple(
                [RunningCopy(c.id, c.task.id, (*c.holders, self.volunteer), False, started=False) for c in offered]
            )
        self.free_cores = self.cores - self.room.used_cores
        self.can_test = not (self.running or self.state.testing or self.state.paused) and self.class_ in "BD"

    def holds(self, task_id: int) -> bool:
        """Whether it has a copy or a result of the task. It gets no other, since both would fail together."""
        return any(running.task_id == task_id for running in self.running) or self.has_result(task_id)

    def has_result(self, task_id: int) -> bool:
        return any(vote.task_id == task_id for vote in self.state.results)


class Members:
    def __init__(self, team: int) -> None:
        self.present: dict[int, Member] = {}
        self.cores = 0
        """Those of all members that are present."""
        self.idle: dict[int, Member] = {}
        """The members that have an idle core, in the order in which they became idle."""
        self.reserved: dict[int, Copy] = {}
        """By idle member, the queued copy for which it makes room. It takes no other."""
        self.list_rooms = False
        """Whether tasks differ in their threads or memory, so that a count of idle cores does not tell what fits."""
        self._team = team
        self._joined = 0
        self._sequence = SequenceNumbers()
        """For the volunteers that join or leave. A member has its own latest number, which is quicker to reach."""
        self._borrowers: dict[int, Member] = {}
        """By serial, the members that have a copy of another team."""
        self._idle_by_class: dict[str, dict[int, Member]] = {class_: {} for class_ in "ABCD"}
        self._idle_cores = dict.fromkeys("ABCD", 0)
        self._numbers: tuple[int, ...] | None = ()

    def meet(self, task: Task) -> None:
        self.list_rooms = self.list_rooms or isinstance(task.work, Work)

    def numbers(self) -> tuple[int, ...]:
        """The numbers of the volunteers that are present. They are cached, as each renewal lists them."""
        if self._numbers is None:
            self._numbers = tuple(self.present)
        return self._numbers

    def accept(self, volunteer: int, incarnation: int, number: int) -> bool:
        """For a message with which a volunteer joins or leaves. Returns False if it is stale or repeated."""
        if (member := self.present.get(volunteer)) is not None:
            self._sequence.accept(volunteer, member.incarnation, member.number)
        return self._sequence.accept(volunteer, incarnation, number)

    def silent(self, now: float, dead_s: float) -> list[int]:
        return [member.volunteer for member in self.present.values() if now - member.heard_s >= dead_s]

    def add(self, volunteer: int, incarnation: int, state: VolunteerState, room: Room) -> Member:
        self._joined += 1
        member = self.present[volunteer] = Member(volunteer, incarnation, self._joined, state, room)
        self.cores += member.cores
        self._numbers = None
        return member

    def remove(self, volunteer: int) -> None:
        if (member := self.present.pop(volunteer, None)) is not None:
            self._sequence.accept(volunteer, member.incarnation, member.number)
            self.cores -= member.cores
            self._numbers = None
            self.reserved.pop(volunteer, None)
            self.idle.pop(volunteer, None)
            self._borrowers.pop(member.serial, None)
            self._remove_from_class(member)

    def update(self, member: Member) -> None:
        """Call it after a member has read a heartbeat, and after a change to its `offered`."""
        volunteer = member.volunteer
        self._remove_from_class(member)
        member.update()
        if member.free_cores > 0 and not member.state.paused:
            member.idle_in = member.class_
            self._idle_cores[member.class_] += member.free_cores
            self.idle[volunteer] = self._idle_by_class[member.class_][volunteer] = member
        else:
            self.idle.pop(volunteer, None)
            self.reserved.pop(volunteer, None)
        if any(running.copy_id[0] != self._team for running in member.running):
            self._borrowers[member.serial] = member
        elif member.serial in self._borrowers:
            del self._borrowers[member.serial]

    def borrowed_from(self, team: int) -> tuple[RunningCopy, ...]:
        """The copies of another team that the members run, or have been offered."""
        members = [self._borrowers[serial] for serial in sorted(self._borrowers)]
        return tuple([running for member in members for running in member.running if running.copy_id[0] == team])

    def idle_cores(self, classes: str) -> IdleCores:
        """The idle cores of these classes, other than those of reserved members."""
        if not self.list_rooms:
            return IdleCores(sum(self._idle_cores[class_] for class_ in classes))
        idle = [member for class_ in classes for member in self._idle_by_class[class_].values()]
        rooms = [member.room for member in idle if member.volunteer not in self.reserved]
        return IdleCores(sum([room.free_cores for room in rooms]), roomiest(rooms))

    def ranked_idle(self, classes: str) -> Iterator[Member]:
        """The idle members of each class in turn, by availability and then service time."""
        for class_ in classes:
            yield from sorted(self._idle_by_class[class_].values(), key=_rank)

    def _remove_from_class(self, member: Member) -> None:
        if member.idle_in:
            del self._idle_by_class[member.idle_in][member.volunteer]
            self._idle_cores[member.idle_in] -= member.free_cores
            member.idle_in = ""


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
