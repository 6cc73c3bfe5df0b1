"""Runs mother tasks inside an agent: a worker, or the client under `mother = "outside"`."""

from gridloom.coordinator.messages.applications import Dismissed, StartMother, ToMother
from gridloom.coordinator.messages.common import WrongView
from gridloom.coordinator.mother.mother import Mother
from gridloom.coordinator.setup import JoinAgent
from gridloom.protocol.agent import handles
from gridloom.protocol.retries import DecisionCache


class MotherHost(JoinAgent):
    def __init__(self) -> None:
        super().__init__()
        self._mothers: dict[tuple[int, int], Mother] = {}
        """By application and incarnation."""
        self._mothers_seen: DecisionCache[tuple[int, int], bool] | None = None

    def on_resume(self) -> None:
        for mother in self._mothers.values():
            mother.detector.reset_all(self.now)

    @handles(StartMother)
    def on_start_mother(self, start: StartMother, sender: str) -> None:
        key = start.terms.application, start.mother
        self._mothers_seen = self._mothers_seen or DecisionCache()
        if key not in self._mothers_seen:
            self._mothers_seen.put(key, True)
            self._mothers[key] = Mother(self, start)

    @handles(ToMother)
    def on_mother_message(self, message: ToMother, sender: str) -> None:
        if mother := self._mothers.get((message.application, message.mother)):
            mother.receive(message)

    @handles(Dismissed)
    def on_dismissed(self, message: Dismissed, sender: str) -> None:
        if mother := self._mothers.pop((message.application, message.mother), None):
            mother.stop()

    @handles(WrongView)
    def on_wrong_view(self, message: WrongView, sender: str) -> None:
        for mother in self._mothers.values():
            if mother.home == message.group:
                mother.poll()  # The answer brings the current view.
