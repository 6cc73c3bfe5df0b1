"""Small cases of what benchmarks/published/discovery.py checks in full: 100 peers or fewer, and one seed."""

from functools import cache
from itertools import pairwise

import pytest
from swarms import figures

STEADY = 1 - (50 / 2 + 2) / 240
measured = cache(figures)


def gir(policy, count=100, duration=None, **keys):
    return measured(policy, count, duration or (5000 if policy in ("fbn", "pbn", "xbn") else 3000), **keys)["gir_mean"]


def falling(values):
    return all(a > b for a, b in pairwise(values))


@pytest.mark.parametrize(
    ("policy", "expected", "band"),
    [
        ("random", 0.244, 0.015),
        ("bn", 0.242, 0.015),
        ("fbn", 0.43, 0.04),
        ("super-peer", 0.55, 0.04),
        ("hierarchical", 0.56, 0.06),
        ("pbn", 0.60, 0.04),
        ("xbn", 0.71, 0.04),
    ],
)
def test_the_baseline_at_100_peers(policy, expected, band):
    assert gir(policy) == pytest.approx(expected, abs=band)


def test_r3_r7_r9_the_order_of_the_policies():
    assert gir("bn") == pytest.approx(gir("random"), abs=0.015)
    assert gir("pbn") >= gir("hierarchical") - 0.05
    assert gir("xbn") >= max(gir("pbn"), gir("hierarchical")) + 0.06


def test_r1_r2_n_random_rises_with_its_fanout():
    found = [gir("n-random", duration=1000, fanout=fanout) for fanout in (6, 3, 1)]
    assert 0.45 <= found[0] <= 0.61
    assert falling(found)


def test_r4_r6_shorter_learning_hurts_and_weighing_resources_helps():
    assert gir("bn", 60, 3000, period=30, push="none") - gir("fbn", 60, 3000) >= 0.08
    assert gir("fbn", 60, 3000, c=1) - gir("fbn", 60, 3000) >= 0.05


def test_r10_on_a_clique_the_hierarchy_wins():
    assert falling([gir(policy, 40, 2000, topology="clique") for policy in ("hierarchical", "xbn", "pbn")])


def test_r11_fbn_is_the_same_on_every_topology():
    found = [gir("fbn", 30, 2500, topology=topology) for topology in ("exponential", "clique", "ring")]
    assert max(found) - min(found) <= 0.03


def test_r12_r13_more_super_peers_are_worse_and_a_faster_exchange_makes_up():
    assert falling([gir("super-peer", duration=1000, super_peers=share) for share in (0.02, 0.05, 0.2)])
    assert falling([gir("super-peer", duration=1000, super_peers=0.2, exchange=period) for period in (10, 40, 80)])


def test_r14_the_root_matters_except_on_a_clique():
    graph, clique = (
        [gir("hierarchical", 30, 600, topology=topology, root=root) for root in range(0, 30, 3)]
        for topology in ("exponential", "clique")
    )
    assert max(graph) - min(graph) >= 0.04
    assert max(clique) - min(clique) <= 0.025


@pytest.mark.parametrize(("churn", "least"), [({}, 0.82), ({"up_s": 3600}, 0.78), ({"up_s": 600}, 0.67)])
def test_tide_beats_xbn_at_no_more_cost(churn, least):
    tide, xbn = (measured(policy, 40 if churn else 100, 5000, **churn) for policy in ("tide", "xbn"))
    assert tide["gir_mean"] >= max(least, xbn["gir_mean"] + 0.1)
    assert tide["model_bytes_per_host_minute"] <= xbn["model_bytes_per_host_minute"]
    assert tide["messages_per_host_minute"] <= 1.02 * xbn["messages_per_host_minute"]
    assert tide["peak_load"] <= 6
    assert churn or tide["gir_steady"] == pytest.approx(STEADY, abs=0.015)
