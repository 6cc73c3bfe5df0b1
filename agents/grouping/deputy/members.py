"""A deputy's volunteers: who is there, who is idle, and what each runs. It sends nothing."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from gridloom.agents.grouping.messages import Copy, Running, State


@dataclass(slots=True)
class Hand:
    volunteer: int
    incarnation: int
    state: State
    asked: Copy | None = None
    """Booked, until its answer comes."""
    test_s: float = 0.0
    """When it may get its next test."""

    @property
    def running(self) -> Running | None:
        asked = self.asked
        if asked is None:
            return self.state.running
        return Running(asked.id, asked.work.task, (*asked.holders, self.volunteer), paused=False, begun=False)

    def has_result(self, task: int) -> bool:
        return any(vote.task == task for vote in self.state.results)


class Crew:
    def __init__(self) -> None:
        self.hands: dict[int, Hand] = {}
        self._idle: dict[str, dict[int, Hand]] = {grade: {} for grade in "ABCD"}
        self._waiting: dict[int, Hand] = {}
        """All who are idle, longest first."""
        self._members: tuple[int, ...] | None = ()

    @property
    def members(self) -> tuple[int, ...]:
        if self._members is None:
            self._members = tuple(self.hands)
        return self._members

    def enter(self, volunteer: int, incarnation: int, state: State) -> Hand:
        hand = self.hands[volunteer] = Hand(volunteer, incarnation, state)
        self._members = None
        return hand

    def remove(self, volunteer: int) -> None:
        if self.hands.pop(volunteer, None) is not None:
            self._members = None
            self._waiting.pop(volunteer, None)
            for idle in self._idle.values():
                idle.pop(volunteer, None)

    def update(self, hand: Hand) -> None:
        """Call it when a hand's state or booking has changed."""
        for idle in self._idle.values():
            idle.pop(hand.volunteer, None)
        if hand.asked is None and hand.state.running is None and not hand.state.paused:
            self._waiting[hand.volunteer] = self._idle[hand.state.standing.grade][hand.volunteer] = hand
        else:
            self._waiting.pop(hand.volunteer, None)

    def count(self, grades: str) -> int:
        return sum([len(self._idle[grade]) for grade in grades])

    def ranked(self, grades: str) -> Iterator[Hand]:
        """The idle of each class in turn, best first."""
        for grade in grades:
            yield from sorted(self._idle[grade].values(), key=_rank)

    def in_order_of_arrival(self) -> list[Hand]:
        return list(self._waiting.values())


def _rank(hand: Hand) -> tuple[float, float, int]:
    return -hand.state.standing.availability, -hand.state.standing.service_s, hand.volunteer
