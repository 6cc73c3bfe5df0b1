"""Requests that wait for a reply, and the handlers that give one."""

from __future__ import annotations

import math
from typing import Any

from mypy_extensions import mypyc_attr

from gridloom.kernel.messaging.envelope import AGAIN, REPEATED, REPLY, Envelope
from gridloom.kernel.messaging.mailbox import Mailbox
from gridloom.kernel.messaging.reply_cache import Replies
from gridloom.kernel.messaging.router import Post
from gridloom.kernel.tasks.activity import Owner
from gridloom.kernel.tasks.awaitables import Wait, needs_a_task
from gridloom.kernel.tasks.timers import next_tick
from gridloom.protocol.message import Message


class Desk:
    """The message traffic of one incarnation."""

    def __init__(self, owner: Owner, mailbox: Mailbox, post: Post, incarnation: int) -> None:
        self.owner = owner
        self.mailbox = mailbox
        self.post = post
        self._latest: Request | None = None
        self._earlier: dict[int, Request] | None = None
        """Most agents have one request open at a time, and need no table."""
        # Ids start afresh above all earlier incarnations', so that a reply to one of those matches nothing.
        self._last_exchange = incarnation << 36
        self._replies: Replies | None = None

    def new_exchange(self) -> int:
        self._last_exchange += 1
        return self._last_exchange

    def expect(self, request: Request) -> None:
        if self._latest is not None:
            if self._earlier is None:
                self._earlier = {}
            self._earlier[self._latest.exchange] = self._latest
        self._latest = request

    def forget(self, request: Request) -> None:
        if request is self._latest:
            self._latest = None
        elif self._earlier is not None:
            self._earlier.pop(request.exchange, None)

    def send(self, target: Mailbox, message: Message, exchange: int, flags: int) -> None:
        if not self.owner.dead:
            self.post.send(self.mailbox, target, message, exchange, flags)

    def receive(self, agent: Any, envelope: Envelope) -> None:
        message = envelope.message
        is_reply = envelope.flags & REPLY != 0
        if is_reply:
            request = self._latest
            if request is None or request.exchange != envelope.exchange:
                request = None if self._earlier is None else self._earlier.get(envelope.exchange)
            if request is not None:
                request.reply = message
                request.finish()
                return
        handler = _handler_among(self.mailbox.role.handlers, type(message))
        if handler is None:
            if is_reply:
                return
            kind = type(message).__name__
            raise TypeError(f"{envelope.source.address} sent a {kind}, but no method has @handles({kind})")
        name, once = handler
        place = -1
        if once and not is_reply:
            replies = self._replies
            if replies is None:
                replies = self._replies = Replies()
            key = self._key(envelope)
            place = replies.find(key, envelope.flags & AGAIN != 0)
            if place >= 0:
                self._answer(envelope, replies.reply_at(place), -1)
                return
            place = replies.add(key)
        result = getattr(agent, name)(message, envelope.source.address)
        if needs_a_task(result):
            self._answer_later(envelope, result, place)
        else:
            self._answer(envelope, result, place)

    def _answer_later(self, envelope: Envelope, awaitable: object, place: int) -> None:
        self.owner.driver.spawn(self.owner, awaitable, lambda result: self._answer(envelope, result, place))

    def _answer(self, envelope: Envelope, result: object, place: int) -> None:
        """The reply is kept at that place among the others, unless it is -1."""
        if result is None:
            return
        reply = self.post.censor.checked(result)
        if envelope.flags & REPLY:
            self.send(envelope.source, reply, 0, REPLY)  # The envelope's id is ours, and means nothing there.
            return
        if place >= 0 and self._replies is not None:
            self._replies.keep(place, self._key(envelope), reply)
        self.send(envelope.source, reply, envelope.exchange, REPLY | envelope.flags & REPEATED)

    def _key(self, envelope: Envelope) -> int:
        return envelope.exchange * len(self.post.mailboxes) + int(envelope.source.number)


@mypyc_attr(free_list_len=1)
class Request(Wait):
    """One timer serves both for the repeats and for the time-out. Either is infinite when it is not wanted."""

    def __init__(self, desk: Desk, target: Mailbox, message: Message, timeout: float, resend: float) -> None:
        super().__init__(desk.owner)
        self._desk = desk
        self.target = target
        self.reply: Message | None = None
        self._message = message
        self._timeout = timeout
        self._resend = resend
        self.exchange = 0
        self.began = 0.0
        self._repeats = 0
        self._timed_out = False
        self.waits_for_ever = timeout == math.inf and resend == math.inf

    def begin(self) -> None:
        self.began = self.owner.clock.now
        self.exchange = self._desk.new_exchange()
        self._desk.expect(self)
        self._send()

    def act(self) -> None:
        if self.owner.clock.now < self.began + self._timeout:
            self._send()
            return
        post = self._desk.post
        if self.target.node != post.node:
            post.shortest_timeout_s = min(post.shortest_timeout_s, self._timeout)
        self._timed_out = True
        self.finish()

    def value(self) -> object:
        return self.reply

    def failure(self) -> BaseException | None:
        if not self._timed_out:
            return super().failure()
        kind = type(self._message).__name__
        return TimeoutError(f"{self.target.address} did not answer {kind} within {self._timeout:g} s")

    def finish(self) -> None:
        self._desk.forget(self)
        super().finish()

    def _send(self) -> None:
        clock = self.owner.clock
        wake = self.began + self._timeout
        flags = 0
        if self._resend < math.inf:
            flags = REPEATED | AGAIN if self._repeats else REPEATED
            self._repeats = next_tick(self.began, self._resend, self._repeats, clock.now)
            wake = min(wake, self.began + self._repeats * self._resend)
        self._desk.send(self.target, self._message, self.exchange, flags)
        if wake < math.inf:
            clock.schedule(self, wake)


def _handler_among(handlers: dict[type, tuple[str, bool]], kind: type) -> tuple[str, bool] | None:
    handler = handlers.get(kind)
    if handler is None and handlers:
        for base in kind.__mro__:
            if base in handlers:
                return handlers[base]
    return handler
