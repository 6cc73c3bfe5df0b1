import gc
import math
import sys
from fractions import Fraction
from random import Random

import link_cases
import outside
import pytest
from link_cases import After, Call, deliveries, progressive_filling, sharing_ends

from gridloom.kernel.events.clock import Clock
from gridloom.kernel.events.event import COMPILED
from gridloom.model.network.routes import Link, Route
from gridloom.simclock.links.sharing import LINKS_KEPT, LinkSharing
from gridloom.simclock.links.state import Flow, FreeFlow, LinkState

pytestmark = pytest.mark.quick

SHAPES = [link_cases.mesh, link_cases.star, link_cases.tree]
LATE = 3e8


def shared(*bandwidths):
    return [(bandwidth, True) for bandwidth in bandwidths]


WORKED = {
    "a lone flow goes at its slowest link": (shared(10, 4, 20), [(1, 8, [0, 1, 2])], [3]),
    "the survivor gets the whole link": (shared(10), [(0, 10, [0]), (0, 30, [0])], [2, 4]),
    "a newcomer slows a flow under way": (shared(10), [(0, 30, [0]), (1, 5, [0])], [3.5, 2]),
    "a link with room slows nobody": (shared(10, 4, 6), [(0, 8, [0, 1]), (0, 18, [0, 2])], [2, 3]),
    "what a slow client leaves goes to the rest": (
        shared(10, 2),
        [(0, 20, [0, 1]), (0, 8, [0]), (0, 16, [0])],
        [10, 2, 3],
    ),
    "a client's own link takes over from the server's": (shared(10, 6), [(0, 17, [0, 1]), (0, 5, [0])], [3, 1]),
    "an end on one link slows a flow on another": (
        shared(4, 10),
        [(0, 2, [0]), (0, 10, [0, 1]), (0, 14, [1])],
        [1, 3, 2],
    ),
    "an unshared link caps each flow": ([(4, False)], [(0, 8, [0]), (0, 12, [0])], [2, 3]),
    "an unshared link caps a share": ([(10, True), (2, False)], [(0, 8, [0, 1]), (0, 8, [0])], [4, 1]),
    "an unlimited link does not count": (shared(math.inf, 2, 4), [(0, 8, [0, 1]), (0, 8, [0, 2])], [4, 2]),
    "a link crossed twice halves a lone flow": (shared(10), [(0, 10, [0, 0])], [2]),
    "a link crossed twice is charged twice": (shared(12), [(0, 4, [0, 0]), (0, 16, [0])], [1, 2]),
    "an unshared link crossed twice is not": ([(10, False)], [(0, 10, [0, 0])], [1]),
    "a delivery starts flows": (
        shared(12),
        [(0, 6, [0]), (0, 22, [0]), (After(0), 4, [0]), (After(0), 4, [0])],
        [1, 3, 2, 2],
    ),
    "a start at the instant of an end": (shared(10), [(0, 10, [0]), (1, 10, [0])], [1, 2]),
}


@pytest.mark.parametrize("solve", [sharing_ends, progressive_filling])
@pytest.mark.parametrize("name", WORKED)
def test_worked_case(name, solve):
    links, flows, ends = WORKED[name]
    assert solve(links, flows) == pytest.approx(ends, rel=1e-14)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("count", "cases"), [(4, 200), (15, 150), (50, 25), (150, 2)])
def test_agrees_with_progressive_filling(shape, count, cases):
    for seed in range(cases):
        links, flows = shape(Random(seed), count)
        assert sharing_ends(links, flows) == pytest.approx(progressive_filling(links, flows), rel=1e-11), seed


@pytest.mark.parametrize("shape", SHAPES)
def test_ties_broken_by_a_few_roundings_settle(shape):
    for seed in range(60):
        random = Random(seed)
        links, flows = shape(random, 20)
        links = [(rate * (1 + random.randint(-3, 3) * 10 ** random.randint(-16, -12)), kind) for rate, kind in links]
        assert sharing_ends(links, flows) == pytest.approx(progressive_filling(links, flows), rel=1e-11), seed


@pytest.mark.parametrize("shape", SHAPES)
def test_bandwidths_far_apart_agree_with_exact_fractions(shape):
    for seed in range(25):
        random = Random(seed)
        links, flows = shape(random, 12)
        links = [(min(rate, 100) * 10 ** random.choice([0, 0, 6, 15]), kind) for rate, kind in links]
        exact = progressive_filling(
            [(Fraction(rate), kind) for rate, kind in links],
            [(start if isinstance(start, After) else Fraction(start), *rest) for start, *rest in flows],
        )
        assert sharing_ends(links, flows) == pytest.approx([float(end) for end in exact], rel=1e-11, abs=0), seed


@pytest.mark.parametrize("shape", SHAPES)
def test_agrees_with_simgrid(shape):
    python = outside.simgrid_python()
    for seed in range(6):
        links, flows = shape(Random(seed), 40)
        assert sharing_ends(links, flows) == pytest.approx(link_cases.simgrid_ends(python, links, flows), abs=1e-6), (
            seed
        )


@pytest.mark.parametrize("shape", SHAPES)
def test_late_in_a_run_only_the_clocks_rounding_is_lost(shape):
    for seed in range(40):
        links, flows = shape(Random(seed), 20)
        assert sharing_ends(links, flows, LATE) == pytest.approx(
            sharing_ends(links, flows), abs=200 * math.ulp(LATE)
        ), seed


def test_flows_shorter_than_a_step_of_the_clock_end():
    flows = [(0, 1, [0]), (0, 2, [0]), (0, 1e12, [0]), (After(1), 1, [0]), (0.5, 1, [0])]
    assert sharing_ends(shared(1e12), flows, LATE) == [0, 0, 1, 0, 0.5]


def test_a_link_busy_for_years_still_times_small_messages():
    ends = sharing_ends(shared(1e10), [(0, 1e20, [0])] * 4 + [(LATE, 100, [0])] * 1996)
    assert ends[4:] == pytest.approx([LATE + 100 / 5e6] * 1996, abs=math.ulp(LATE))


def test_a_links_load_does_not_drift():
    link = LinkState(1.0)
    link.enter(0.1)
    random = Random(1)
    for _ in range(1000):
        rate = random.uniform(1e6, 1e9)
        link.enter(rate)
        link.leave(rate)
    assert link.load == 0.1


def test_flows_that_end_together_are_delivered_in_the_order_they_started():
    assert deliveries(shared(7), [(0, 1, [0])] * 50) == [(index, pytest.approx(50 / 7)) for index in range(50)]


@pytest.mark.parametrize("shape", SHAPES)
def test_a_case_repeats_bit_for_bit(shape):
    links, flows = shape(Random(3), 200)
    assert deliveries(links, flows) == deliveries(links, flows)


@pytest.mark.parametrize("count", [1, 2])
def test_an_error_in_a_delivery_reaches_the_caller(count):
    clock = Clock()
    sharing = LinkSharing(clock)
    route = Route([Link("link", 1)])
    for _ in range(count):
        sharing.start_transfer(Call(math.sqrt, -1), route, 1.0)
    with pytest.raises(ValueError, match=r"domain|nonnegative"):
        clock.advance(10.0, 100)


@pytest.mark.skipif(COMPILED, reason="the extension's constants cannot be patched")
def test_shares_that_do_not_settle_are_an_error(monkeypatch):
    monkeypatch.setattr("gridloom.simclock.links.solver.REPAIRS_PER_FLOW", 0)
    with pytest.raises(ArithmeticError, match=r"did not settle at 2\.0 s"):
        sharing_ends(shared(1), [(0, 5, [0]), (2, 5, [0])])


def test_messages_on_links_with_room_cost_one_event_each():
    clock = Clock()
    sharing = LinkSharing(clock)
    server = Link("server", 100)
    ends = []
    for _ in range(100):
        sharing.start_transfer(Call(lambda: ends.append(clock.now)), Route([server, Link("client", 1)]), 3.0)
    assert clock.advance(10.0, 101)
    assert ends == [3.0] * 100


def alive(*kinds):
    gc.collect()
    return sum(type(thing) in kinds for thing in gc.get_objects())


def test_finished_flows_and_idle_links_are_forgotten():
    clock = Clock()
    sharing = LinkSharing(clock)
    roomy, full = Link("roomy", 100), Link("full", 1)
    ends = {}

    def send(name, links, size):
        sharing.start_transfer(Call(lambda: ends.update({name: clock.now})), Route(links), size)

    link_states, flows = alive(LinkState), alive(Flow, FreeFlow)
    send("free", [roomy, Link("slow", 1)], 1e6)
    send("first", [full], 1e6)
    send("second", [full], 1e6)
    for index in range(LINKS_KEPT // 20):
        send("short", [full if index % 2 else roomy, *(Link("fresh", 2) for _ in range(30))], 1.0)
        clock.advance(clock.now + 10, 100)
    assert alive(LinkState) - link_states <= LINKS_KEPT
    assert alive(Flow, FreeFlow) - flows < 30
    send("third", [full], 1e7)
    send("late", [roomy], 99.0)
    start = clock.now
    clock.advance(1e9, 100)
    assert ends["late"] == pytest.approx(start + 1, rel=1e-12)
    assert ends["third"] == pytest.approx(12e6 + LINKS_KEPT // 40, rel=1e-12)


def crowd(count, span, core_links, files=1, clusters=0, upload=False):
    """Clients of unequal bandwidth, the slower of which are held back by their own links for much of the time."""
    random = Random(1)
    links = shared(*[1e4 * count] * (core_links + clusters))
    flows = []
    for client in range(count // files):
        links.append((random.choice([1e4, 1e5, 10 ** random.uniform(3, 7)]), True))
        route = [*range(core_links), *([core_links + client % clusters] if clusters else []), len(links) - 1]
        for _ in range(files):
            flows.append((random.uniform(0, span), random.uniform(1e5, 1e6), route[::-1] if upload else route))
    return links, flows


CROWDS = {
    "at one instant": {"span": 0, "core_links": 1},
    "within a second": {"span": 1, "core_links": 1},
    "uploads": {"span": 1, "core_links": 1, "upload": True},
    "three files each": {"span": 1, "core_links": 1, "files": 3},
    "a chain of equal links": {"span": 1, "core_links": 3},
    "a tree of clusters": {"span": 1, "core_links": 2, "clusters": 8},
}


@pytest.mark.parametrize("name", CROWDS)
def test_a_crowd_agrees_with_progressive_filling(name):
    links, flows = crowd(90, **CROWDS[name])
    assert sharing_ends(links, flows) == pytest.approx(progressive_filling(links, flows), rel=1e-11)


def test_long_routes_that_overlap_in_part_agree_with_progressive_filling():
    random = Random(1)
    routes = [[(first + k) % 200 for k in range(random.randint(1, 99))] for first in random.choices(range(200), k=30)]
    links, flows = shared(*[6] * 200), [(random.uniform(0, 30), random.uniform(5, 20), route) for route in routes]
    assert sharing_ends(links, flows) == pytest.approx(progressive_filling(links, flows), rel=1e-11)


@pytest.mark.skipif(COMPILED, reason="calls inside the extension cannot be counted")
@pytest.mark.parametrize("name", CROWDS)
def test_the_work_for_a_crowd_grows_about_as_its_size(name):
    def calls(count):
        case = crowd(count, **CROWDS[name])
        made = 0

        def count_call(*_):
            nonlocal made
            made += 1

        before = sys.gettrace()
        sys.settrace(count_call)
        try:
            sharing_ends(*case)
        finally:
            sys.settrace(before)
        return made

    assert calls(1200) < 12 * calls(150)
