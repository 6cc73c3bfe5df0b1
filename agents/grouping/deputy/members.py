"""A deputy's view of its volunteers: which are present, which are idle, and what each runs."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from gridloom.agents.grouping.messages import Copy, RunningCopy, VolunteerState


@dataclass(slots=True)
class Member:
    volunteer: int
    incarnation: int
    state: VolunteerState
    offered: Copy | None = None
    """The copy of a `Run` that it has not answered yet."""
    next_test_s: float = 0.0

    @property
    def running(self) -> RunningCopy | None:
        if (copy := self.offered) is None:
            return self.state.running
        return RunningCopy(copy.id, copy.task.id, (*copy.holders, self.volunteer), paused=False, started=False)

    def has_result(self, task_id: int) -> bool:
        return any(vote.task_id == task_id for vote in self.state.results)


class Members:
    def __init__(self) -> None:
        self.present: dict[int, Member] = {}
        self.idle: dict[int, Member] = {}
        """The idle members, in the order in which they became idle."""
        self._idle_by_class: dict[str, dict[int, Member]] = {class_: {} for class_ in "ABCD"}
        self._numbers: tuple[int, ...] | None = ()

    def numbers(self) -> tuple[int, ...]:
        """The numbers of the volunteers that are present. They are cached, as each renewal lists them."""
        if self._numbers is None:
            self._numbers = tuple(self.present)
        return self._numbers

    def add(self, volunteer: int, incarnation: int, state: VolunteerState) -> Member:
        member = self.present[volunteer] = Member(volunteer, incarnation, state)
        self._numbers = None
        return member

    def remove(self, volunteer: int) -> None:
        if self.present.pop(volunteer, None) is not None:
            self._numbers = None
            for idle in (self.idle, *self._idle_by_class.values()):
                idle.pop(volunteer, None)

    def update(self, member: Member) -> None:
        """Call it after a change to a member's `state` or `offered`."""
        state, volunteer = member.state, member.volunteer
        for idle in self._idle_by_class.values():
            idle.pop(volunteer, None)
        if member.offered is None and state.running is None and not state.paused:
            self.idle[volunteer] = self._idle_by_class[state.classification.class_][volunteer] = member
        else:
            self.idle.pop(volunteer, None)

    def count_idle(self, classes: str) -> int:
        return sum([len(self._idle_by_class[class_]) for class_ in classes])

    def ranked_idle(self, classes: str) -> Iterator[Member]:
        """The idle members of each class in turn, by availability and then service time."""
        for class_ in classes:
            yield from sorted(self._idle_by_class[class_].values(), key=_rank)


def _rank(member: Member) -> tuple[float, float, int]:
    return -member.state.classification.availability, -member.state.classification.service_s, member.volunteer
