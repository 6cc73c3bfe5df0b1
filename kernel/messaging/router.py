# Compiled with mypyc.
"""Takes a message from its sender to its receiver's mailbox, or drops it.

The steps are `send`, `_launch` (the latency), `start_cycle`, `Transfers` (the link model) and `arrive`.
`drop` is called wherever a message is lost: by a fault, on a link that is off, or at a host that is off, or because
its sender went off.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Final

import msgspec
from mypy_extensions import i32, mypyc_attr

from gridloom.kernel.events.clock import LAST, MAX_RANK, Clock
from gridloom.kernel.messaging.counters import TrafficCounter
from gridloom.kernel.messaging.departures import Departures
from gridloom.kernel.messaging.envelope import DUPLICATE, LOST, MAY_RESEND, MAYBE_SEEN, Envelope
from gridloom.kernel.messaging.faults import FaultInjector
from gridloom.kernel.messaging.forwarding import Forwarder
from gridloom.kernel.messaging.link_model import LinkModel
from gridloom.kernel.messaging.mailbox import Mailbox, route_between
from gridloom.kernel.messaging.transfers import CUT, Receiver, Transfers
from gridloom.kernel.messaging.validator import MessageValidator
from gridloom.kernel.recording.digest import Digest
from gridloom.kernel.recording.tracer import Tracer
from gridloom.model.errors import suggest
from gridloom.model.network.routes import Network
from gridloom.protocol.codec import round_trip
from gridloom.protocol.message import Message

_MAX_AGENTS: Final = 2.0**26


class Router(Receiver):
    """Routes the messages of one node.

    Every node shares the links among the flows of all nodes, and so finds the same rates. The receiver's node delivers
    a message when its flow ends there; on the other nodes the flow only takes its share.

    The messages that are due at one instant come after its timers, in delta cycles: first those that were sent earlier,
    then those sent in answer with no latency, and so on. Within a cycle they go by the time of sending, then by the
    sender's number. That order does not depend on which node has which host.
    """

    def __init__(
        self,
        clock: Clock,
        network: Network,
        links: LinkModel,
        tracer: Tracer,
        faults: FaultInjector | None,
        digest: Digest,
        node: int,
    ) -> None:
        self.clock = clock
        self.network = network
        self.node = node
        self.mailboxes: list[Mailbox] = []
        self.validator = MessageValidator()
        self.traffic = TrafficCounter()
        self.forwarder = Forwarder(node)
        self.departures = Departures(clock)
        self.watch: Callable[[str, Mailbox, str, Mailbox], None] | None = None
        """Is told of each "send" and "receive": where, the message's class, and the other end."""
        self.encode = False
        """`--encode`: every message is encoded and decoded, even within a node."""
        self.real_time: Callable[[], float] | None = None
        """With `shaping = false`, the wall clock as model time. No message is then due before it."""
        self.shortest_timeout_s = math.inf
        """The shortest time-out that has expired on a request to another node."""
        self._by_address: dict[str, Mailbox] = {}
        self._delta: i32 = 0
        self._delta_s = 0.0
        """The latest delta cycle, and its instant."""
        self._digest = digest
        self._tracer = tracer
        self.faults = faults
        self.transfers = Transfers(clock, links, self, node)

    def find(self, address: object) -> Mailbox:
        mailbox = self._by_address.get(address) if isinstance(address, str) else None
        if mailbox is None and len(self._by_address) < len(self.mailboxes):
            self._by_address = {mailbox.address: mailbox for mailbox in self.mailboxes}
            return self.find(address)
        if mailbox is None:
            raise ValueError(f"no agent has the address {address!r:.100}. {suggest(str(address), self._by_address)}")
        return mailbox

    def sender_off(self, sender: Mailbox) -> None:
        """Its host goes off now. A message whose bytes have not all left it will not arrive."""
        self.departures.sender_off(sender, self.clock.now)
        if self.forwarder.other_nodes:
            self.forwarder.sender_off(int(sender.number), self.clock.now)

    def send(self, source: Mailbox, target: Mailbox, message: Message, request_id: int, flags: i32) -> None:
        counter = source.group.counter(type(message))
        size = counter.size_of(message)
        self.traffic.add(source.network(), target.network(), counter, 1, size)
        digest = self._digest
        digest.number(self.clock.now)
        digest.number(float(source.number) * _MAX_AGENTS + float(target.number))
        digest.number(counter.type_id)
        digest.number(size)
        if not counter.has_wire_size:
            digest.data(counter.content)
        if self.encode:
            message = round_trip(message)
        envelope = self.wrap(source, target, message, size, request_id, flags)
        if source.traced:
            self._trace("send", source, envelope)
        if self.watch is not None:
            self.watch("send", source, type(message).__name__, target)
        if self.faults is None or source.host_index == target.host_index:
            self._launch(envelope, 0.0)
            return
        delays = self.faults.delays(self.clock.now, source.address, source.host_index, target.host_index)
        if not delays:
            self._lose(envelope, "fault")
        for k, delay in enumerate(delays):
            if k:
                envelope = self.wrap(source, target, message, size, request_id, flags | DUPLICATE | MAYBE_SEEN)
            self._launch(envelope, delay)

    def enter_cycle(self, delta: i32) -> None:
        """A message that is sent from now on, and takes no time, belongs to the cycle after this one."""
        self._delta = delta
        self._delta_s = self.clock.now

    def wrap(
        self, source: Mailbox, target: Mailbox, message: Message, size: float, request_id: int, flags: i32
    ) -> Envelope:
        envelope = _Routed(
            source, target, message, size, request_id, flags, route_between(source, target, self.network)
        )
        envelope.sent = self.clock.now
        envelope.router = self
        return envelope

    def _lose(self, envelope: Envelope, cause: str) -> None:
        """For a message that is lost as it is sent."""
        if envelope.flags & MAY_RESEND and (envelope.takes_time() or self.forwarder.streams):
            envelope.flags |= LOST
            self._launch(envelope, 0.0)
        else:
            self.drop(envelope, cause)

    def _launch(self, envelope: Envelope, delay: float) -> None:
        """Queues the message for the end of its latency, here and on each other node that needs it."""
        now = self.clock.now
        profiles = envelope.route.profiles
        if profiles is not None and not envelope.flags & LOST and profiles.is_off_between(now, now):
            self._lose(envelope, "link off")
            return
        due = now + envelope.latency_at(now) + delay
        envelope.delta = 1
        if due == now and self._delta_s == now:
            following = self._delta + 1
            envelope.delta = self._delta if following in (LAST, MAX_RANK) else following
        if self.forwarder.other_nodes and not self.forwarder.forward(envelope, due):
            return
        if self.real_time is not None:
            due = max(due, self.real_time())
        if envelope.source.may_go_off and envelope.takes_time():
            self.departures.add(envelope)
        self.clock.pending += 1
        if self.clock.shuffles and envelope.delta < LAST:
            envelope.delta = 0
            self.clock.schedule_shuffled(envelope, due, int(envelope.source.number), int(envelope.target.number))
        else:
            self.clock.schedule_ranked(envelope, due, envelope.delta)

    def start_cycle(self, envelope: Envelope) -> None:
        """Starts the delta cycle of a message whose latency has passed, and sorts the messages of that cycle."""
        clock = self.clock
        delta = envelope.delta
        self.enter_cycle(delta)
        tied = clock.take_tied(delta)
        if tied is None:
            self.transfers.start(envelope)
            return
        cycle = [envelope]
        while isinstance(tied, Envelope):
            cycle.append(tied)
            tied = clock.take_tied(delta)
        _sort_cycle(cycle)
        for member in cycle:
            member.delta = 0
            clock.schedule(member, clock.now)

    def uncount(self, envelope: Envelope) -> None:
        """A repeat that is discarded counts as never sent. A duplicate was never counted."""
        if envelope.flags & DUPLICATE:
            return
        source, target = envelope.source, envelope.target
        counter = source.group.counter(type(envelope.message))
        self.traffic.add(source.network(), target.network(), counter, -1, -envelope.size)

    def lost_on_route(self, envelope: Envelope) -> str:
        now, faults, profiles = self.clock.now, self.faults, envelope.route.profiles
        if envelope.cut_s == CUT:
            return "sender off"
        if profiles is not None and profiles.is_off_between(envelope.sent, now):
            return "link off"
        source, target = envelope.source.host_index, envelope.target.host_index
        cut_off = faults is not None and faults.cut_off(envelope.sent, now, source, target)
        return "fault" if cut_off or envelope.flags & LOST else ""

    def discard(self, envelope: Envelope) -> None:
        self._retire(envelope)
        if envelope.target.node == self.node:
            self.uncount(envelope)

    def _retire(self, envelope: Envelope) -> None:
        self.clock.pending -= 1
        if envelope.departing:
            self.departures.remove(envelope)

    def arrive(self, envelope: Envelope) -> None:
        self._retire(envelope)
        source = envelope.source
        target = envelope.target
        if target.node != self.node:
            return
        cause = "host off" if target.reachable_since > envelope.first_byte else self.lost_on_route(envelope)
        if cause:
            self.drop(envelope, cause)
        else:
            if target.traced:
                self._trace("receive", target, envelope)
            if self.watch is not None:
                self.watch("receive", target, type(envelope.message).__name__, source)
            target.deliver(source, envelope.message, envelope.request_id, envelope.flags)

    def drop(self, envelope: Envelope, cause: str) -> None:
        if not envelope.flags & DUPLICATE:
            self.traffic.lost += 1
        if envelope.target.traced or envelope.source.traced:
            self._trace("lost", envelope.target if envelope.target.traced else envelope.source, envelope, cause)

    def _trace(self, event: str, at: Mailbox, envelope: Envelope, cause: str = "") -> None:
        details = {"from": envelope.source.address, "to": envelope.target.address, "bytes": envelope.size}
        if cause:
            details["cause"] = cause
        content = {"type": type(envelope.message).__name__, "fields": msgspec.structs.asdict(envelope.message)}
        self._tracer.write(event, at.host_name(), {**details, **content})


@mypyc_attr(free_list_len=1)
class _Routed(Envelope):
    """An envelope as an event of the clock and a transfer of the link model. Both call back to its router."""

    router: Router

    def fire(self) -> None:
        if self.flow is not None:
            self.router.transfers.cut(self)
        elif self.delta:
            self.router.start_cycle(self)
        else:
            self.router.transfers.start(self)

    def delivered(self) -> None:
        self.router.transfers.end(self)


def _sort_cycle(cycle: list[Envelope]) -> None:
    """By the time of sending, then by sender. The times are often all equal, and a key of both sorts far slower."""
    cycle.sort(key=_sender)
    sent = cycle[0].sent
    for envelope in cycle:
        if envelope.sent != sent:
            cycle.sort(key=_time_sent)
            return


def _sender(envelope: Envelope) -> int:
    return int(envelope.source.number)


def _time_sent(envelope: Envelope) -> float:
    return envelope.sent
