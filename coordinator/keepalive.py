# Compiled with mypyc.
"""Decides in which beats a worker or a mother task sends its heartbeat."""

from gridloom.coordinator.settings.keys import RaapSettings


class Keepalive:
    """A heartbeat is due in every beat until one is answered. With no news it is then due once in `keepalive`."""

    def __init__(self, settings: RaapSettings) -> None:
        self.period_beats = max(1, int(settings.keepalive / settings.beat + 1e-9))
        self._beats_left = 0
        self._answered = False

    def tick(self) -> bool:
        """Counts a beat, and returns whether a heartbeat is due in it."""
        self._beats_left -= 1
        return self._beats_left <= 0 or not self._answered

    def note_sent(self) -> None:
        self._beats_left, self._answered = self.period_beats, False

    def note_answer(self) -> None:
        self._answered = True

    def note_news(self) -> None:
        self._beats_left = 0
