# Compiled with mypyc.
"""Takes the messages whose latency has passed across the links: a flow's one after another, and no repeat twice."""

from __future__ import annotations

import math
from collections import deque
from typing import Final

from mypy_extensions import i64

from gridloom.kernel.events.clock import Clock
from gridloom.kernel.messaging.envelope import LOST, MAY_RESEND, ORDERED, STREAMED, Envelope
from gridloom.kernel.messaging.link_model import LinkModel
from gridloom.kernel.messaging.resends import ResendFilter, repeat_key

CUT: Final = -1.0
"""The `cut_s` of a message whose transfer has not ended in time."""


class Receiver:
    """Takes each message from `Transfers`, by one call of `arrive` or `discard`."""

    def arrive(self, envelope: Envelope) -> None:
        """Delivers it or counts it as lost, if it is for this node."""
        raise NotImplementedError

    def discard(self, envelope: Envelope) -> None:
        """For a repeat of a message that is still crossing."""
        raise NotImplementedError

    def lost_on_route(self, envelope: Envelope) -> str:
        """Why the message is lost, or "". Every node gives the same answer."""
        raise NotImplementedError


class Transfers:
    def __init__(self, clock: Clock, links: LinkModel, receiver: Receiver, node: int) -> None:
        self.ended: i64 = 0
        """How many have left the links."""
        self.flows: dict[object, deque[Envelope]] = {}
        """By sender, receiver and id, the `ORDERED` messages that wait behind one that is crossing the links."""
        self._clock = clock
        self._links = links
        self._receiver = receiver
        self._node = node
        self._resends = ResendFilter()

    def start(self, envelope: Envelope) -> None:
        flags, now, takes_time = envelope.flags, self._clock.now, envelope.takes_time()
        if not flags & STREAMED:
            envelope.first_byte = now
        if flags & ORDERED and envelope.route.bandwidth < math.inf:
            flow = _flow_of(envelope)
            waiting = self.flows.get(flow)
            if waiting is not None:
                waiting.append(envelope)
                return
            if takes_time:
                self.flows[flow] = deque()
        if not takes_time or (flags & LOST and self._counts_as_lost(envelope)):
            self._receiver.arrive(envelope)
        elif flags & MAY_RESEND and (
            flags & LOST or not self._resends.admit(_key_of(envelope), envelope.sent, flags, now)
        ):
            self._receiver.discard(envelope)
        else:
            self._cross(envelope)

    def cut(self, envelope: Envelope) -> None:
        """The last of the bytes that left its sender in time have arrived."""
        self._links.cancel_transfer(envelope)
        envelope.cut_s = CUT
        self.end(envelope)

    def end(self, envelope: Envelope) -> None:
        clock = self._clock
        clock.cancel(envelope)
        clock.current = None  # One event of the link model may end several transfers.
        self.ended += 1
        if envelope.flags & MAY_RESEND:
            self._resends.arrived(_key_of(envelope), envelope.sent, clock.now, 2 * envelope.latency_at(clock.now))
        self._receiver.arrive(envelope)
        if envelope.flags & ORDERED:
            self._continue_flow(_flow_of(envelope))

    def _counts_as_lost(self, envelope: Envelope) -> bool:
        if envelope.target.node != self._node:
            return False
        return self._resends.count_loss(_key_of(envelope), self._clock.now, envelope.size / envelope.route.bandwidth)

    def _cross(self, envelope: Envelope) -> None:
        self._links.start_transfer(envelope, envelope.route, envelope.size)
        if envelope.cut_s < math.inf:
            self._clock.schedule_last(envelope, envelope.cut_s)

    def _continue_flow(self, flow: object) -> None:
        """Starts the next transfer of a flow. A message that is already lost takes no bandwidth."""
        waiting = self.flows[flow]
        while waiting:
            envelope = waiting.popleft()
            envelope.first_byte = self._clock.now
            if envelope.cut_s <= self._clock.now:
                envelope.cut_s = CUT
            if envelope.takes_time() and not self._receiver.lost_on_route(envelope):
                self._cross(envelope)
                return
            self._clock.current = None
            self._receiver.arrive(envelope)
        del self.flows[flow]


def _key_of(envelope: Envelope) -> object:
    return repeat_key(envelope.source.number, envelope.target.number, envelope.request_id, envelope.flags)


def _flow_of(envelope: Envelope) -> object:
    return int(envelope.source.number), int(envelope.target.number), envelope.request_id
