"""The agent on each volunteer's machine: always a worker, at times a coordinator and the host of mothers."""

from __future__ import annotations

from gridloom.coordinator.agent import Sample
from gridloom.coordinator.allocation.prices import cpu_score, initial_price
from gridloom.coordinator.group.coordinator import Coordinator
from gridloom.coordinator.messages.common import Answer, ToGroup, WrongView
from gridloom.coordinator.messages.membership import Appoint, Assign, Deposed
from gridloom.coordinator.messages.tasks import BeatOk, DoneAck, Drop, Start
from gridloom.coordinator.mother.mother import MotherHost
from gridloom.coordinator.worker.benchmark import measure_scores
from gridloom.coordinator.worker.worker import Worker
from gridloom.model.units import REFERENCE_SPEED
from gridloom.protocol.agent import handles


class Volunteer(MotherHost):
    """Its `params` hold its initial `price` and its `cpu` score, or no price if it is to measure them."""

    def __init__(self) -> None:
        super().__init__()
        self._worker: Worker | None = None
        self._coordinator: Coordinator | None = None
        self._serial = 0
        self._deposed = 0, 0
        self._paused = False

    async def run(self) -> None:
        price, cpu = self.params["price"], self.params["cpu"]
        if price is None:
            began_s = self.now
            scores = await measure_scores(self)
            if began_s < self.setup.applications[0].bag.arrival_s < self.now:
                self.record_event("benchmark_late")
            price, cpu = initial_price(scores), cpu_score(scores)
        slowdown = self.speed / (cpu * REFERENCE_SPEED) if self.settings.speed == "price" else 1.0
        self.record_event("started", value=price)
        self._worker = Worker(self, price, slowdown)
        if self._paused:
            self._worker.step_out()
        self._worker.ask()

    def on_pause(self, kind: str) -> None:
        self._paused = True
        if self._worker is not None:
            self._worker.step_out()

    def on_resume(self) -> None:
        super().on_resume()
        self._paused = False
        if self._coordinator is not None:
            self._coordinator.pardon()
        if self._worker is not None:
            self._worker.step_in()

    def on_end(self) -> None:
        if self._worker is not None:
            self._worker.execution.account()
        if self._coordinator is not None:
            self._coordinator.note_end()

    def snapshot(self) -> tuple[float | None, list[Sample]]:
        """Its tasks over its price, if it is working; and its group's figures, if it is coordinating."""
        worker = self._worker
        load = None if worker is None or worker.away else len(worker.execution.running) / worker.price
        return load, [] if self._coordinator is None else self._coordinator.samples()

    @handles(Assign)
    def assign(self, message: Assign, sender: str) -> None:
        coordinator = message.coordinator
        mine = isinstance(message, Appoint)
        if (
            self._worker is None
            or message.serial <= self._serial
            or (mine and coordinator.incarnation != self.incarnation)
        ):
            return
        self._serial = message.serial
        if self._coordinator is not None and self._coordinator.id != coordinator:
            self._resign()
        if (
            isinstance(message, Appoint)
            and self._coordinator is None
            and self._deposed != (coordinator.group, coordinator.epoch)
        ):
            self._coordinator = Coordinator(self, coordinator, message.rebuild)
        self._worker.assign(coordinator)

    @handles(BeatOk)
    def beat_ok(self, message: BeatOk, sender: str) -> None:
        if self._worker is not None:
            self._worker.beat_ok(message)

    @handles(Start)
    def start_task(self, message: Start, sender: str) -> None:
        if self._worker is not None:
            self._worker.start(message, sender)

    @handles(DoneAck)
    def done_ack(self, message: DoneAck, sender: str) -> None:
        if self._worker is not None:
            self._worker.acknowledge(message.grant)

    @handles(Drop)
    def drop(self, message: Drop, sender: str) -> None:
        if self._worker is not None:
            self._worker.drop(message.application)

    @handles(ToGroup)
    def tell_coordinator(self, message: ToGroup, sender: str) -> None:
        coordinator = self._coordinator
        if coordinator is None or coordinator.id.group != message.group:
            if not isinstance(message, Answer):
                self.send(sender, WrongView(message.group))
        elif not isinstance(message, Deposed):
            coordinator.receive(message, sender)
        elif message.epoch == coordinator.id.epoch:
            self._resign()

    @handles(WrongView)
    def wrong_view(self, message: WrongView, sender: str) -> None:
        super().wrong_view(message, sender)
        if self._coordinator is not None:
            self._coordinator.wrong_view(message.group)
        if self._worker is not None and self._worker.coordinator.group == message.group:
            self._worker.ask()

    def _resign(self) -> None:
        assert self._coordinator is not None
        self._deposed = self._coordinator.id.group, self._coordinator.id.epoch
        self._coordinator.stop()
        self._coordinator = None
