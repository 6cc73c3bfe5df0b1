from collections import Counter
from itertools import pairwise

import networkx
import numpy as np
import pytest
from swarms import figures, sent, swarm

import gridloom
from gridloom.agents.discovery import BN, PBN, Hierarchical, Records, SuperPeer
from gridloom.agents.discovery.policies import POLICIES


def of(messages, kind, sender=None):
    return [message for message in messages if message[3] == kind and sender in (None, message[1])]


@pytest.mark.parametrize(
    ("policy", "period", "polls", "pushes"),
    [("random", 60, 1, 1), ("n-random", 120, 6, 6), ("bn", 60, 1, 1), ("fbn", 30, 1, 0), ("pbn", 60, 1, 1)],
)
def test_timers_and_payloads(policy, period, polls, pushes):
    messages = sent(swarm(policy, 8, 600))
    times = [message[0] for message in of(messages, "Poll", 0)][::polls]
    assert np.diff(times) == pytest.approx([period] * (600 // period - 1))
    assert len(of(messages, "Push")) == pushes * 8 * 600 // period
    assert {message[4] for message in of(messages, "Poll")} == {1}
    assert max(message[4] for message in of(messages, "Reply")) == 8
    assert {message[4] > 1 for message in of(messages, "Push")} <= {policy == "pbn"}
    assert all(sender != receiver for _, sender, receiver, _, _ in messages)


def test_a_push_waits_for_the_poll_and_a_late_reply_is_merged():
    messages = sent(swarm("random", 2, 120, faults=[{"delay": 4}], push_offset=2))
    assert of(messages, "Push", 0)[0][0] - of(messages, "Poll", 0)[0][0] == pytest.approx(5 + 2)
    late = figures("super-peer", 10, 600, faults=[{"delay": 4}])
    assert late["polls_failed"] >= 85
    assert late["gir_mean"] > 0.6


def test_a_crash_empties_the_table_and_keeps_the_phase():
    messages = sent(swarm("pbn", 8, 900, faults=[{"crash": "peers-0", "at": 500, "for": 77}]))
    assert len({round(message[0] % 60, 6) for message in of(messages, "Poll", 0)}) == 1
    assert next(message for message in messages if message[1] == 0 and message[0] > 500)[4] <= 2


def layout(policy, count, topology, **keys):
    class Showing(policy):
        def on_end(self):
            self.row("tree", parent=self.layout.parents[self.index])

    return [row["parent"] for row in gridloom.run(swarm(Showing, count, 1, topology, **keys)).tables["tree"]]


def test_the_hierarchy_by_hand_on_a_ring():
    # All are equally central, so peer 0 is the root. Peers 1, 2, 3, 12 and 13 are within three links of it.
    assert layout(Hierarchical, 14, "ring") == [0, 0, 0, 0, 2, 3, 2, 3, 12, 13, 12, 13, 0, 0]
    assert layout(Hierarchical, 14, "clique", root="peers-5") == [5] * 14
    # Of 60, a tenth is six: five are too few, so the reach grows to four links.
    assert layout(Hierarchical, 60, "ring").count(0) == 1 + 9


def test_the_root_is_the_most_central_peer():
    networkx.write_gml(networkx.path_graph(5), "line.gml")
    scenario = swarm("hierarchical", 5, 60) | {"network": {"file": "line.gml", "attach": {"peers": [0, 1, 4, 2, 3]}}}
    assert sorted(message[1:3] for message in of(sent(scenario), "Poll")) == [(0, 1), (1, 3), (2, 4), (4, 3)]


def test_super_peers_lead_equal_arcs_of_a_ring_from_their_middles():
    parents = layout(SuperPeer, 40, "ring", super_peers=0.1)
    assert sorted(Counter(parents).values()) == [10] * 4
    assert sorted((peer - parent + 4) % 40 for peer, parent in enumerate(parents)) == sorted([*range(10)] * 4)


def test_super_peers_poll_only_each_other_and_never_push():
    messages = sent(swarm("super-peer", 20, 400, super_peers=0.15))
    tops = {message[2] for message in of(messages, "Push")}
    assert len(tops) == 3
    assert {message[2] for message in of(messages, "Poll")} == tops
    own = Counter(message[3] for message in messages if message[1] in tops)
    assert (own["Poll"], own["Push"]) == (30, 0)


def test_too_many_super_peers_for_the_sites_are_reported():
    warnings = gridloom.run(swarm("super-peer", 100, 60, super_peers=0.9)).summary["warnings"]
    assert any("there are 50 super-peers, not 90" in text for text in warnings)


def test_a_crowded_site_is_one_part_and_metis_prints_nothing(capfd):
    networkx.write_gml(networkx.cycle_graph(10), "ring.gml")
    network = {"file": "ring.gml", "attach": {"peers-??": 0}}
    messages = sent(swarm("super-peer", 100, 60, super_peers=0.08) | {"network": network})
    assert len({message[1] for message in of(messages, "Poll")} - {message[1] for message in of(messages, "Push")}) == 8
    assert capfd.readouterr().out == ""


class Scoring(PBN):
    async def run(self):
        if self.index == 0:
            columns = [np.array(v, t).tobytes() for v, t in (([1, 2, 4], "<u4"), ([0] * 3, "<f4"), ([6, 9, 9], "<f4"))]
            self.merge(Records(3, columns[0], columns[1], (columns[2],)))
            self.row("seen", what=str(self.neighbours.scores().tolist()))
            self.row("seen", what=str([self.neighbours.best() for _ in range(4)]))
            self.on_failure(2)
            self.row("seen", what=str([self.neighbours.best() for _ in range(2)]))
            await self.sleep(1)
            await self.poll(2)
            self.row("seen", what=str(np.flatnonzero(self.neighbours.members()).tolist()))


def test_scores_repeat_control_and_failure_by_hand():
    scenario = swarm(Scoring, 8, 2, "ring", resources=[1, 2, 3, 4, 3, 1, 1, 1], b=0.1, c=0.5, beta=2)
    rows = gridloom.run(scenario).tables["seen"]
    scores, chosen, after_failure, members = (eval(row["what"], {"inf": np.inf}) for row in rows)
    expected = [-np.inf] * 8
    for peer, info, links, resources in ((1, 6, 2, 2), (2, 9, 3, 3), (4, 9, 4, 3)):
        expected[peer] = info / (16 * 8) - 0.1 * links / (2 * 5) + 0.5 * resources / 16
    assert scores == pytest.approx(expected)
    assert (chosen, after_failure, members) == ([2, 4, 2, 4], [1, 4], [1, 2, 4])


class Marking(BN):
    def poll_target(self):
        known, target = int(self.neighbours.members().sum()), super().poll_target()
        if self.index == 0:
            self.row("polls", known=known, best=bool(known) and target == self.neighbours.scores().argmax())
        return target


@pytest.mark.parametrize(("keys", "done"), [({}, lambda k, known: known >= 15), ({"cap": 4}, lambda k, known: k > 4)])
def test_learning_ends_at_the_coverage_or_the_cap(keys, done):
    rows = gridloom.run(swarm(Marking, 20, 4000, epsilon=0, **keys)).tables["polls"]
    stages = [[row["best"] for k, row in enumerate(rows) if done(k, row["known"]) == over] for over in (False, True)]
    assert sum(stages[0]) < len(stages[0]) / 2
    assert set(stages[1]) == {True}


def test_xbn_explores_through_its_hub_and_pushes_at_random_after_a_failure():
    messages = sent(swarm("xbn", 10, 1200, epsilon=1, faults=[{"crash": "peers-3", "at": 600}]))
    assert {message[2] for message in of(messages, "Poll") if message[1] != 3} == {3}
    assert {message[2] for message in of(messages, "Push") if message[1] != 3 and message[0] < 600} == {3}
    assert len({message[2] for message in of(messages, "Push") if message[0] > 610}) == 10


@pytest.mark.parametrize("policy", POLICIES)
def test_equal_seeds_give_equal_runs_encoded_or_not_on_the_same_grid_under_every_policy(policy):
    scenario = swarm(policy, 12, 400, up_s=300, faults=[{"skew": 0.2}, {"duplicate": 0.1}])
    runs = [
        gridloom.run(scenario),
        gridloom.run(scenario, encode=True),
        gridloom.run(scenario, set={"discovery.policy": "bn"}),
    ]
    assert all(runs[0].summary[key] == runs[1].summary[key] for key in ("digest", "discovery"))
    for table, column in (("hosts", "on_s"), ("discovery_peers", "resources")):
        assert all(a == b for a, b in pairwise([row[column] for row in run.tables[table]] for run in runs))
