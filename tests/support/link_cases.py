"""Cases for link sharing, a function that runs them, and plain progressive filling to check them against.

A case is `(links, flows)`. A link is `(bandwidth, shared)`. A flow is `(start, size, route)`, where the route lists
links by index, and the start is a time or `After(n)`: the moment flow n is delivered.
"""

import json
import math
import subprocess
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from gridloom.kernel.events.clock import Clock
from gridloom.kernel.messaging.link_model import Transfer
from gridloom.model.network.routes import Link, Route
from gridloom.simclock.links.sharing import LinkSharing


class After(NamedTuple):
    flow: int


class Call(Transfer):
    """Calls a function, whether it fires as an event or is delivered as a transfer."""

    def __init__(self, function, *arguments):
        super().__init__()
        self.function, self.arguments = function, arguments

    def fire(self):
        self.function(*self.arguments)

    delivered = fire


def followers(flows):
    found = [[] for _ in flows]
    for index, (start, _, _) in enumerate(flows):
        if isinstance(start, After):
            found[start.flow].append(index)
    return found


def deliveries(links, flows, epoch=0.0):
    """`(flow, time)` in the order LinkSharing delivers them, with the case's time 0 at the model time `epoch`."""
    clock = Clock()
    sharing = LinkSharing(clock)
    made = [Link(str(index), bandwidth, shared=shared) for index, (bandwidth, shared) in enumerate(links)]
    following = followers(flows)
    log = []

    def begin(index):
        _, size, route = flows[index]
        sharing.start_transfer(Call(end, index), Route([made[link] for link in route]), float(size))

    def end(index):
        log.append((index, clock.now - epoch))
        for follower in following[index]:
            begin(follower)

    for index, (start, _, _) in enumerate(flows):
        if not isinstance(start, After):
            clock.schedule(Call(begin, index), epoch + start)
    clock.advance(1e300, 1000 * len(flows))
    assert clock.backlog() == 0
    assert sorted(index for index, _ in log) == list(range(len(flows)))
    return log


def sharing_ends(links, flows, epoch=0.0):
    """Each flow's end by LinkSharing."""
    return [time for _, time in sorted(deliveries(links, flows, epoch))]


def fair_rates(links, routes):
    """Raises all rates together, and freezes each flow when it meets its cap or one of its links is full."""
    left = [bandwidth for bandwidth, _ in links]
    caps = {flow: min(links[link][0] for link in route) for flow, route in routes.items()}
    rising = {flow: [link for link in route if links[link][1]] for flow, route in routes.items()}
    rates = {}
    while rising:
        uses = Counter(link for route in rising.values() for link in route)
        shares = {link: left[link] / count for link, count in uses.items() if left[link] < math.inf}
        level = min([*shares.values(), *(caps[flow] for flow in rising)])
        full = {link for link, share in shares.items() if share == level}
        for flow in [flow for flow, route in rising.items() if caps[flow] == level or full.intersection(route)]:
            rates[flow] = level
            for link in rising.pop(flow):
                if left[link] < math.inf:
                    left[link] -= level
    return rates


def progressive_filling(links, flows):
    """Each flow's end, with all rates worked out afresh at every start and end. Exact if given fractions."""
    waiting = sorted((flow[0], index) for index, flow in enumerate(flows) if not isinstance(flow[0], After))
    following = followers(flows)
    ends = [None] * len(flows)
    remaining = {}
    now = 0
    while waiting or remaining:
        rates = fair_rates(links, {flow: flows[flow][2] for flow in remaining})
        due = {flow: now + remaining[flow] / rates[flow] for flow in remaining}
        then = min([*due.values(), *(start for start, _ in waiting[:1])])
        for flow, end in due.items():
            remaining[flow] -= rates[flow] * (then - now)
            if end <= then:
                ends[flow] = then
                del remaining[flow]
                remaining.update((follower, flows[follower][1]) for follower in following[flow])
        now = then
        while waiting and waiting[0][0] <= now:
            flow = waiting.pop(0)[1]
            remaining[flow] = flows[flow][1]
    return ends


def _flows(random, count, route, ties, chained):
    """Starts are spread so that the links pass in and out of saturation; with `ties`, many fall together."""
    span = random.choice([0, 2, 20, 100])
    flows = []
    for index in range(count):
        start = float(random.randint(0, span)) if ties else random.uniform(0, span)
        if index and random.random() < chained:
            start = After(random.randrange(index))
        flows.append((start, random.choice([6, 12, 12, 60]) if ties else random.randint(1, 100), route()))
    return flows


def _bandwidth(random, ties):
    return float(random.choice([1, 2, 3, 6, 6, 12])) if ties else 10 ** random.uniform(0, 1.5)


def mesh(random, count, chained=0.2):
    """Routes drawn at random, with repeated, unshared and unlimited links."""
    ties = random.random() < 0.6
    links = [(_bandwidth(random, ties), random.random() < 0.85) for _ in range(random.randint(1, 2 + count // 2))]
    finite = range(len(links))
    links.append((math.inf, True))

    def route():
        return [random.choice(finite), *random.choices(range(len(links)), k=random.randint(0, 4))]

    return links, _flows(random, count, route, ties, chained)


def star(random, count, chained=0.2):
    """Clients with up to a few flows each, mostly through one hot link, which some reach through a second."""
    ties = random.random() < 0.6
    hot = _bandwidth(random, ties) * random.choice([1, 4, 12])
    clients = random.choice([count // 4 + 1, count, 4 * count])
    links = [(hot, True), (hot * random.choice([0.5, 1, 1, 2]), True)]
    links += [(_bandwidth(random, ties), random.random() < 0.9) for _ in range(clients)]

    def route():
        return [*random.choice([[0], [0], [0], [0, 1], [0, 1], [1], []]), 2 + random.randrange(clients)]

    return links, _flows(random, count, route, ties, chained)


def tree(random, count, chained=0.2):
    """Flows between the hosts of a few clusters, half of them from one host. All links are duplex."""
    ties = random.random() < 0.6
    clusters, hosts = random.randint(2, 5), random.randint(4, 4 + count)
    links = [(_bandwidth(random, ties) * 3, True) for _ in range(2 * clusters)]
    links += [(_bandwidth(random, ties), True) for _ in range(2 * hosts)]

    def route():
        source, target = random.choice([0, random.randrange(hosts)]), random.randrange(hosts)
        core_links = [2 * (source % clusters), 2 * (target % clusters) + 1] if (source - target) % clusters else []
        return [2 * (clusters + source), *core_links, 2 * (clusters + target) + 1]

    return links, _flows(random, count, route, ties, chained)


def simgrid_ends(python, links, flows):
    """Each flow's end by SimGrid. Bytes are scaled up to clear its tolerances, and it cannot say "unlimited"."""
    case = {
        "links": [(min(bandwidth, 1e9) * 1e6, shared) for bandwidth, shared in links],
        "flows": [(start, size * 10**6, route) for start, size, route in flows],
    }
    command = [python, Path(__file__).with_name("simgrid_oracle.py")]
    return json.loads(subprocess.check_output(command, input=json.dumps(case), text=True, timeout=120))
