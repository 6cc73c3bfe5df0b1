from itertools import pairwise

import numpy as np
import pytest
from discovery_scenarios import of_kind, peer_scenario, run_figures, traced_messages

import gridloom
from gridloom.agents.discovery.settings.policy import POLICIES

pytestmark = pytest.mark.quick


@pytest.mark.parametrize(
    ("policy", "period", "polls", "pushes"),
    [("random", 60, 1, 1), ("n-random", 120, 6, 6), ("bn", 60, 1, 1), ("fbn", 30, 1, 0), ("pbn", 60, 1, 1)],
)
def test_timers_and_payloads(policy, period, polls, pushes):
    messages = traced_messages(peer_scenario(policy, 8, 600))
    times = [message.time_s for message in of_kind(messages, "Poll", 0)][::polls]
    assert np.diff(times) == pytest.approx([period] * (600 // period - 1))
    assert len(of_kind(messages, "Push")) == pushes * 8 * 600 // period
    assert {message.records for message in of_kind(messages, "Poll")} == {1}
    assert max(message.records for message in of_kind(messages, "Reply")) == 8
    assert {message.records > 1 for message in of_kind(messages, "Push")} <= {policy == "pbn"}
    assert all(sender != receiver for _, sender, receiver, _, _ in messages)


def test_a_push_waits_for_the_poll_and_a_late_reply_is_merged():
    messages = traced_messages(peer_scenario("random", 2, 120, faults=[{"delay": 4}], push_offset=2))
    assert of_kind(messages, "Push", 0)[0].time_s - of_kind(messages, "Poll", 0)[0].time_s == pytest.approx(5 + 2)
    late = run_figures("super-peer", 10, 600, faults=[{"delay": 4}])
    assert late["polls_failed"] >= 85
    assert late["gir_mean"] > 0.6


def test_a_crash_empties_the_table_and_keeps_the_phase():
    messages = traced_messages(peer_scenario("pbn", 8, 900, faults=[{"crash": "peers-0", "at": 500, "for": 77}]))
    assert len({round(message.time_s % 60, 6) for message in of_kind(messages, "Poll", 0)}) == 1
    assert next(message for message in messages if message.sender == 0 and message.time_s > 500).records <= 2


@pytest.mark.parametrize("policy", POLICIES)
def test_equal_seeds_give_equal_runs_encoded_or_not_on_the_same_grid_under_every_policy(policy):
    scenario = peer_scenario(policy, 12, 400, up_s=300, faults=[{"skew": 0.2}, {"duplicate": 0.1}])
    runs = [
        gridloom.run(scenario),
        gridloom.run(scenario, encode=True),
        gridloom.run(scenario, set={"discovery.policy": "bn"}),
    ]
    assert all(runs[0].summary[key] == runs[1].summary[key] for key in ("digest", "discovery"))
    for table, column in (("hosts", "on_s"), ("discovery_peers", "resources")):
        assert all(a == b for a, b in pairwise([row[column] for row in run.tables[table]] for run in runs))
