# Compiled with mypyc.
"""Turns the messages that pass between live nodes back into envelopes, for a node's router."""

from __future__ import annotations

import math
from typing import Final

from gridloom.kernel.events.clock import LAST, MAX_RANK
from gridloom.kernel.messaging.envelope import ALL_FLAGS, MAYBE_SEEN, SENDER_OFF, STREAMED, Envelope
from gridloom.kernel.messaging.forwarding import RemoteMessage
from gridloom.kernel.messaging.mailbox import Mailbox
from gridloom.kernel.messaging.router import Router
from gridloom.protocol.codec import unpack
from gridloom.protocol.message import Message
from gridloom.protocol.output import Failure

_NO_FIELDS: Final = Message()


class RemoteMessages:
    def __init__(self, router: Router) -> None:
        self._router = router
        self.late_s = 0.0
        self.max_late_s = 0.0
        """The sum and the maximum of the times by which messages from other nodes came late."""
        self.refused = 0
        """The number of messages from other nodes that had an unknown agent or flag, or no valid delta cycle."""

    def accept(self, messages: list[RemoteMessage]) -> float:
        """Takes messages from another node. Returns the model time at which the first of them is due here."""
        router = self._router
        clock, mailboxes = router.clock, router.mailboxes
        arrived = -math.inf if router.real_time is None else max(clock.now, router.real_time())
        first = math.inf
        for due, delta, source, target, size, request_id, flags, sent, name, body in messages:
            if flags == SENDER_OFF and 0 <= source < len(mailboxes):
                router.departures.sender_off(mailboxes[source], sent)
                continue
            known = 0 <= source < len(mailboxes) and 0 <= target < len(mailboxes) and 0 <= flags <= ALL_FLAGS
            if not (known and 0 < delta < MAX_RANK and delta != LAST):
                self.refused += 1
                continue
            first_byte = due
            due = arrived + (due - sent) if flags & STREAMED else max(due, arrived)
            message = _NO_FIELDS
            if mailboxes[target].node == router.node:
                message = self._unpack(name, body, sent, mailboxes[source])
                if due < clock.now:
                    self.late_s += clock.now - due
                    self.max_late_s = max(self.max_late_s, clock.now - due)
            envelope = router.wrap(mailboxes[source], mailboxes[target], message, size, request_id, flags | MAYBE_SEEN)
            envelope.sent = sent
            envelope.first_byte = first_byte
            envelope.delta = delta
            if envelope.takes_time():
                router.departures.add(envelope)
            clock.pending += 1
            clock.schedule_ranked(envelope, due, delta)
            first = min(first, due)
        return first

    def drop(self, message: RemoteMessage, cause: str) -> None:
        """For a message to another node that is lost before its last byte has left this one."""
        self._router.drop(self._envelope_of(message), cause)

    def discard_repeat(self, message: RemoteMessage) -> None:
        """For a message to another node, of which an earlier copy is still crossing the real network."""
        self._router.uncount(self._envelope_of(message))

    def _envelope_of(self, message: RemoteMessage) -> Envelope:
        _, _, source, target, size, request_id, flags, sent, name, body = message
        mailboxes = self._router.mailboxes
        content = self._unpack(name, body, sent, mailboxes[source])
        return self._router.wrap(mailboxes[source], mailboxes[target], content, size, request_id, flags)

    def _unpack(self, name: str, body: bytes, sent: float, source: Mailbox) -> Message:
        try:
            return unpack(name, body)
        except TypeError as error:
            self._router.clock.fail(Failure(str(error), sent, source.address))
            return _NO_FIELDS
