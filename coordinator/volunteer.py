"""The agent on each volunteer's host. It is always a worker, and the gateway may appoint it coordinator too."""

from __future__ import annotations

import math

from gridloom.coordinator.allocation.prices import cpu_score, initial_price, task_cap
from gridloom.coordinator.group.coordinator import Coordinator
from gridloom.coordinator.messages.common import Answer, Machine, ToGroup, WrongView
from gridloom.coordinator.messages.membership import Appoint, Assign, Deposed
from gridloom.coordinator.messages.tasks import BeatOk, DoneAck, Drop, Start
from gridloom.coordinator.mother.host import MotherHost
from gridloom.coordinator.setup import Sample
from gridloom.coordinator.worker.benchmark import measure_scores
from gridloom.coordinator.worker.worker import Worker
from gridloom.model.units import REFERENCE_SPEED
from gridloom.protocol.agent import handles


class Volunteer(MotherHost):
    """Takes its initial `price` and `cpu` score from `params`. If they are None, it runs the benchmarks first."""

    def __init__(self) -> None:
        super().__init__()
        self._worker: Worker | None = None
        """None until it has its price. Until then, any message is for an earlier incarnation."""
        self._paused = False
        self._role: Coordinator | None = None
        """Set while it coordinates its group."""
        self._last_serial = 0
        self._resigned_from = 0, 0
        """The group and epoch that it last coordinated. A late `Appoint` must not revive that role."""

    async def run(self) -> None:
        params = self.params
        price, cpu = params["price"], params["cpu"]
        if price is None:
            began_s = self.now
            scores = await measure_scores(self)
            if any(began_s < first.bag.arrival_s < self.now for first in self.setup.applications[:1]):
                self.record_event("benchmark_late")
            price, cpu = initial_price(scores), cpu_score(scores)
        host = self.context().host_model
        slowdown = host.speed / (cpu * REFERENCE_SPEED) if self.settings.speed == "price" else 1.0
        self.record_event("started", value=price)
        machine = Machine(price, host.cores, host.memory if self.setup.tracks_memory else math.inf)
        cap = task_cap(price, host.cores) if self.settings.host_cap else math.inf
        self._worker = Worker(self, machine, slowdown, cap)
        self._worker.join(self._paused)

    def on_pause(self, kind: str) -> None:
        self._paused = True
        if self._worker is not None:
            self._worker.pause()

    def on_resume(self) -> None:
        super().on_resume()
        self._paused = False
        if self._worker is not None:
            self._worker.resume()
        if self._role is not None:
            self._role.detector.reset_all(self.now)

    def on_end(self) -> None:
        if self._worker is not None:
            self._worker.record_usage()
        if self._role is not None:
            self._role.record_final_prices()

    def snapshot(self) -> tuple[float | None, list[Sample]]:
        return None if self._worker is None else self._worker.load(), [] if self._role is None else self._role.samples()

    @handles(BeatOk)
    def on_beat_ok(self, answer: BeatOk, sender: str) -> None:
        if self._worker is not None:
            self._worker.on_beat_ok(answer)

    @handles(Start)
    def on_start(self, start: Start, sender: str) -> None:
        if self._worker is not None:
            self._worker.on_start(start, sender)

    @handles(DoneAck)
    def on_done_ack(self, message: DoneAck, sender: str) -> None:
        if self._worker is not None:
            self._worker.forget_result(message.grant)

    @handles(Drop)
    def on_drop(self, message: Drop, sender: str) -> None:
        if self._worker is not None:
            self._worker.drop(message.application)

    @handles(Assign)
    def on_assign(self, message: Assign, sender: str) -> None:
        coordinator = message.coordinator
        outdated = isinstance(message, Appoint) and coordinator.incarnation != self.incarnation
        if self._worker is None or outdated or message.serial <= self._last_serial:
            return
        self._last_serial = message.serial
        if self._role is not None and self._role.id != coordinator:
            self._resign(self._role)
        resigned = self._resigned_from == (coordinator.group, coordinator.epoch)
        if isinstance(message, Appoint) and self._role is None and not resigned:
            self._role = Coordinator(self, coordinator, message.rebuild)
        self._worker.report_to(coordinator)

    @handles(ToGroup)
    def on_group_message(self, message: ToGroup, sender: str) -> None:
        received = self._role is not None and self._role.receive(message, sender)
        if not (received or isinstance(message, Answer)):
            self.send(sender, WrongView(message.group))

    @handles(Deposed)
    def on_deposed(self, message: Deposed, sender: str) -> None:
        role = self._role
        if role is not None and (role.id.group, role.id.epoch) == (message.group, message.epoch):
            self._resign(role)

    @handles(WrongView)
    def on_wrong_view(self, message: WrongView, sender: str) -> None:
        super().on_wrong_view(message, sender)
        if self._worker is not None:
            self._worker.on_wrong_view(message.group)
        if self._role is not None:
            self._role.requests.skip_buddy(message.group)

    def _resign(self, role: Coordinator) -> None:
        role.stop()
        self._role, self._resigned_from = None, (role.id.group, role.id.epoch)
