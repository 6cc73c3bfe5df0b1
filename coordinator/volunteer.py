"""The agent on each volunteer's host. It is always a worker, and the gateway may appoint it coordinator too."""

from __future__ import annotations

from gridloom.coordinator.group.coordinator import Coordinator
from gridloom.coordinator.messages.common import Answer, ToGroup, WrongView
from gridloom.coordinator.messages.membership import Appoint, Assign, Deposed
from gridloom.coordinator.setup import Sample
from gridloom.coordinator.worker.agent import Worker
from gridloom.protocol.agent import handles


class Volunteer(Worker):
    def __init__(self) -> None:
        super().__init__()
        self._role: Coordinator | None = None
        """Set while it coordinates its group."""
        self._last_serial = 0
        self._resigned_from = 0, 0
        """The group and epoch that it last coordinated. A late `Appoint` must not revive that role."""

    def on_resume(self) -> None:
        super().on_resume()
        if self._role is not None:
            self._role.detector.reset_all(self.now)

    def on_end(self) -> None:
        super().on_end()
        if self._role is not None:
            self._role.record_final_prices()

    def snapshot(self) -> tuple[float | None, list[Sample]]:
        return self.load(), [] if self._role is None else self._role.samples()

    @handles(Assign)
    def on_assign(self, message: Assign, sender: str) -> None:
        coordinator = message.coordinator
        outdated = isinstance(message, Appoint) and coordinator.incarnation != self.incarnation
        if not self.started or outdated or message.serial <= self._last_serial:
            return
        self._last_serial = message.serial
        if self._role is not None and self._role.id != coordinator:
            self._resign(self._role)
        resigned = self._resigned_from == (coordinator.group, coordinator.epoch)
        if isinstance(message, Appoint) and self._role is None and not resigned:
            self._role = Coordinator(self, coordinator, message.rebuild)
        self.report_to(coordinator)

    @handles(ToGroup)
    def on_group_message(self, message: ToGroup, sender: str) -> None:
        role = self._role
        if role is None or role.id.group != message.group:
            if not isinstance(message, Answer):
                self.send(sender, WrongView(message.group))
        elif not isinstance(message, Deposed):
            role.receive(message, sender)
        elif message.epoch == role.id.epoch:
            self._resign(role)

    @handles(WrongView)
    def on_wrong_view(self, message: WrongView, sender: str) -> None:
        super().on_wrong_view(message, sender)
        if self._role is not None:
            self._role.requests.skip_buddy(message.group)

    def _resign(self, role: Coordinator) -> None:
        role.stop()
        self._role, self._resigned_from = None, (role.id.group, role.id.epoch)
