"""SimGrid's torus, fat-tree and dragonfly clusters, with the routes and the link names of SimGrid 3.32.

A route is computed from the ranks of its two hosts, and a link is made when a route first crosses it.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate

from gridloom.model.network.routes import Link
from gridloom.model.network.zones import Leg, Point, Zone


@dataclass
class Cabling:
    """Makes a cluster's links, each once."""

    cluster: str
    bandwidth: float
    latency: float
    duplex: bool
    limit: float
    """The bandwidth of the limiter through which all traffic of a host or a switch passes. 0 for none."""
    _made: dict[object, Link] = field(default_factory=dict)

    def cable(self, name: str, up: bool, width: int = 1) -> Link:
        if self.duplex:
            name += "_UP" if up else "_DOWN"
        if name not in self._made:
            self._made[name] = Link(name, self.bandwidth * width, self.latency)
        return self._made[name]

    def limiter(self, node: int, switch: bool = False) -> tuple[Link, ...]:
        if self.limit and (node, switch) not in self._made:
            self._made[node, switch] = Link(f"{self.cluster}_link_{node}_limiter", self.limit)
        return (self._made[node, switch],) if self.limit else ()


class Shape(ABC):
    hosts: int
    switches = 0
    cables: int
    first_host = first_cable = 0
    """SimGrid numbers these on from the platform's earlier clusters of the same topology."""

    @abstractmethod
    def path(self, source: int, target: int, cabling: Cabling) -> Iterator[Link]: ...

    def _switch_id(self, number: int) -> int:
        return 2 * self.hosts - 1 - number


class Torus(Shape):
    """Dimension-order routing. Each host has a cable to the next in each dimension."""

    def __init__(self, sizes: Sequence[int]) -> None:
        self._sizes = sizes
        self.hosts = math.prod(sizes)
        self.cables = self.hosts * len(sizes)

    def path(self, source: int, target: int, cabling: Cabling) -> Iterator[Link]:
        at, stride = source, 1
        for size in self._sizes:
            here, goal, half = at // stride % size, target // stride % size, size // 2
            forward = here < goal <= here + half or (here > half and (here + half) % size >= goal)
            while here != goal:
                step = (here + (1 if forward else -1)) % size
                following = at + (step - here) * stride
                low, high = (at, following) if forward else (following, at)
                yield from cabling.limiter(at)
                yield cabling.cable(f"{cabling.cluster}_link_from_{low}_to_{high}", forward)
                at, here = following, step
            stride *= size
        yield from cabling.limiter(target)


class FatTree(Shape):
    """A parallel-ports generalised fat tree with D-mod-k routing (Zahavi, 2010). Level 0 holds the hosts.

    A node's label has a digit for each level. Crossing a level changes only that level's digit.
    """

    def __init__(self, children: Sequence[int], parents: Sequence[int], ports: Sequence[int]) -> None:
        self._children, self._parents, self._ports = children, parents, ports
        self._radices = [[*parents[:level], *children[level:]] for level in range(len(children) + 1)]
        nodes = [math.prod(radices) for radices in self._radices]
        self._switches_below = [0, *accumulate(nodes[1:])]
        self._cables_below = [0, *accumulate(map(math.prod, zip(nodes, parents, ports, strict=False)))]
        self.hosts, self.switches, self.cables = nodes[0], self._switches_below[-1], self._cables_below[-1]

    def path(self, source: int, target: int, cabling: Cabling) -> Iterator[Link]:
        label, goal, level = self._label(source), self._label(target), 0
        while not level or label[level:] != goal[level:]:
            choice = (self.first_host + target) // math.prod(self._parents[:level])
            port, digit = divmod(choice % (self._parents[level] * self._ports[level]), self._parents[level])
            yield from cabling.limiter(self._id(level, label), level > 0)
            yield cabling.cable(self._cable(level, label, digit, port), True)
            label[level] = digit
            level += 1
        socket, top = None, level
        for level in reversed(range(top)):
            width, ports = self._children[level], self._ports[level]
            # SimGrid goes on searching a switch's sockets from the one that it took at the switch above.
            port = ports if socket is None else (socket - goal[level]) // width + 1
            if port >= ports:
                port = (self.first_host + source) % ports
            socket, above, digit = port * width + goal[level], self._id(level + 1, label), label[level]
            label[level] = goal[level]
            yield cabling.cable(self._cable(level, label, digit, port), False)
            yield from cabling.limiter(above, True)
        yield from cabling.limiter(target)

    def _label(self, host: int) -> list[int]:
        return [host // math.prod(self._children[:level]) % width for level, width in enumerate(self._children)]

    def _position(self, level: int, label: Sequence[int]) -> int:
        return sum(digit * math.prod(self._radices[level][:k]) for k, digit in enumerate(label))

    def _id(self, level: int, label: Sequence[int]) -> int:
        position = self._position(level, label)
        return self._switch_id(self._switches_below[level - 1] + position) if level else position

    def _cable(self, level: int, label: list[int], digit: int, port: int) -> str:
        """From a node up to its parent with this digit."""
        number = (self._position(level, label) * self._parents[level] + digit) * self._ports[level] + port
        parent = self._id(level + 1, [*label[:level], digit, *label[level + 1 :]])
        return f"link_from_{self._id(level, label)}_{parent}_{self.first_cable + self._cables_below[level] + number}"


class Dragonfly(Shape):
    """Groups of chassis of routers, with minimal routing.

    Green cables join the routers of a chassis, and black ones those at the same place in a group's chassis. The blue
    cable to group g leaves from router g of the first chassis.
    """

    def __init__(self, groups: Sequence[int], chassis: Sequence[int], routers: Sequence[int], hosts: int) -> None:
        """The first three each give a number, and the width of the cables that join them."""
        (self._groups, self._blue), (self._chassis, self._black), (self._routers, self._green) = (
            groups,
            chassis,
            routers,
        )
        self._each = hosts
        self.switches = self._groups * self._chassis * self._routers
        self.hosts = self.switches * hosts
        self._first_black = self.hosts + self._groups * self._chassis * math.comb(self._routers, 2)
        self._first_blue = self._first_black + self._groups * math.comb(self._chassis, 2) * self._routers
        self.cables = self._first_blue + math.comb(self._groups, 2)

    def path(self, source: int, target: int, cabling: Cabling) -> Iterator[Link]:
        def limiter(group: int, chassis: int, router: int) -> tuple[Link, ...]:
            return cabling.limiter(self._switch_id((group * self._chassis + chassis) * self._routers + router), True)

        (group, chassis, router), goal = self._place(source), self._place(target)
        yield from cabling.limiter(source)
        yield self._local(source, True, cabling)
        if group != goal[0]:
            if router != goal[0]:
                yield from limiter(group, chassis, router)
                yield self._green_cable(group, chassis, router, goal[0], cabling)
            if chassis:
                yield from limiter(group, chassis, goal[0])
                yield self._black_cable(group, goal[0], chassis, 0, cabling)
            yield self._blue_cable(group, goal[0], cabling)
            yield from limiter(group, 0, goal[0])
            group, chassis, router = goal[0], 0, group
        if router != goal[2]:
            yield from limiter(group, chassis, router)
            yield self._green_cable(group, chassis, router, goal[2], cabling)
            chassis, router = 0, goal[2]  # SimGrid goes on from the first chassis, whichever that cable was in.
        if chassis != goal[1]:
            yield from limiter(group, chassis, router)
            yield self._black_cable(group, router, chassis, goal[1], cabling)
        yield from limiter(*goal)
        yield self._local(target, False, cabling)
        yield from cabling.limiter(target)

    def _place(self, host: int) -> tuple[int, int, int]:
        chassis, router = divmod(host // self._each, self._routers)
        return chassis // self._chassis, chassis % self._chassis, router

    def _local(self, host: int, up: bool, cabling: Cabling) -> Link:
        router, place = divmod(host, self._each)
        return cabling.cable(f"local_link_from_router_{router}_to_node_{place}_{self.first_cable + host}", up)

    def _green_cable(self, group: int, chassis: int, a: int, b: int, cabling: Cabling) -> Link:
        low, high, pair = _pair(a, b, self._routers)
        number = self.first_cable + self.hosts + (group * self._chassis + chassis) * math.comb(self._routers, 2) + pair
        name = f"green_link_in_chassis_{chassis}_between_routers_{low}_and_{high}_{number}"
        return cabling.cable(name, a < b, self._green)

    def _black_cable(self, group: int, router: int, a: int, b: int, cabling: Cabling) -> Link:
        low, high, pair = _pair(a, b, self._chassis)
        number = self._first_black + (group * math.comb(self._chassis, 2) + pair) * self._routers + router
        name = f"black_link_in_group_{group}_between_chassis_{low}_and_{high}_blade_{router}"
        return cabling.cable(f"{name}_{self.first_cable + number}", a < b, self._black)

    def _blue_cable(self, a: int, b: int, cabling: Cabling) -> Link:
        (low, high, pair), size = _pair(a, b, self._groups), self._chassis * self._routers
        name = f"blue_link_between_group_{low}_and_{high}_routers_{low * size + high}_and_{high * size + low}"
        return cabling.cable(f"{name}_{self.first_cable + self._first_blue + pair}", a < b, self._blue)


def _pair(a: int, b: int, size: int) -> tuple[int, int, int]:
    """The two in order, and the place of that pair in the sorted list of all pairs below `size`."""
    low, high = sorted((a, b))
    return low, high, math.comb(size, 2) - math.comb(size - low, 2) + high - low - 1


class ShapedZone(Zone):
    """A cluster of one of these shapes. It has no router: other zones reach it through one of its hosts."""

    shape: Shape
    cabling: Cabling
    own_loopback: Callable[[int], Sequence[Link]]
    """Makes the loopback link of the host of a rank, if the cluster has such links."""

    def legs(self, source: Point, target: Point) -> list[Leg] | None:
        loopback = self.own_loopback(source.rank) if source is target else ()
        return [Leg(source, target, loopback or list(self.shape.path(source.rank, target.rank, self.cabling)))]
