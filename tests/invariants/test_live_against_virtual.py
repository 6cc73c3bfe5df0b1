"""Live runs on 1, 2 and 3 nodes have the virtual figures. benchmarks/live_agreement.py runs more."""

import copy

import pytest
from live_checks import CASES, UNLIMITED, differences, summary_of
from random_scenarios import KINDS, scenario


@pytest.mark.parametrize("nodes", [1, 2, 3])
def test_a_link_is_shared_among_the_flows_of_all_nodes(nodes):
    """Six files cross 10 Mbit/s at once in 6 s. With two latencies of 12 ms, 49 such rounds fit in 300 s."""
    live = summary_of(CASES / "pipe.toml", live=True, nodes=nodes, speedup=UNLIMITED)
    assert live["records"]["Mbit"]["sum"] == 49 * 6 * 10
    assert differences(summary_of(CASES / "pipe.toml"), live) == []


@pytest.mark.parametrize("nodes", [1, 2, 3])
def test_servers_on_different_nodes_share_a_backbone(nodes):
    """In 10 min, 10 Mbit/s carry at most 150 inputs of 5 MB."""
    live = summary_of(CASES / "backbone.toml", live=True, nodes=nodes, speedup=UNLIMITED)
    assert 135 < live["boinc"]["projects"]["p"]["units_done"] <= 150
    assert differences(summary_of(CASES / "backbone.toml"), live) == []


def test_a_speedup_that_the_nodes_cannot_reach_changes_no_figure():
    live = summary_of(CASES / "all.toml", live=True, nodes=2, speedup=5000)
    assert (live["complete"], live["raap"]["tasks_settled"]) == (True, 300)
    assert 0 < live["speedup_achieved"] <= live["speedup"] == 5000
    assert differences(summary_of(CASES / "all.toml"), live) == []


@pytest.mark.parametrize("seed", range(1, len(KINDS) + 1))
def test_a_random_scenario_has_its_virtual_figures(seed):
    live = summary_of(scenario(seed), live=True, nodes=(3, 2, 3, 2, 1)[seed % 5], speedup=UNLIMITED)
    assert differences(summary_of(scenario(seed)), live) == []


def test_a_small_difference_is_noticed():
    virtual = summary_of(CASES / "pipe.toml")
    changed, failed = copy.deepcopy(virtual), virtual | {"error": {"text": "a node ended"}}
    changed["records"]["transfer_s"]["mean"] *= 1.001
    assert [len(differences(virtual, other)) for other in (virtual, changed, failed)] == [0, 1, 1]
