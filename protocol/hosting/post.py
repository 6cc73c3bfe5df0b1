"""The way of a message: faults, the latency of its route, its share of the links, and its arrival."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable
from typing import Any, Final

from gridloom.model.errors import suggest
from gridloom.model.hosts import Host
from gridloom.model.network import Network, Route
from gridloom.protocol.codec import check_immutable, is_hashable, is_loosely_typed, pack, round_trip, unpack
from gridloom.protocol.hosting.carrier import Carrier, Transfer
from gridloom.protocol.hosting.clock import Clock
from gridloom.protocol.hosting.tracer import Tracer
from gridloom.protocol.hosting.weather import Weather
from gridloom.protocol.message import Message
from gridloom.protocol.results import Failure

REPLY: Final = 1
REPEATED: Final = 2
"""Part of an exchange that is resent until it is answered."""
DUPLICATE: Final = 4
CARRIED: Final = 8
"""It has crossed the modelled links."""


class Mailbox:
    """An agent's place in the run, which outlives its crashes. Every node knows all of them."""

    def __init__(self, number: int, address: str, host: Host, host_index: int, node: int, crowd: int) -> None:
        self.number = number
        self.address = address
        self.host = host
        self.host_index = host_index
        self.node = node
        self.crowd = crowd
        """The size of the smallest group of hosts that its host is in."""
        self.traced = False
        self.reachable_since = math.inf
        self.reachable_until = -math.inf
        """When its host last went off."""

    def deliver(self, envelope: Envelope) -> None:
        raise NotImplementedError


class Envelope(Transfer):
    def __init__(
        self, post: Post, source: Mailbox, target: Mailbox, message: Message, size: float, exchange: int, flags: int
    ) -> None:
        super().__init__()
        self.post = post
        self.source = source
        self.target = target
        self.message = message
        self.size = size
        self.exchange = exchange
        """The id that the asker gave. Its repeats and the reply carry it too."""
        self.flags = flags
        self.route: Route = post.network.route(source.host_index, target.host_index)
        self.sent = post.clock.now
        self.first_byte = 0.0

    def fire(self) -> None:
        if self.flags & CARRIED:
            self.post.arrive(self)
        else:
            self.post.flow(self)

    def delivered(self) -> None:
        self.post.carried(self)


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
        self.mailboxes: list[Mailbox] = []
        self.directory: dict[str, Mailbox] = {}
        self.encode = False
        self.wire: Callable[[int, list[Any]], None] | None = None
        """Takes a node and a plain list, which must reach `accept` on that node."""
        self.messages = 0
        self.bytes = 0.0
        self.lost = 0
        self.lost_by_lateness = 0
        """Messages from other nodes that found a host off which was still on when they were due."""
        self.shortest_timeout_s = math.inf
        """Of the requests to other nodes that timed out."""
        self._carrier = carrier
        self._tracer = tracer
        self._weather = weather
        self._loosely_typed: dict[type, bool] = {}
        self._quiet_until: dict[tuple[int, int, int, int], float] = {}
        """For each resent exchange that is using the links, the time before which a repeat is needless."""
        self._quiet_order: deque[tuple[int, int, int, int]] = deque()

    def find(self, address: object) -> Mailbox:
        mailbox = self.directory.get(address) if isinstance(address, str) else None
        if mailbox is None:
            raise ValueError(f"no agent has the address {address!r:.100}. {suggest(str(address), self.directory)}")
        return mailbox

    def checked(self, message: Any) -> Any:
        loose = self._loosely_typed.get(type(message))
        if loose is False and is_hashable(message):
            return message
        if not isinstance(message, Message):
            raise TypeError(f"only a Message can be sent or returned as a reply, not {message!r:.100}")
        check_immutable(message, "")
        if loose is None:
            self._loosely_typed[type(message)] = is_loosely_typed(type(message))
        if loose is not False:
            round_trip(message)
        return message

    def send(self, source: Mailbox, target: Mailbox, message: Message, exchange: int, flags: int) -> None:
        stated: Any = message
        size = float(stated.wire_size())
        if not 0 <= size < math.inf:
            raise ValueError(f"{type(message).__name__}.wire_size() returned {size}, which is not a number of bytes")
        self.messages += 1
        self.bytes += size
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
            copy = Envelope(self, source, target, message, size, exchange, flags | DUPLICATE) if k else envelope
            self._launch(copy, delay)

    def accept(self, parts: list[Any]) -> float:
        """Takes a message from another node. Returns the model time at which it is due here."""
        due, source, target, size, exchange, flags, sent, first_byte, name, body = parts
        try:
            message = unpack(name, body)
        except TypeError as error:
            self.clock.fail(Failure(str(error), sent, self.mailboxes[source].address))
            return self.clock.now
        envelope = Envelope(self, self.mailboxes[source], self.mailboxes[target], message, size, exchange, flags)
        if due <= envelope.target.reachable_until and envelope.target.reachable_since == math.inf:
            self.lost_by_lateness += 1
        envelope.sent = sent
        envelope.first_byte = first_byte
        self.clock.pending += 1
        self.clock.schedule(envelope, due)
        return float(due)

    def flow(self, envelope: Envelope) -> None:
        envelope.first_byte = self.clock.now
        if not _takes_time(envelope):
            self.arrive(envelope)
            return
        if envelope.flags & (REPEATED | DUPLICATE) == REPEATED:
            # A sender does not write a file again while it is still writing it: a slow transfer is not a lost one.
            key = _identity(envelope)
            if self.clock.now < self._quiet_until.get(key, 0.0):
                self.clock.pending -= 1
                self.messages -= 1
                self.bytes -= envelope.size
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
        if target.reachable_since > envelope.first_byte:
            self._lose(envelope, "host off")
        elif weather is not None and weather.cut_off(
            envelope.sent, self.clock.now, source.host_index, target.host_index
        ):
            self._lose(envelope, "fault")
        else:
            if target.traced:
                self._trace("receive", target, envelope)
            target.deliver(envelope)

    def _linger(self, envelope: Envelope) -> None:
        """A repeat that set out before this copy arrived can take up to a round trip to reach the links."""
        now = self.clock.now
        order = self._quiet_order
        while order and self._quiet_until.get(order[0], 0.0) <= now:
            self._quiet_until.pop(order.popleft(), None)
        key = _identity(envelope)
        self._quiet_until[key] = now + 2 * envelope.route.latency
        order.append(key)

    def _launch(self, envelope: Envelope, delay: float) -> None:
        due = self.clock.now + envelope.route.latency + delay
        target = envelope.target
        if target.node == self.node or (envelope.source.crowd < target.crowd and _takes_time(envelope)):
            self.clock.pending += 1
            self.clock.schedule(envelope, due)
        else:
            self._forward(envelope, due)

    def _forward(self, envelope: Envelope, due: float) -> None:
        assert self.wire is not None
        name, body = pack(envelope.message)
        ends = [envelope.source.number, envelope.target.number]
        times = [envelope.sent, envelope.first_byte]
        self.wire(
            envelope.target.node, [due, *ends, envelope.size, envelope.exchange, envelope.flags, *times, name, body]
        )

    def _lose(self, envelope: Envelope, cause: str) -> None:
        self.lost += 1
        if envelope.target.traced or envelope.source.traced:
            self._trace("lost", envelope.target if envelope.target.traced else envelope.source, envelope, cause)

    def _trace(self, event: str, at: Mailbox, envelope: Envelope, cause: str = "") -> None:
        details = {"from": envelope.source.address, "to": envelope.target.address, "bytes": envelope.size}
        if cause:
            details["cause"] = cause
        self._tracer.message(event, at.host.name, envelope.message, details)


def _takes_time(envelope: Envelope) -> bool:
    return envelope.size > 0 and envelope.route.bandwidth < math.inf


def _identity(envelope: Envelope) -> tuple[int, int, int, int]:
    return envelope.source.number, envelope.target.number, envelope.exchange, envelope.flags & REPLY
