"""Which idle volunteer gets which copy, under group scheduling and under eager scheduling. It sends nothing."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from gridloom.agents.grouping.deputy.members import Crew, Hand
from gridloom.agents.grouping.deputy.task_queue import FRESH, MIGRATED, WAITING, Board
from gridloom.agents.grouping.messages import Copy
from gridloom.agents.grouping.settings import GroupingSettings

Match = tuple[Hand, Copy]


class Dispatch:
    def __init__(self, settings: GroupingSettings, board: Board, crew: Crew) -> None:
        self.everyone_works = settings.eager or settings.checkpoints
        self._settings = settings
        self._board = board
        self._crew = crew

    @property
    def workers(self) -> str:
        """The classes that take any kind of copy, in their order."""
        return "ACBD" if self.everyone_works else "AC"

    def idle(self) -> int:
        return self._crew.count(self.workers)

    def is_full(self) -> bool:
        """A team with too few voters would fetch a new task for each vote, and finish none."""
        return self._settings.voting and len(self._board.tasks) >= 2 * len(self._crew.hands)

    def wanted(self) -> int:
        return 0 if self.is_full() else self.idle()

    def for_helpers(self) -> Iterator[Match]:
        """Class B is asked first for migrated work, since it can do nothing else."""
        if not self._settings.eager and self._board.has(MIGRATED):
            yield from self._match(self._crew.ranked("B"), (MIGRATED,))

    def for_workers(self, dry: bool) -> Iterator[Match]:
        board, settings = self._board, self._settings
        if any(map(board.has, (MIGRATED, WAITING, FRESH))):
            yield from self._match(self._idle(), (MIGRATED, WAITING, FRESH))
        for hand in self._idle() if dry and settings.duplicate_last and board.tasks else ():
            copy = board.duplicate(self._suits(hand), hand.volunteer, settings.max_copies)
            if copy is not None:
                yield hand, copy
            elif not settings.voting:
                break

    def for_partner(self, copy: Copy, barred: tuple[int, ...], dry: bool) -> Hand | None:
        grades = ("B" if copy.holders else "") + (self.workers if dry else "")
        free = (hand for hand in self._crew.ranked(grades) if hand.volunteer not in barred)
        return next((hand for hand in free if not hand.has_result(copy.work.task)), None)

    def _idle(self) -> Iterable[Hand]:
        return self._crew.in_order_of_arrival() if self._settings.eager else self._crew.ranked(self.workers)

    def _match(self, hands: Iterable[Hand], queues: tuple[int, ...]) -> Iterator[Match]:
        board = self._board
        for hand in hands:
            suits = self._suits(hand)
            copy = next(filter(None, (board.take(queue, suits, hand.volunteer) for queue in queues)), None)
            if copy is not None:
                yield hand, copy
            if not any(map(board.has, queues)):
                break

    def _suits(self, hand: Hand) -> Callable[[Copy], bool]:
        return lambda copy: hand.volunteer not in self._board.barred(copy) and not hand.has_result(copy.work.task)
