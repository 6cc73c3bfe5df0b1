"""A message on its way."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Final

from mypy_extensions import i32, mypyc_attr

from gridloom.kernel.messaging.link_model import Transfer
from gridloom.kernel.messaging.mailbox import Mailbox, route_between
from gridloom.model.network.routes import Route
from gridloom.protocol.message import Message

if TYPE_CHECKING:
    from gridloom.kernel.messaging.router import Post

REPLY: Final = 1
REPEATED: Final = 2
"""Part of an exchange that is resent until it is answered."""
DUPLICATE: Final = 4
AGAIN: Final = 8
"""Another copy of it may have been sent before."""


@mypyc_attr(free_list_len=1)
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
        self.route: Route = route_between(source, target, post.network)
        self.sent = post.clock.now
        self.first_byte = 0.0
        self.delta: i32 = 0
        """Its delta cycle, which is its rank in the queue, until it has its place among the messages of that cycle."""

    def fire(self) -> None:
        if self.delta:
            self.post.release(self)
        else:
            self.post.flow(self)

    def delivered(self) -> None:
        self.post.carried(self)

    def takes_time(self) -> bool:
        """On the links, beyond their latency."""
        return self.size > 0 and self.route.bandwidth < math.inf

    def shares_links(self) -> bool:
        """Whether it can slow other messages down."""
        return self.takes_time() and any(link.shared for link in self.route.links)

    def identity(self) -> tuple[int, int, int, int]:
        """What its repeats have in common with it."""
        return self.source.number, self.target.number, self.exchange, self.flags & REPLY
