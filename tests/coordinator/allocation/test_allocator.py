import copy
from collections import Counter
from random import Random

import numpy
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markets import run_seven_tasks

from gridloom.coordinator import Allocator, Award, Demand, Row, Rules, initial_price
from gridloom.coordinator.allocation.baselines import ALLOCATORS
from gridloom.protocol.packing import Room

pytestmark = pytest.mark.quick

PUBLISHED = Rules(host_cap=False, trim=False, k_min=None, k_max=None)


def book(row, count):
    row.threads += count
    row.booked = dict.fromkeys(range(row.threads))


def table(*prices, tasks=None):
    rows = [Row(worker, price) for worker, price in enumerate(prices)]
    for row, count in zip(rows, tasks or [], strict=False):
        book(row, count)
    return rows


def attempt(rows, *demand, rules=PUBLISHED, kind=Allocator):
    """The tasks by initial price, and their cost. They are booked, as a coordinator would."""
    allocator, demand = kind(rules, {}, Random(1)), Demand(*demand)
    awards = allocator.choose(rows, demand)
    allocator.adjust(rows, demand, awards)
    for row, count, _ in awards:
        book(row, count)
    return [(award.row.initial_price, award.tasks) for award in awards], sum(a.tasks * a.price for a in awards)


@pytest.mark.parametrize(
    ("scores", "price"),
    [
        ((1, 1, 1, 1), 1.41),
        ((3.28, 2.98, 3.61, 30.12), 30.30),
        ((2.75, 2.98, 4.05, 35.62), 35.76),
        ((526.32, 232.56, 16.80, 54.54), 264.27),
    ],
)
def test_initial_prices_of_the_published_machines(scores, price):
    assert initial_price(scores) == pytest.approx(price, abs=0.05)


def test_an_allocators_own_method_named_offer_changes_no_placement():
    class Haggler(Allocator):
        def offer(self, row):
            return 1.0

    assert attempt(table(50, 40, 30), 10, 50, "time", kind=Haggler)[0] == [(50, 5), (40, 4), (30, 1)]


def test_a_worker_offers_its_load_price_for_each_task_that_its_least_loaded_cores_can_take():
    row = Row(0, 3, Room(8))
    book(row, 11)
    assert [row.offer(threads) for threads in (1, 2, 16)] == [5 * 1.5, 2 * 1.5, 1.5]


@pytest.mark.parametrize(("exponent", "price"), [(0, 6), (2, 4.86), (-1, 6.667)])
def test_a_rise_divides_and_a_fall_multiplies(exponent, price):
    (row,) = table(24, tasks=[3])
    row.exponent = exponent
    assert row.load_price == 6
    assert Allocator(Rules(), {}, Random()).market_price(row) == pytest.approx(price, abs=5e-4)


def test_time_priority_starts_from_the_highest_priced_affordable_worker():
    rows = table(45, 24, 18, 12, 6)
    assert attempt(rows, 7, 25, "time") == ([(24, 3), (18, 3), (12, 1)], 138)
    assert [row.load_price for row in rows] == [45, 6, 4.5, 6, 6]


def test_economy_starts_from_the_cheapest():
    assert attempt(table(45, 24, 18, 12, 6), 7, 25, "economy") == ([(6, 1), (12, 2), (18, 3), (24, 1)], 108)
    assert attempt(table(45, 24, 18, 12, 6), 1, 25, "economy") == ([(6, 1)], 6)


def test_refusals_lower_prices_until_the_request_passes():
    rows = table(45, 24, 18, 12, 6)
    outcomes = [attempt(rows, 20, 20, "time")[0] for _ in range(25)]
    assert outcomes == [[]] * 24 + [[(24, 5), (45, 9), (18, 4), (12, 2)]]
    assert [row.exponent for row in rows] == [8, 2, 0, 0, 0]


def test_trim_places_what_the_group_is_worth():
    assert attempt(table(45, 24, 18, 12, 6), 20, 20, "time", rules=Rules())[0] == [(18, 5), (12, 3), (6, 1)]


def test_with_trim_a_huge_bid_counts_as_the_highest_priced_worker():
    assert attempt(table(4, 4), 6, 1000, "time")[0] == []
    assert attempt(table(4, 4), 6, 1000, "time", rules=Rules())[0] == [(4, 3), (4, 3)]


def test_figure_4_5_of_the_dissertation():
    rows = table(80, 70, 70, 60, 60, 50, 40, *[30] * 7, *[20] * 4, *[10] * 4)
    allocator, demand = Allocator(PUBLISHED, {}, Random()), Demand(10, 30, "economy")
    chosen, offered = allocator.gather(rows, demand)
    assert ([row.worker + 1 for row, _ in chosen], offered) == (list(range(22, 8, -1)), 300)
    awards = allocator.choose(rows, demand)
    assert [(award.row.worker + 1, award.tasks) for award in awards] == [(k, 1) for k in range(22, 12, -1)]


def test_the_cap_leaves_the_rest_unplaced_and_the_reference_machine_takes_one_task():
    rows = table(2.9, 1.41)
    assert attempt(rows, 5, 3, "time", rules=Rules())[0] == [(2.9, 2), (1.41, 1)]
    assert [row.eligible for row in rows] == [False, False]


def test_only_winners_and_those_above_the_bid_move_and_only_within_the_limits():
    winner, unused, expensive, overloaded = rows = table(10, 9, 500, 1.5, tasks=[0, 0, 0, 1])
    allocator, demand = Allocator(Rules(k_min=-2, k_max=3, streak_up=2), {}, Random()), Demand(1, 10)
    unused.wins = overloaded.losses = 1
    for _ in range(30):
        allocator.adjust(rows, demand, [Award(winner, 1, 10)])
    assert [row.exponent for row in rows] == [-2, 0, 3, 0]
    assert (unused.wins, overloaded.losses, expensive.wins) == (1, 1, 0)


def test_a_loss_breaks_a_winning_streak():
    rows = table(100)
    for bid in (200, 200, 1, 200, 200):
        attempt(rows, 1, bid, "time", rules=Rules())
    assert (rows[0].exponent, rows[0].wins, rows[0].losses) == (0, 2, 0)


@pytest.mark.parametrize(
    ("name", "expected"),
    [("equal", {12: 2, 6: 2, 2: 2}), ("greedy", {12: 4, 6: 2}), ("fixed-prices", {})],
)
def test_the_baselines_by_hand(name, expected):
    rows = table(12, 6, 2, tasks=[1, 0, 0])
    placed, cost = attempt(rows, 6, 0.01, "time", rules=Rules(), kind=ALLOCATORS[name])
    assert (dict(placed), cost) == (expected, 0)
    assert not any(row.losses for row in rows)


def test_two_choices_spreads_load_more_evenly_than_one():
    def worst(name):
        rows = table(*[1000] * 200)
        attempt(rows, 2000, 1, "time", kind=ALLOCATORS[name])
        assert sum(row.tasks for row in rows) == 2000
        return max(row.tasks for row in rows)

    assert worst("two-choices") <= 13 < 16 <= worst("random")


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(st.floats(0.5, 60), st.integers(0, 20), st.integers(-13, 65)), min_size=1, max_size=12),
    st.tuples(st.integers(1, 200), st.floats(0.01, 100), st.sampled_from(["time", "economy"])),
    st.sampled_from(list(ALLOCATORS.values())),
)
def test_no_allocator_passes_the_bid_the_demand_or_a_workers_cap(workers, demand, kind):
    rows = table(*(price for price, _, _ in workers), tasks=[min(n, int(price)) for price, n, _ in workers])
    for row, (_, _, exponent) in zip(rows, workers, strict=True):
        row.exponent = exponent
    awards = kind(Rules(), {}, Random(1)).choose(rows, Demand(*demand))
    given = Counter({award.row: award.tasks for award in awards})
    assert len(given) == len(awards)
    assert given.total() <= demand[0]
    assert all(award.price <= demand[1] + 1e-9 for award in awards)
    assert all(row.tasks + count <= row.initial_price + 1e-9 for row, count in given.items())


class Loose(Allocator):
    """It uses numbers, copies and attributes as plain Python lets it, which a compiled base class might refuse."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.seen = []

    def market_price(self, row):
        return int(super().market_price(row))

    def room(self, row):
        return min(super().room(row), 2)

    def choose(self, rows, demand):
        return super().choose(rows, demand._replace(tasks=numpy.float64(demand.tasks)))

    def affordable(self, rows, bid):
        return [[row, numpy.float32(price)] for row, price in super().affordable(rows, bid)]

    def gather(self, rows, demand):
        chosen, offered = super().gather(list(rows), demand)
        return [tuple(chosen), round(offered)]

    def adjust(self, rows, demand, awards):
        self.seen.append(copy.deepcopy(rows))
        for row in rows:
            row.exponent, row.wins = row.exponent + numpy.float64(0.5), numpy.int64(1)
        assert self.seen[-1][0].exponent == rows[0].exponent - 0.5
        return len(awards)


def test_a_users_allocator_may_use_any_kind_of_number():
    """The workers priced 24, 18, 12 and 6 get 2, 2, 2 and 1 tasks."""
    result = run_seven_tasks(allocator={"class": Loose})
    assert result.summary["raap"]["spent"] == 2 * (24 + 18 + 12) + 6
    assert {row["exponent"] for row in result.tables["raap_prices"]} == {0.5}


def test_awards_are_whole_numbers_whatever_kind_of_number_the_demand_has():
    """Each worker's share of three tasks rounds up to two, so the second gets what is left."""
    awards = Allocator(PUBLISHED, {}, Random(1)).choose(table(10, 10), Demand(numpy.float64(3), 10))
    assert [(award.tasks, type(award.tasks)) for award in awards] == [(2, int), (1, int)]
