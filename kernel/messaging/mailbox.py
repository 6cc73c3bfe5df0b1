"""Agents' mailboxes, and the counts of what passes through them.

A run may have millions, so what all agents of a name share is in their `Role`, and only those that use the network have
an `Account`.
"""

from __future__ import annotations

import math
import zlib
from typing import TYPE_CHECKING, Any, Final

from mypy_extensions import i32

from gridloom.model.network.routes import Network, Route
from gridloom.model.sequences import Repeated
from gridloom.protocol.message import Message, encode, encode_in_order
from gridloom.protocol.plan import Placement

if TYPE_CHECKING:
    from gridloom.kernel.messaging.envelope import Envelope
    from gridloom.kernel.services import Services

_encode_in_order: Final[Any] = encode_in_order


class Tally:
    """The messages of one type that one system has sent."""

    def __init__(self, kind: Any) -> None:
        self.count = 0
        self.bytes = 0.0
        self.type_id = float(zlib.crc32(kind.__name__.encode()))
        self.states_size: bool = kind.wire_size is not Message.wire_size
        self.encoded = b""
        """The last message whose size was asked, unless the type states its own."""
        self._last: object = None

    def size_of(self, message: Any) -> float:
        if self.states_size:
            size = float(message.wire_size())
            if not 0 <= size < math.inf:
                raise ValueError(
                    f"{type(message).__name__}.wire_size() returned {size}, which is not a number of bytes"
                )
            return size
        if message is not self._last:
            try:
                self.encoded = _encode_in_order(message)
            except TypeError:  # It has a set that cannot be sorted, whose order may differ between equal runs.
                self.encoded = bytes(len(encode(message)))
            self._last = message
        return float(len(self.encoded))


class Role:
    """The agents of one name. Their mailboxes have the `count` numbers from `first` on."""

    def __init__(self, placement: Placement, first: int, services: Services, tallies: dict[type, Tally]) -> None:
        self.name: str = placement.name
        self.system: str = placement.system
        self.agent_class: Any = placement.agent
        self.handlers: dict[type, tuple[str, bool]] = placement.agent.__handlers__
        self._params: Any = placement.params
        self._common_params: Any = self._params.value if isinstance(self._params, Repeated) else None
        self.first = first
        self.count = len(placement.hosts)
        self.services = services
        self.tallies = tallies
        self.addresses: tuple[str, ...] | None = None
        """Once an agent has asked for them."""

    def params(self, index: int) -> Any:
        return self._params[index] if self._common_params is None else self._common_params

    def tally(self, kind: type) -> Tally:
        tally = self.tallies.get(kind)
        if tally is None:
            tally = self.tallies[kind] = Tally(kind)
        return tally


class Account:
    """One agent's traffic since it was last told of, and its routes to the host that it last dealt with."""

    def __init__(self) -> None:
        self.counted = False
        self.sent = 0
        self.sent_bytes = 0.0
        self.received = 0
        self.received_bytes = 0.0
        self.other_host: i32 = -1
        self.out: Route | None = None
        self.back: Route | None = None


class Mailbox:
    """An agent's place in the run, which outlives its crashes. Every node knows all of them."""

    def __init__(self, number: i32, role: Role, host_index: i32, node: i32, crowd: i32) -> None:
        self.role = role
        self.reachable_since = math.inf
        self._address: str | None = None
        self._account: Account | None = None
        self.number = number
        self.host_index = host_index
        self.node = node
        self.crowd = crowd
        """The size of the smallest group of hosts that its host is in."""
        self.traced = False

    @property
    def address(self) -> str:
        if self._address is None:
            self._address = f"{self.role.name}@{self.host_name()}"
        return self._address

    def host_name(self) -> str:
        return self.role.services.host_names()[self.host_index]

    def account(self) -> Account:
        if self._account is None:
            self._account = Account()
        return self._account

    def deliver(self, envelope: Envelope) -> None:
        raise NotImplementedError


def route_between(source: Mailbox, target: Mailbox, network: Network) -> Route:
    """The end in the larger group keeps it: a client has few servers, but a server many clients."""
    outward = source.crowd >= target.crowd
    keeper = source if outward else target
    other = target.host_index if outward else source.host_index
    routes = keeper.account()
    if routes.other_host != other:
        routes.other_host = other
        routes.out = routes.back = None
    route = routes.out if outward else routes.back
    if route is None:
        route = network.hindrances(source.host_index, target.host_index)
        if outward:
            routes.out = route
        else:
            routes.back = route
    return route
