from collections import Counter

import networkx
import pytest
from discovery_scenarios import of_kind, peer_scenario, traced_messages

import gridloom
from gridloom.agents.discovery import Hierarchical, SuperPeer

pytestmark = pytest.mark.quick


def parents_of(policy, count, topology, **keys):
    class ParentReporter(policy):
        def on_end(self):
            self.row("tree", parent=self.layout.parents[self.index])

    return [
        row["parent"] for row in gridloom.run(peer_scenario(ParentReporter, count, 1, topology, **keys)).tables["tree"]
    ]


def test_the_hierarchy_by_hand_on_a_ring():
    # All are equally central, so peer 0 is the root. Peers 1, 2, 3, 12 and 13 are within three links of it.
    assert parents_of(Hierarchical, 14, "ring") == [0, 0, 0, 0, 2, 3, 2, 3, 12, 13, 12, 13, 0, 0]
    assert parents_of(Hierarchical, 14, "clique", root="peers-5") == [5] * 14
    # Of 60, a tenth is six: five are too few, so the reach grows to four links.
    assert parents_of(Hierarchical, 60, "ring").count(0) == 1 + 9


def test_the_root_is_the_most_central_peer():
    networkx.write_gml(networkx.path_graph(5), "line.gml")
    scenario = peer_scenario("hierarchical", 5, 60) | {
        "network": {"file": "line.gml", "attach": {"peers": [0, 1, 4, 2, 3]}}
    }
    assert sorted((message.sender, message.receiver) for message in of_kind(traced_messages(scenario), "Poll")) == [
        (0, 1),
        (1, 3),
        (2, 4),
        (4, 3),
    ]


def test_super_peers_lead_equal_arcs_of_a_ring_from_their_middles():
    parents = parents_of(SuperPeer, 40, "ring", super_peers=0.1)
    assert sorted(Counter(parents).values()) == [10] * 4
    assert sorted((peer - parent + 4) % 40 for peer, parent in enumerate(parents)) == sorted([*range(10)] * 4)


def test_super_peers_poll_only_each_other_and_never_push():
    messages = traced_messages(peer_scenario("super-peer", 20, 400, super_peers=0.15))
    super_peers = {message.receiver for message in of_kind(messages, "Push")}
    assert len(super_peers) == 3
    assert {message.receiver for message in of_kind(messages, "Poll")} == super_peers
    own = Counter(message.kind for message in messages if message.sender in super_peers)
    assert (own["Poll"], own["Push"]) == (30, 0)


def test_too_many_super_peers_for_the_sites_are_reported():
    warnings = gridloom.run(peer_scenario("super-peer", 100, 60, super_peers=0.9)).summary["warnings"]
    assert any("there are 50 super-peers, not 90" in text for text in warnings)


def test_a_crowded_site_is_one_part_and_metis_prints_nothing(capfd):
    networkx.write_gml(networkx.cycle_graph(10), "ring.gml")
    network = {"file": "ring.gml", "attach": {"peers-??": 0}}
    messages = traced_messages(peer_scenario("super-peer", 100, 60, super_peers=0.08) | {"network": network})
    assert (
        len(
            {message.sender for message in of_kind(messages, "Poll")}
            - {message.sender for message in of_kind(messages, "Push")}
        )
        == 8
    )
    assert capfd.readouterr().out == ""
