"""An application's mother task, who asks for its tasks until each is settled or given up."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from gridloom.coordinator.agent import JoinAgent
from gridloom.coordinator.messages.applications import (
    Busy,
    Close,
    Dismissed,
    FromGroup,
    Missing,
    Poll,
    Progress,
    Reply,
    Request,
    StartMother,
    Status,
    ToMother,
)
from gridloom.coordinator.messages.common import NOBODY, View, WrongView
from gridloom.coordinator.messages.slot_ranges import SlotRanges, pack, unpack
from gridloom.protocol.agent import handles
from gridloom.protocol.liveness import EpochFence, FailureDetector
from gridloom.protocol.retries import DecisionCache, Outbox

CONFIRM_PROBES = 0.8
"""A slot is lost once two reports this many probe periods apart miss it. One may only have crossed its payment."""


class MotherHost(JoinAgent):
    """An agent on which mothers can live."""

    def __init__(self) -> None:
        super().__init__()
        self._mothers: dict[tuple[int, int], Mother] = {}
        self._hosted: DecisionCache[tuple[int, int], bool] | None = None

    @handles(StartMother)
    def start_mother(self, start: StartMother, sender: str) -> None:
        key = start.terms.application, start.mother
        self._hosted = self._hosted or DecisionCache()
        if key not in self._hosted:
            self._hosted.keep(key, True)
            self._mothers[key] = Mother(self, start)

    @handles(ToMother)
    def tell_mother(self, message: ToMother, sender: str) -> None:
        key = message.application, message.mother
        if key in self._mothers and isinstance(message, Dismissed):
            self._mothers.pop(key).stop()
        elif key in self._mothers:
            self._mothers[key].receive(message)

    @handles(WrongView)
    def wrong_view(self, message: WrongView, sender: str) -> None:
        for mother in self._mothers.values():
            mother.refresh(message.group)

    def on_resume(self) -> None:
        for mother in self._mothers.values():
            mother.pardon()


class Mother:
    """Each unsettled slot is wanted, in a request, placed with a group, or given up."""

    def __init__(self, host: JoinAgent, start: StartMother) -> None:
        self._host = host
        self._settings = settings = host.settings
        self._terms = start.terms
        self._name = start.terms.application, start.mother
        self._home = start.home.group
        self._view = View(0, (start.home,))
        self._coordinators = {start.home.group: start.home}
        self._fence = EpochFence()
        self._generations = dict(unpack(start.slots))
        """Of the unsettled slots."""
        self._settled = start.settled
        self._wanted = list(self._generations)
        self._requests: dict[int, list[int]] = {}
        self._placed: dict[int, int] = {}
        self._given_up: set[int] = set()
        self._missed_s: dict[int, float] = {}
        self._groups: set[int] | None = None if start.mother else set()
        """All that may hold her tasks, while she can be sure of that."""
        self._asked = 0
        self._replied = False
        self._all_placed = False
        self._closing: Close | None = None
        self._outbox: Outbox[int] = Outbox(host, settings.resend)
        self._silence: FailureDetector[int] = FailureDetector(settings.dead)
        self._timers = [
            host.every(settings.beat, self._tick, settings.beat),
            host.every(settings.probe, self._probe, settings.probe),
        ]
        self._tick()

    def stop(self) -> None:
        self._outbox.clear()
        for timer in self._timers:
            timer.cancel()

    def pardon(self) -> None:
        self._silence.pardon(self._host.now)

    def refresh(self, group: int) -> None:
        if group == self._home:
            self._report()

    def receive(self, message: ToMother) -> None:
        if self._closing or (isinstance(message, FromGroup) and not self._fence.admits(message.origin, message.epoch)):
            return
        if isinstance(message, Progress):
            self._progress(message)
        elif isinstance(message, Busy) and message.request in self._requests:
            self._silence.heard(message.request, self._host.now)
        elif isinstance(message, Reply) and message.request in self._requests:
            self._reply(message)
        elif isinstance(message, Missing):
            self._missing(message.origin, unpack(message.slots))

    def _tick(self) -> None:
        if not self._closing:
            for request in self._silence.dead(self._host.now):
                self._groups = None
                self._want_again(self._withdraw(request))
            self._request()
        self._report()

    def _report(self) -> None:
        poll = Poll(*self._name, self._view.number, self._settled, self._replied)
        self._host.send(self._host.gateway, self._closing or poll)

    def _request(self) -> None:
        self._wanted = [slot for slot in self._wanted if slot in self._generations]
        coordinator = self._coordinators[self._home]
        if self._wanted and coordinator.worker != NOBODY:
            self._asked += 1
            self._wanted.sort()
            slots, pending = self._spans(self._wanted), tuple(self._requests)
            self._requests[self._asked], self._wanted = self._wanted, []
            self._silence.heard(self._asked, self._host.now)
            request = Request(self._home, (*self._name, self._asked), self._terms, slots, pending)
            self._outbox.put(self._asked, self._host.workers[coordinator.worker], request)

    def _spans(self, slots: Iterable[int]) -> SlotRanges:
        return pack((slot, self._generations[slot]) for slot in slots)

    def _withdraw(self, request: int) -> list[int]:
        """Returns its slots that are still unsettled."""
        self._outbox.withdraw(request)
        self._silence.forget(request)
        return [slot for slot in self._requests.pop(request) if slot in self._generations]

    def _want_again(self, slots: Iterable[int]) -> None:
        for slot in slots:
            self._generations[slot] += 1
            self._wanted.append(slot)

    def _reply(self, reply: Reply) -> None:
        asked = self._withdraw(reply.request)
        self._placed.update((slot, group) for slot, group in unpack(reply.placed) if slot in self._generations)
        if self._groups is not None:
            self._groups.update(reply.silent, (group for _, _, group in reply.placed))
        left = [slot for slot in asked if slot not in self._placed]
        if self._settings.on_partial == "retry":
            self._wanted += left
        else:
            self._given_up.update(left)
        if len(self._placed) == len(self._generations) and not self._all_placed:
            self._all_placed = True
            self._host.record_event("placed", self._home, self._terms.application)
        if not self._replied:
            self._replied = True
            self._report()
        self._close_if(bool(left) and self._settings.on_partial == "abort")

    def _progress(self, progress: Progress) -> None:
        if progress.view is not None and progress.view.number > self._view.number:
            self._view = view = progress.view
            self._coordinators = {coordinator.group: coordinator for coordinator in view.coordinators}
            if self._home not in self._coordinators:
                self._home = view.coordinators[self._terms.application % len(view.coordinators)].group
            self._fence.admits(self._home, self._coordinators[self._home].epoch)
        self._settled = max(self._settled, progress.first + len(progress.slots))
        for slot in progress.slots:
            self._generations.pop(slot, None)
            self._placed.pop(slot, None)
            self._missed_s.pop(slot, None)
            self._given_up.discard(slot)
        self._close_if(False)

    def _close_if(self, aborted: bool) -> None:
        """She also closes when nothing is left to wait for."""
        if aborted or len(self._given_up) == len(self._generations):
            groups = None if self._groups is None or self._requests else tuple(sorted(self._groups))
            abandoned = self._generations if aborted else self._given_up
            self._closing = Close(*self._name, self._home, self._spans(sorted(abandoned)), groups)
            self._outbox.clear()
            self._report()

    def _probe(self) -> None:
        held: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
        for slot, group in self._placed.items() if not self._closing and self._view.number else ():
            held[group].append((slot, self._generations[slot]))
        for group, slots in held.items():
            coordinator = self._coordinators.get(group)
            if coordinator is None or coordinator.worker == NOBODY:
                self._missing(group, slots)
            else:
                self._host.send(self._host.workers[coordinator.worker], Status(group, *self._name, pack(slots)))

    def _missing(self, group: int, slots: Iterable[tuple[int, int]]) -> None:
        now = self._host.now
        missed = {s for s, generation in slots if self._placed.get(s) == group and self._generations[s] == generation}
        for slot in [slot for slot in self._missed_s if self._placed[slot] == group and slot not in missed]:
            del self._missed_s[slot]
        for slot in sorted(missed):
            if now - self._missed_s.setdefault(slot, now) > CONFIRM_PROBES * self._settings.probe:
                del self._placed[slot], self._missed_s[slot]
                self._groups = None  # Its worker may have moved to another group, and still be running it.
                self._want_again([slot])
        if missed:
            self._request()
