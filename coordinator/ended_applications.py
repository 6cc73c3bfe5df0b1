# Compiled with mypyc.
"""A set of ended applications that takes little memory, because they end roughly in the order of their numbers."""


class EndedApplications:
    """A low watermark, `below`, and the numbers above it that have ended too."""

    def __init__(self, below: int = 0) -> None:
        self.below = below
        """Every application with a lower number has ended."""
        self.above: set[int] = set()

    def __contains__(self, application: int) -> bool:
        return application < self.below or application in self.above

    def add(self, application: int) -> None:
        if application >= self.below:
            self.above.add(application)

    def advance(self) -> range:
        """Moves `below` past the consecutive numbers that have ended, and returns those numbers."""
        first = self.below
        while self.below in self.above:
            self.above.remove(self.below)
            self.below += 1
        return range(first, self.below)

    def advance_to(self, below: int) -> bool:
        """Takes a watermark from another agent. Returns whether it was higher."""
        if below <= self.below:
            return False
        if self.above:
            self.above.difference_update(range(self.below, below))
        self.below = below
        return True
