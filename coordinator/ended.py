"""The set of applications that have ended, in little memory: they end roughly in the order of their numbers."""

from __future__ import annotations


class Ended:
    def __init__(self) -> None:
        self.below = 0
        """Every application with a lower number has ended."""
        self.above: set[int] = set()

    def __contains__(self, application: int) -> bool:
        return application < self.below or application in self.above

    def add(self, application: int) -> None:
        if application >= self.below:
            self.above.add(application)

    def close_up(self) -> range:
        """Raises `below` over those that have ended in a row from there, and returns them."""
        first = self.below
        while self.below in self.above:
            self.above.remove(self.below)
            self.below += 1
        return range(first, self.below)

    def raise_to(self, mark: int) -> bool:
        """Whether that is news."""
        if mark <= self.below:
            return False
        if self.above:
            self.above.difference_update(range(self.below, mark))
        self.below = mark
        return True
