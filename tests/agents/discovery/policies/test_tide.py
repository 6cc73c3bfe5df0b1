import inspect
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from discovery_scenarios import peer_scenario, run_figures, series, traced_messages
from hypothesis import given
from hypothesis import strategies as st

import gridloom
from gridloom.agents.discovery import Tide
from gridloom.agents.discovery.policies.tide import Sweep, slots_needed

STEADY = 1 - (50 / 2 + 2) / 240


@given(st.integers(-1, 10**6), st.integers(2, 9), st.lists(st.booleans(), min_size=2, max_size=80))
def test_a_parent_is_the_largest_key_a_level_down_or_else_the_smallest_below(epoch, branching, view):
    sweep = Sweep(1, epoch, len(view), branching)
    keys, latest = sweep.keys.tolist(), slots_needed(len(view), branching) - 0.5 + 1e-9
    for peer, own in enumerate(keys):
        below = [key for key, seen in zip(keys, view, strict=True) if seen and key < own]
        expected = max((key for key in below if key <= own / branching), default=min(below, default=None))
        parent = sweep.parent(peer, np.array(view))
        assert (None if parent is None else keys[parent]) == expected
        assert sweep.fire_slots[peer] + 1 <= sweep.repair_slots[peer] <= latest


def test_keys_are_uniform_and_new_in_each_epoch_and_run():
    keys = [Sweep(seed, epoch, 10_000, 8).keys for seed, epoch in ((1, 0), (1, 1), (2, 0))]
    assert np.sort(keys[0]) == pytest.approx(np.linspace(0, 1, 10_000), abs=0.02)
    assert np.corrcoef([*keys, np.roll(keys[0], 1)]) == pytest.approx(np.eye(4), abs=0.04)


def test_an_epoch_is_one_sweep_up_and_down_that_reaches_everyone():
    epoch = [message for message in traced_messages(peer_scenario("tide", 40, 349)) if message.time_s >= 300]
    assert Counter(message.kind for message in epoch) == {"HeldPoll": 39, "Release": 39, "Poll": 1, "Reply": 1}
    assert {message.records for message in epoch if message.kind == "Release"} == {40}
    assert epoch[-1].time_s < 304.6


def test_children_of_a_crashed_parent_repair_and_a_returning_peer_joins():
    held_polls = [
        message
        for message in traced_messages(peer_scenario("tide", 40, 349))
        if message.time_s >= 300 and message.kind == "HeldPoll"
    ]
    root = int(Sweep(1, 6, 40, 8).keys.argmin())
    orphans = sum(message.receiver == root for message in held_polls)
    scenario = peer_scenario("tide", 40, 349, faults=[{"crash": f"peers-{root}", "at": 290, "for": 40}])
    epoch = [message for message in traced_messages(scenario) if message.time_s >= 300]
    assert Counter(message.kind for message in epoch)["Release"] == 39 - orphans
    assert [(message.time_s, message.kind) for message in epoch if message.sender == root] == [(330, "Poll")]
    assert series(gridloom.run(scenario), "gir")[308] > 0.85  # Records of the last epoch would give 1 - 58 / 240.


def test_it_heals_after_a_partition():
    gir = series(
        gridloom.run(peer_scenario("tide", 60, 1120, faults=[{"partition": "peers-[12]?", "at": 300, "for": 600}])),
        "gir",
    )
    assert gir[896] < 0.6
    assert gir[1057] > 0.95


def test_skew_beyond_half_a_slot_hurts_and_a_longer_slot_compensates():
    def steady(skew, slot):
        return run_figures("tide", 60, 1200, faults=[{"skew": skew}], slot=slot, warmup=400)["gir_steady"]

    assert steady(0.2, 0.5) == pytest.approx(STEADY, abs=0.015)
    assert steady(2, 0.5) < STEADY - 0.05 < steady(2, 4)


@pytest.mark.parametrize(("faults", "warned"), [([], False), ([{"delay": 0.7}], True)])
def test_messages_that_are_too_slow_for_the_slot_are_reported_and_churn_is_not(faults, warned):
    warnings = gridloom.run(peer_scenario("tide", 60, 600, up_s=600, faults=faults)).summary["warnings"]
    assert any("The slot is too short" in text for text in warnings) == warned


@pytest.mark.parametrize(
    "fault",
    [
        {"skew": 60, "at": 101, "for": 200},
        {"skew": "1h", "at": 101, "for": 20},
        {"pause": "*", "at": 100.5, "for": 333},
    ],
)
def test_every_peer_keeps_sweeping_after_its_clock_jumps_or_it_is_paused(fault):
    last = [
        message for message in traced_messages(peer_scenario("tide", 20, 799, faults=[fault])) if message.time_s >= 750
    ]
    assert {message.sender for message in last if message.kind in ("HeldPoll", "Poll")} == set(range(20))


def test_its_file_runs_as_a_users_policy():
    Path("mine.py").write_text(inspect.getsource(inspect.getmodule(Tide)))
    policies = ({"class": "mine.py:Tide", "params": {"epoch": "1 min"}}, {}), ("tide", {"epoch": 60})
    own, built_in = (
        gridloom.run(peer_scenario(policy, 20, 500, up_s=600, **keys)).summary for policy, keys in policies
    )
    assert own["digest"] == built_in["digest"]
