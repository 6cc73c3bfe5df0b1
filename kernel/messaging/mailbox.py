# Compiled with mypyc.
"""Agents' addresses, and the routes between them.

A run may have millions of agents. So what all agents of one name share is in their `AgentGroup`, and only those that
use the network have a `NetworkState`.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from typing import Any

from mypy_extensions import i16, i32

from gridloom.kernel.messaging.counters import AgentCounter, TypeCounter
from gridloom.model.network.routes import Network, Route
from gridloom.model.sequences import Repeated
from gridloom.protocol.agent import Agent
from gridloom.protocol.message import Message
from gridloom.protocol.plan import Placement


class Handler:
    """The name of a method with `@handles`, and whether it has `once`."""

    def __init__(self, name: str, once: bool) -> None:
        self.name = sys.intern(name)  # Python caches the look-ups only of such names.
        self.once = once


class AgentGroup:
    """The agents of one name. Their mailboxes have the `count` numbers from `first` on, and then those in `added`."""

    def __init__(
        self, placement: Placement, first: int, host_names: Callable[[], list[str]], counters: dict[type, TypeCounter]
    ) -> None:
        self.name: str = placement.name
        self.system: str = placement.system
        self.agent_class: Any = placement.agent
        self.has_on_resume: bool = placement.agent.on_resume is not Agent.on_resume
        self._handlers: dict[type, Handler | None] = {}
        """By the exact class of each message that has come."""
        self._params: Any = placement.params
        self._common_params: Any = self._params.value if isinstance(self._params, Repeated) else None
        self.first = first
        self.count = 0
        self.added: dict[int, int] = {}
        """By its mailbox's number, the index of each agent on an added host."""
        self.added_params: dict[int, Any] = {}
        """By index."""
        self.host_names = host_names
        self._counters = counters
        self._joins_s: list[float] = []
        """When the host of each agent in `added` joins."""
        self._all: list[str] = []
        self._joined: tuple[str, ...] = ()
        self._joined_until_s = -math.inf

    def add(self, mailbox: Mailbox, params: Any, joins_s: float) -> None:
        """An agent on an added host, which gets the next index."""
        index = self.added[mailbox.number] = self.count + len(self.added)
        self.added_params[index] = params
        self._joins_s.append(joins_s)
        self._joined_until_s = -math.inf
        if self._all:
            self._all.append(mailbox.address)

    def all_addresses(self, mailboxes: list[Mailbox]) -> list[str]:
        if not self._all:
            self._all += [mailbox.address for mailbox in self.members(mailboxes)]
        return self._all

    def joined_addresses(self, mailboxes: list[Mailbox], now: float) -> tuple[str, ...]:
        if now >= self._joined_until_s:
            members = self.members(mailboxes)
            joined = [
                mailbox for mailbox, at_s in zip(members[self.count :], self._joins_s, strict=True) if at_s <= now
            ]
            self._joined = tuple([mailbox.address for mailbox in members[: self.count] + joined])
            self._joined_until_s = min([at_s for at_s in self._joins_s if at_s > now], default=math.inf)
        return self._joined

    def members(self, mailboxes: list[Mailbox]) -> list[Mailbox]:
        own = mailboxes[self.first : self.first + self.count]
        if self.added:
            own += [mailboxes[number] for number in sorted(self.added, key=self.index_of)]
        return own

    def index_of(self, number: int) -> int:
        index = number - self.first
        return index if index < self.count else self.added[number]

    def params(self, index: int) -> Any:
        if index >= self.count:
            return self.added_params[index]
        return self._params[index] if self._common_params is None else self._common_params

    def handler(self, message_type: type) -> Handler | None:
        """That of the class, or else of its nearest base that has one."""
        handler = self._handlers.get(message_type)
        if handler is None and message_type not in self._handlers:
            declared = self.agent_class.__handlers__
            found = [Handler(*declared[base]) for base in message_type.__mro__ if base in declared]
            handler = self._handlers[message_type] = found[0] if found else None
        return handler

    def counter(self, message_type: type) -> TypeCounter:
        counter = self._counters.get(message_type)
        if counter is None:
            counter = self._counters[message_type] = TypeCounter(message_type)
        return counter


class NetworkState(AgentCounter):
    """An agent's traffic, and its cached routes to and from one other host. One object for both saves a cache miss."""

    def __init__(self, host: i32) -> None:
        super().__init__(host)
        self.other_host: i32 = -1
        self.out: Route | None = None
        self.back: Route | None = None


class Mailbox:
    """Where an agent's messages go. Every node has one for every agent of the run."""

    def __init__(self, number: i32, group: AgentGroup, host_index: i32, node: i16, group_size: i32) -> None:
        self.group = group
        self.reachable_since = math.inf
        """Since when its host has been able to receive. Infinite while it cannot."""
        self._address: str | None = None
        self._network: NetworkState | None = None
        self.number = number
        self.host_index = host_index
        self.group_size = group_size
        """The size of the smallest group of hosts that its host is in."""
        self.node = node
        self.traced = False
        self.may_go_off = False

    @property
    def address(self) -> str:
        if self._address is None:
            self._address = f"{self.group.name}@{self.host_name()}"
        return self._address

    def host_name(self) -> str:
        return self.group.host_names()[self.host_index]

    def network(self) -> NetworkState:
        if self._network is None:
            self._network = NetworkState(self.host_index)
        return self._network

    def deliver(self, source: Mailbox, message: Message, request_id: int, flags: i32) -> None:
        """Gives a message to the agent. Only an `AgentSlot`, whose agent runs on this node, can."""
        raise NotImplementedError


def route_between(source: Mailbox, target: Mailbox, network: Network) -> Route:
    """The end in the larger group of hosts caches the route: a client has few servers, but a server many clients."""
    outward = source.group_size >= target.group_size
    other = target.host_index if outward else source.host_index
    cache = (source if outward else target).network()
    if cache.other_host != other:
        cache.other_host = other
        cache.out = cache.back = None
    route = cache.out if outward else cache.back
    if route is None:
        route = network.effective_route(source.host_index, target.host_index)
        if outward:
            cache.out = route
        else:
            cache.back = route
    return route
