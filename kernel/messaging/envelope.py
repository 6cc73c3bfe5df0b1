# Compiled with mypyc.
"""A message in transit."""

from __future__ import annotations

import math
from typing import Final

from mypy_extensions import i32

from gridloom.kernel.messaging.link_model import Transfer
from gridloom.kernel.messaging.mailbox import Mailbox
from gridloom.model.network.routes import Route
from gridloom.protocol.message import Message

REPLY: Final = 1
MAY_RESEND: Final = 2
"""It is a request with `resend`, whether the first copy or a later one, or the reply to such a request."""
DUPLICATE: Final = 4
"""A `duplicate` fault made this copy."""
MAYBE_SEEN: Final = 8
"""Another copy of it may have been sent before."""
PACKET: Final = 16
"""It is for a socket of the receiver's host, not for a handler."""
ORDERED: Final = 32
"""Such messages with the same sender, receiver and id are one flow: they cross the links one after another."""
SENDER_OFF: Final = 64
"""It is no message. It tells another node that the sender's host has gone off."""
STREAMED: Final = 128
"""With `shaping = false`, its bytes have been crossing the real network since it was sent."""
FRAGMENTED: Final = 256
"""Its fields were among those bytes. The receiver's transport puts them back."""
LOST: Final = 512
"""It was lost as it was sent. It goes on only to where repeats are discarded, to be counted unless it is one."""
ALL_FLAGS: Final = 2 * LOST - 1


class Envelope(Transfer):
    def __init__(
        self, source: Mailbox, target: Mailbox, message: Message, size: float, request_id: int, flags: i32, route: Route
    ) -> None:
        super().__init__()
        self.source = source
        self.target = target
        self.message = message
        self.size = size
        self.request_id = request_id
        """Chosen by the sender. A request's repeats and its reply carry the same one."""
        self.flags = flags
        self.route = route
        self.sent = 0.0
        self.first_byte = 0.0
        """When its latency ended, and its transfer began."""
        self.delta: i32 = 0
        """Its delta cycle, which is its rank in the queue. 0 once the messages of that cycle have been sorted."""
        self.departing = False
        """Whether it is in `Departures`."""
        self.cut_s = math.inf
        """If its sender has gone off, the time by which its transfer must end."""

    def takes_time(self) -> bool:
        """Whether it spends time on the links, beyond their latency."""
        return self.size > 0 and self.route.bandwidth < math.inf

    def shares_links(self) -> bool:
        """Whether it can slow other messages down."""
        return self.takes_time() and any(link.shared for link in self.route.links)

    def latency_at(self, time: float) -> float:
        profiles = self.route.profiles
        return self.route.latency if profiles is None else profiles.latency_at(time)
