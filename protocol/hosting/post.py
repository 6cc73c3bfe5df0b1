"""The way of a message: faults, the latency of its route, its share of the links, and its arrival."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable

from gridloom.model.errors import suggest
from gridloom.model.network import Network, Route
from gridloom.protocol.codec import pack, round_trip, unpack
from gridloom.protocol.hosting.carrier import Carrier
from gridloom.protocol.hosting.censor import Censor
from gridloom.protocol.hosting.clock import Clock
from gridloom.protocol.hosting.envelope import AGAIN, CARRIED, DUPLICATE, REPEATED, Envelope
from gridloom.protocol.hosting.mail import Account, Mailbox, Tally
from gridloom.protocol.hosting.tracer import Tracer
from gridloom.protocol.hosting.weather import Weather
from gridloom.protocol.message import Message
from gridloom.protocol.results import Failure

Parcel = tuple[float, int, int, float, int, int, float, float, str, bytes]
"""A message between nodes: when it is due, its two ends, its size, exchange and flags, when it was sent and when its
first byte came, and its type and fields."""


class Post:
    """Carries the messages of one node.

    A message between two nodes shares links on one of them: the node whose host is in the smaller group, so that
    all the traffic of a server meets in one place.
    """

    def __init__(
        self, clock: Clock, network: Network, carrier: Carrier, tracer: Tracer, weather: Weather | None, node: int
    ) -> None:
        self.clock = clock
        self.network = network
        self.node = node
        self.censor = Censor()
        self.mailboxes: list[Mailbox] = []
        self.encode = False
        self.outgoing: dict[int, list[Parcel]] = {}
        """By node, what must reach `accept` there."""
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
        self.lost = 0
        self.lost_by_lateness = 0
        """Messages from other nodes that found a host off which was still on when they were due."""
        self.shortest_timeout_s = math.inf
        """Of the requests to other nodes that timed out."""
        self._directory: dict[str, Mailbox] = {}
        self._carrier = carrier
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
        for due, source, target, size, exchange, flags, sent, first_byte, name, body in parcels:
            if not (0 <= source < len(boxes) and 0 <= target < len(boxes) and boxes[target].node == self.node):
                self.refused += 1
                continue
            try:
                message = unpack(name, body)
            except TypeError as error:
                clock.fail(Failure(str(error), sent, boxes[source].address))
                break
            due = max(due, arrived)
            envelope = Envelope(self, boxes[source], boxes[target], message, size, exchange, flags | AGAIN)
            if due < clock.now:
                self.late_s += clock.now - due
                self.max_late_s = max(self.max_late_s, clock.now - due)
            if due <= envelope.target.reachable_until and envelope.target.reachable_since == math.inf:
                self.lost_by_lateness += 1
            envelope.sent = sent
            envelope.first_byte = first_byte
            clock.pending += 1
            clock.schedule(envelope, due)
            first = min(first, due)
        return first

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
            envelope.flags |= CARRIED
            self._forward(envelope, self.clock.now)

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
        target = envelope.target
        if target.node == self.node or (envelope.source.crowd < target.crowd and envelope.takes_time()):
            self.clock.pending += 1
            self.clock.schedule(envelope, due if self.real_time is None else max(due, self.real_time()))
        else:
            self._forward(envelope, due)

    def _forward(self, envelope: Envelope, due: float) -> None:
        name, body = pack(envelope.message)
        self.unsent_bytes += max(0.0, envelope.size - float(len(body)))
        parcels = self.outgoing.get(envelope.target.node)
        if parcels is None:
            parcels = self.outgoing[envelope.target.node] = []
        source = envelope.source.number
        target = envelope.target.number
        sent = envelope.sent
        first_byte = envelope.first_byte
        parcels.append(
            (due, source, target, envelope.size, envelope.exchange, envelope.flags, sent, first_byte, name, body)
        )

    def _lose(self, envelope: Envelope, cause: str) -> None:
        self.lost += 1
        if envelope.target.traced or envelope.source.traced:
            self._trace("lost", envelope.target if envelope.target.traced else envelope.source, envelope, cause)

    def _trace(self, event: str, at: Mailbox, envelope: Envelope, cause: str = "") -> None:
        details = {"from": envelope.source.address, "to": envelope.target.address, "bytes": envelope.size}
        if cause:
            details["cause"] = cause
        self._tracer.message(event, at.host_name(), envelope.message, details)


def _latency(route: Route, now: float) -> float:
    if route.profiles is None:
        return route.latency
    return route.profiles.latency_at(now)
