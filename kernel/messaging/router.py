"""The way of a message: faults, the latency of its route, its share of the links, and its arrival."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable
from typing import Final

from mypy_extensions import i32

from gridloom.kernel.events.clock import LAST, MAX_RANK, Clock
from gridloom.kernel.messaging.envelope import AGAIN, DUPLICATE, REPEATED, Envelope
from gridloom.kernel.messaging.faults import Weather
from gridloom.kernel.messaging.link_model import Carrier
from gridloom.kernel.messaging.mailbox import Account, Mailbox, Tally
from gridloom.kernel.messaging.validator import Censor
from gridloom.kernel.recording.digest import Digest
from gridloom.kernel.recording.tracer import Tracer
from gridloom.model.errors import suggest
from gridloom.model.network.routes import Network, Route
from gridloom.protocol.codec import pack, round_trip, unpack
from gridloom.protocol.message import Message
from gridloom.protocol.output import Failure

Parcel = tuple[float, int, int, int, float, int, int, float, str, bytes]
"""A message between nodes: when its latency is spent and in which delta cycle, its two ends, its size, exchange and
flags, when it was sent, and its type and fields. The last two are empty for a node that only shares links with it."""

_NO_FIELDS: Final = Message()
_MAX_AGENTS: Final = 2.0**26


class Post:
    """Carries the messages of one node.

    Every node shares the links among the flows of all nodes, and so finds the same rates. The receiver's node delivers
    a message when its flow ends there; on the others it only takes its share.

    The messages that are due at one instant come after its timers, in delta cycles: first those that were sent earlier,
    then those sent in answer with no latency, and so on. Within a cycle they go by the time of sending, then by the
    sender's number. That order does not depend on which node has which host.
    """

    def __init__(
        self,
        clock: Clock,
        network: Network,
        carrier: Carrier,
        tracer: Tracer,
        weather: Weather | None,
        digest: Digest,
        node: int,
    ) -> None:
        self.clock = clock
        self.network = network
        self.node = node
        self.censor = Censor()
        self.mailboxes: list[Mailbox] = []
        self.encode = False
        self.outgoing: dict[int, list[Parcel]] = {}
        """By node, what must reach `accept` there."""
        self.first_due = math.inf, 0
        """The time and delta cycle of the earliest of that."""
        self.other_nodes: list[int] = []
        self.real_time: Callable[[], float] | None = None
        """The wall clock as model time, if the real network is the network: then no message is due before it."""
        self.unsent_bytes = 0.0
        """What messages to other nodes stand for, beyond their encoded length."""
        self.late_s = 0.0
        self.max_late_s = 0.0
        self.refused = 0
        self.messages = 0
        self.bytes = 0.0
        self.counted: list[Mailbox] = []
        """Those with traffic that has not been told of."""
        self.local: dict[int, tuple[int, float]] = {}
        """By host, the count and bytes of that traffic which did not leave it."""
        self.lost = 0
        """The copies that a `duplicate` fault makes count neither as sent nor as lost."""
        self.shortest_timeout_s = math.inf
        """Of the requests to other nodes that timed out."""
        self._directory: dict[str, Mailbox] = {}
        self._delta: i32 = 0
        self._delta_s = 0.0
        """The latest delta cycle, and its instant."""
        self._carrier = carrier
        self._digest = digest
        self._tracer = tracer
        self._weather = weather
        self._quiet_until: dict[tuple[int, int, int, int], float] = {}
        """For each resent exchange that is using the links, the time before which a repeat is needless."""
        self._quiet_order: deque[tuple[int, int, int, int]] = deque()

    def find(self, address: object) -> Mailbox:
        if not self._directory:
            self._directory = {mailbox.address: mailbox for mailbox in self.mailboxes}
        mailbox = self._directory.get(address) if isinstance(address, str) else None
        if mailbox is None:
            raise ValueError(f"no agent has the address {address!r:.100}. {suggest(str(address), self._directory)}")
        return mailbox

    def send(self, source: Mailbox, target: Mailbox, message: Message, exchange: int, flags: int) -> None:
        tally = source.role.tally(type(message))
        size = tally.size_of(message)
        self._count(source, target, tally, 1, size)
        digest = self._digest
        digest.number(self.clock.now)
        digest.number(float(source.number) * _MAX_AGENTS + float(target.number))
        digest.number(tally.type_id)
        digest.number(size)
        if not tally.states_size:
            digest.data(tally.encoded)
        if self.encode:
            message = round_trip(message)
        envelope = Envelope(self, source, target, message, size, exchange, flags)
        if source.traced:
            self._trace("send", source, envelope)
        if self._weather is None or source.host_index == target.host_index:
            self._launch(envelope, 0.0)
            return
        delays = self._weather.delays(self.clock.now, source.address, source.host_index, target.host_index)
        if not delays:
            self._lose(envelope, "fault")
        for k, delay in enumerate(delays):
            copy = Envelope(self, source, target, message, size, exchange, flags | DUPLICATE | AGAIN) if k else envelope
            self._launch(copy, delay)

    def accept(self, parcels: list[Parcel]) -> float:
        """Takes messages from another node. Returns the model time at which the first of them is due here."""
        clock = self.clock
        boxes = self.mailboxes
        arrived = -math.inf if self.real_time is None else max(clock.now, self.real_time())
        first = math.inf
        for due, delta, source, target, size, exchange, flags, sent, name, body in parcels:
            if not (0 <= source < len(boxes) and 0 <= target < len(boxes) and 0 < delta < MAX_RANK and delta != LAST):
                self.refused += 1
                continue
            due = max(due, arrived)
            message = _NO_FIELDS
            if boxes[target].node == self.node:
                try:
                    message = unpack(name, body)
                except TypeError as error:
                    clock.fail(Failure(str(error), sent, boxes[source].address))
                    break
                if due < clock.now:
                    self.late_s += clock.now - due
                    self.max_late_s = max(self.max_late_s, clock.now - due)
            envelope = Envelope(self, boxes[source], boxes[target], message, size, exchange, flags | AGAIN)
            envelope.sent = sent
            envelope.delta = delta
            clock.pending += 1
            clock.schedule_ranked(envelope, due, delta)
            first = min(first, due)
        return first

    def enter_cycle(self, delta: i32) -> None:
        """What is sent from here on, and takes no time, belongs to the cycle after this one."""
        self._delta = delta
        self._delta_s = self.clock.now

    def release(self, envelope: Envelope) -> None:
        """Starts the delta cycle of a message whose latency is spent."""
        clock = self.clock
        delta = envelope.delta
        self.enter_cycle(delta)
        tied = clock.take_tied(delta)
        if tied is None:
            self.flow(envelope)
            return
        cycle = [envelope]
        while isinstance(tied, Envelope):
            cycle.append(tied)
            tied = clock.take_tied(delta)
        cycle.sort(key=_place_in_cycle)
        for member in cycle:
            member.delta = 0
            clock.schedule(member, clock.now)

    def flow(self, envelope: Envelope) -> None:
        envelope.first_byte = self.clock.now
        if not envelope.takes_time():
            self.arrive(envelope)
            return
        if envelope.flags & (REPEATED | DUPLICATE) == REPEATED:
            # A sender does not write a file again while it is still writing it: a slow transfer is not a lost one.
            key = envelope.identity()
            if self.clock.now < self._quiet_until.get(key, 0.0):
                self.clock.pending -= 1
                if envelope.target.node == self.node:
                    tally = envelope.source.role.tally(type(envelope.message))
                    self._count(envelope.source, envelope.target, tally, -1, -envelope.size)
                return
            self._quiet_until[key] = math.inf
        self._carrier.carry(envelope, envelope.route, envelope.size)

    def carried(self, envelope: Envelope) -> None:
        self.clock.current = None  # One event of the carrier may end several transfers.
        if envelope.flags & (REPEATED | DUPLICATE) == REPEATED:
            self._linger(envelope)
        if envelope.target.node == self.node:
            self.arrive(envelope)
        else:
            self.clock.pending -= 1

    def arrive(self, envelope: Envelope) -> None:
        self.clock.pending -= 1
        source = envelope.source
        target = envelope.target
        weather = self._weather
        profiles = envelope.route.profiles
        if target.reachable_since > envelope.first_byte:
            self._lose(envelope, "host off")
        elif profiles is not None and profiles.is_off_between(envelope.sent, self.clock.now):
            self._lose(envelope, "link off")
        elif weather is not None and weather.cut_off(
            envelope.sent, self.clock.now, source.host_index, target.host_index
        ):
            self._lose(envelope, "fault")
        else:
            if target.traced:
                self._trace("receive", target, envelope)
            target.deliver(envelope)

    def _count(self, source: Mailbox, target: Mailbox, tally: Tally, count: int, size: float) -> None:
        self.messages += count
        self.bytes += size
        tally.count += count
        tally.bytes += size
        sender = self._opened(source)
        sender.sent += count
        sender.sent_bytes += size
        receiver = self._opened(target)
        receiver.received += count
        receiver.received_bytes += size
        if source.host_index == target.host_index:
            earlier = self.local.get(source.host_index, (0, 0.0))
            self.local[source.host_index] = earlier[0] + count, earlier[1] + size

    def _opened(self, mailbox: Mailbox) -> Account:
        account = mailbox.account()
        if not account.counted:
            account.counted = True
            self.counted.append(mailbox)
        return account

    def _linger(self, envelope: Envelope) -> None:
        """A repeat that set out before this copy arrived can take up to a round trip to reach the links."""
        now = self.clock.now
        order = self._quiet_order
        while order and self._quiet_until.get(order[0], 0.0) <= now:
            self._quiet_until.pop(order.popleft(), None)
        key = envelope.identity()
        self._quiet_until[key] = now + 2 * _latency(envelope.route, now)
        order.append(key)

    def _launch(self, envelope: Envelope, delay: float) -> None:
        now = self.clock.now
        profiles = envelope.route.profiles
        if profiles is not None and profiles.is_off_between(now, now):
            self._lose(envelope, "link off")
            return
        due = now + _latency(envelope.route, now) + delay
        envelope.delta = 1
        if due == now and self._delta_s == now:
            following = self._delta + 1
            envelope.delta = self._delta if following in (LAST, MAX_RANK) else following
        if self.other_nodes and not self._tell_other_nodes(envelope, due):
            return
        if self.real_time is not None:
            due = max(due, self.real_time())
        self.clock.pending += 1
        self.clock.schedule_ranked(envelope, due, envelope.delta)

    def _tell_other_nodes(self, envelope: Envelope, due: float) -> bool:
        """Returns whether it concerns this node too."""
        home = int(envelope.target.node)
        shared = envelope.shares_links()
        if home != self.node:
            name, body = pack(envelope.message)
            self.unsent_bytes += max(0.0, envelope.size - float(len(body)))
            self._forward(envelope, due, home, name, body)
        if shared:
            for node in self.other_nodes:
                if node != home:
                    self._forward(envelope, due, node, "", b"")
        return shared or home == self.node

    def _forward(self, envelope: Envelope, due: float, node: int, name: str, body: bytes) -> None:
        parcels = self.outgoing.get(node)
        if parcels is None:
            parcels = self.outgoing[node] = []
        delta = int(envelope.delta)
        source = int(envelope.source.number)
        target = int(envelope.target.number)
        exchange = envelope.exchange
        parcels.append((due, delta, source, target, envelope.size, exchange, envelope.flags, envelope.sent, name, body))
        first_s, first_delta = self.first_due
        if due < first_s or (due == first_s and delta < first_delta):
            self.first_due = due, delta

    def _lose(self, envelope: Envelope, cause: str) -> None:
        if not envelope.flags & DUPLICATE:
            self.lost += 1
        if envelope.target.traced or envelope.source.traced:
            self._trace("lost", envelope.target if envelope.target.traced else envelope.source, envelope, cause)

    def _trace(self, event: str, at: Mailbox, envelope: Envelope, cause: str = "") -> None:
        details = {"from": envelope.source.address, "to": envelope.target.address, "bytes": envelope.size}
        if cause:
            details["cause"] = cause
        self._tracer.message(event, at.host_name(), envelope.message, details)


def _place_in_cycle(envelope: Envelope) -> tuple[float, int]:
    return envelope.sent, int(envelope.source.number)


def _latency(route: Route, now: float) -> float:
    if route.profiles is None:
        return route.latency
    return route.profiles.latency_at(now)
