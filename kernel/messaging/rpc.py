# Compiled with mypyc.
"""Requests that wait for a reply, and the handlers that give one."""

from __future__ import annotations

import math
from typing import Any, Final

from mypy_extensions import i32, mypyc_attr

from gridloom.kernel.events import primitives
from gridloom.kernel.messaging.envelope import MAY_RESEND, MAYBE_SEEN, REPLY
from gridloom.kernel.messaging.mailbox import Mailbox
from gridloom.kernel.messaging.reply_cache import ReplyCache
from gridloom.kernel.messaging.router import Router
from gridloom.kernel.tasks.activity import Incarnation, Waitable, needs_a_task
from gridloom.kernel.tasks.timers import next_tick
from gridloom.protocol.context import Request
from gridloom.protocol.message import Message

_MAX_AGENTS: Final = 1 << 26
"""Not the number that there are, which rises when hosts are added."""


class RpcEndpoint:
    """Sends and receives the messages of one incarnation, and matches replies to requests."""

    def __init__(self, owner: Incarnation, mailbox: Mailbox, router: Router, incarnation: int) -> None:
        self.owner = owner
        self.mailbox = mailbox
        self.router = router
        self._latest: PendingRequest | None = None
        self._earlier: dict[int, PendingRequest] | None = None
        """Most agents have one request open at a time, and need no table."""
        # Ids start afresh above all earlier incarnations', so that a reply to one of those matches nothing.
        self._last_request_id = incarnation << 36
        self._replies: ReplyCache | None = None

    def new_request_id(self) -> int:
        self._last_request_id += 1
        return self._last_request_id

    def add_request(self, request: PendingRequest) -> None:
        if self._latest is not None:
            if self._earlier is None:
                self._earlier = {}
            self._earlier[self._latest.request_id] = self._latest
        self._latest = request

    def remove_request(self, request: PendingRequest) -> None:
        if request is self._latest:
            self._latest = None
        elif self._earlier is not None:
            self._earlier.pop(request.request_id, None)
            if not self._earlier:
                self._earlier = None

    def send(self, target: Mailbox, message: Message, request_id: int, flags: i32) -> None:
        if not self.owner.dead:
            self.router.send(self.mailbox, target, message, request_id, flags)

    def receive(self, agent: Any, source: Mailbox, message: Message, request_id: int, flags: i32) -> None:
        """Completes the request that the message answers, or else calls the agent's handler and sends its reply."""
        is_reply = flags & REPLY != 0
        if is_reply:
            request = self._latest
            if request is None or request.request_id != request_id:
                request = None if self._earlier is None else self._earlier.get(request_id)
            if request is not None:
                request.reply = message
                request.finish()
                return
        handler = self.mailbox.group.handler(type(message))
        if handler is None:
            if is_reply:
                return
            message_type = type(message).__name__
            raise TypeError(f"{source.address} sent a {message_type}, but no method has @handles({message_type})")
        position = -1
        if handler.once and not is_reply:
            replies = self._replies
            if replies is None:
                replies = self._replies = ReplyCache()
            key = self._cache_key(source, request_id)
            position = replies.find(key, flags & MAYBE_SEEN != 0)
            if position >= 0:
                self._answer(source, request_id, flags, replies.reply_at(position), -1)
                return
            position = replies.add(key)
        result = primitives.call_method(agent, handler.name, message, source.address)
        if needs_a_task(result):
            self._answer_later(source, request_id, flags, result, position)
        else:
            self._answer(source, request_id, flags, result, position)

    def _answer_later(self, source: Mailbox, request_id: int, flags: i32, awaitable: object, position: int) -> None:
        """A method of its own, or else the compiled `receive` would allocate a closure for every message."""
        self.owner.runner.spawn(
            self.owner, awaitable, lambda result: self._answer(source, request_id, flags, result, position)
        )

    def _answer(self, source: Mailbox, request_id: int, flags: i32, result: object, position: int) -> None:
        """Sends what a handler returned. `position` is where the reply cache keeps it, or -1."""
        if result is None:
            return
        reply = self.router.validator.checked(result)
        if flags & REPLY:
            self.send(source, reply, 0, REPLY)  # The id was one of this agent's own, and means nothing there.
            return
        if position >= 0 and self._replies is not None:
            self._replies.set_reply(position, self._cache_key(source, request_id), reply)
        self.send(source, reply, request_id, REPLY | flags & MAY_RESEND)

    def _cache_key(self, source: Mailbox, request_id: int) -> int:
        return request_id * _MAX_AGENTS + int(source.number)


@mypyc_attr(free_list_len=1)
class PendingRequest(Waitable, Request):
    """A request whose event serves both for the resends and for the time-out. Either period may be infinite."""

    def __init__(self, endpoint: RpcEndpoint, target: Mailbox, message: Message, timeout: float, resend: float) -> None:
        super().__init__(endpoint.owner)
        self._endpoint = endpoint
        self.target = target
        self.reply: Any = None
        self._message = message
        self._timeout = timeout
        self._resend = resend
        self.request_id = 0
        self.began = 0.0
        self._repeats = 0
        self._timed_out = False
        self.waits_for_ever = timeout == math.inf and resend == math.inf

    def begin(self) -> None:
        self.began = self.owner.clock.now
        self.request_id = self._endpoint.new_request_id()
        self._endpoint.add_request(self)
        self._send()

    def run(self) -> None:
        if self.owner.clock.now < self.began + self._timeout:
            self._send()
            return
        router = self._endpoint.router
        if self.target.node != router.node:
            router.shortest_timeout_s = min(router.shortest_timeout_s, self._timeout)
        self._timed_out = True
        self.finish()

    def value(self) -> object:
        return self.reply

    def failure(self) -> BaseException | None:
        if not self._timed_out:
            return super().failure()
        message_type = type(self._message).__name__
        return TimeoutError(f"{self.target.address} did not answer {message_type} within {self._timeout:g} s")

    def finish(self) -> None:
        self._endpoint.remove_request(self)
        super().finish()

    def _send(self) -> None:
        clock = self.owner.clock
        wake = self.began + self._timeout
        flags: i32 = 0
        if self._resend < math.inf:
            flags = MAY_RESEND | MAYBE_SEEN if self._repeats else MAY_RESEND
            wake = min(wake, self._next_resend(clock.now))
        self._endpoint.send(self.target, self._message, self.request_id, flags)
        if wake < math.inf:
            clock.schedule(self, wake)

    def _next_resend(self, now: float) -> float:
        self._repeats = next_tick(self.began, self._resend, self._repeats, now)
        return self.began + self._repeats * self._resend


class BackingOffRequest(PendingRequest):
    """A request whose sender gives the wait before each resend."""

    def __init__(self, endpoint: RpcEndpoint, target: Mailbox, message: Message, timeout: float, wait: Any) -> None:
        super().__init__(endpoint, target, message, timeout, 0.0)
        self._wait = wait

    def _next_resend(self, now: float) -> float:
        self._repeats += 1
        wait_s = float(self._wait(self._repeats))
        if not now + wait_s > now:
            raise ValueError(f"request(resend=...): the function must return positive seconds, not {wait_s}")
        return now + wait_s
