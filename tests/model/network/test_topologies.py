from itertools import product
from random import Random

import networkx
import pytest
from contract_agents import Actor, File, Listener, assert_notes
from hypothesis import given
from hypothesis import strategies as st

import gridloom
from gridloom.cli.inspection import inspect_file
from gridloom.model.network import backbones
from gridloom.model.network.backbones import BackboneLink, Clique, Mesh, Ring
from gridloom.model.network.topologies import exponential_links

pytestmark = pytest.mark.quick


def sites_along(links):
    """The sites along some links, which must join up."""
    ends = [[int(name.removeprefix("router-")) for name in link.name.split(" > ")] for link in links]
    assert [end[0] for end in ends[1:]] == [end[1] for end in ends[:-1]]
    return [ends[0][0], *(end[1] for end in ends)]


def assert_shortest(backbone, graph):
    lengths = dict(networkx.all_pairs_dijkstra_path_length(graph))
    for a, b in product(graph, graph):
        hops, latency = backbone.distances(a)
        assert latency[b] == pytest.approx(lengths[a][b])
        if a != b:
            links = backbone.links(a, b)
            assert (len(links), sum(link.latency for link in links)) == (hops[b], pytest.approx(lengths[a][b]))
            sites = sites_along(links)
            assert (sites[0], sites[-1]) == (a, b)
            assert networkx.is_path(graph, sites)
            assert sites_along(backbone.links(b, a)) == sites[::-1]


@pytest.mark.parametrize("size", [2, 3, 6, 7])
def test_rings_and_cliques_route_by_shortest_paths(size):
    assert_shortest(Ring(size, 1, 1), networkx.cycle_graph(size))
    assert_shortest(Clique(size, 1, 1), networkx.complete_graph(size))


@given(st.integers(2, 9), st.integers(0, 10**6), st.booleans())
def test_any_graph_routes_by_least_latency_with_or_without_kept_trees(size, seed, keeps_trees):
    random = Random(seed)
    pairs = [(k, random.randrange(k)) for k in range(1, size)]
    pairs += [(random.randrange(size), random.randrange(size)) for _ in range(size)]
    edges = [BackboneLink(a, b, 1, random.randrange(4)) for a, b in pairs if a != b]
    graph = networkx.MultiGraph([(edge.a, edge.b, {"weight": edge.latency}) for edge in edges])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(backbones, "MAX_NODES_KEPT", size if keeps_trees else 0)
        assert_shortest(Mesh(size, lambda: edges), graph)


@given(st.integers(1, 60), st.integers(0, 10**6))
def test_an_exponential_topology_is_connected_and_simple(size, seed):
    edges = exponential_links(size, 2.5, 1, 1, Random(seed))
    graph = networkx.empty_graph(size)
    graph.add_edges_from(edge[:2] for edge in edges)
    assert networkx.is_connected(graph)
    assert (graph.number_of_edges(), networkx.number_of_selfloops(graph)) == (len(edges), 0)


def test_an_exponential_topology_has_the_expected_mean_degree():
    # The mean of ceil(X) is 1 / (1 - exp(-1 / 2.5)) = 3.03, and joining the components adds a little.
    assert 2 * len(exponential_links(5000, 2.5, 1, 1, Random(1))) / 5000 == pytest.approx(3.06, abs=0.1)


class Sender(Actor):
    async def run(self):
        self.send(self.peers("b")[self.index], File(1000, "file"))


@pytest.mark.parametrize("topology", ["ring", "clique", "exponential"])
def test_the_two_hosts_of_a_router_share_its_link_to_the_next(topology):
    scenario = {
        "network": {"topology": topology, "bandwidth": "100Bps", "latency": 1},
        "hosts": {"x": {"count": 2}, "y": {"count": 2, "latency": 2}},
        "agents": {"a": {"class": Sender, "on": "x"}, "b": {"class": Listener, "on": "y"}},
    }
    assert_notes(gridloom.run(scenario), "b", [(1 + 1 + 2 + 2000 / 100, "file")] * 2)


def test_inspect_follows_a_ring_the_short_way_round():
    changes = ["network.topology=ring", "hosts.peers.count=9"]
    facts, _ = inspect_file("discovery", changes, ("peers-1", "peers-8"), "1MB")
    assert [link["name"] for link in facts["links"]] == ["peers-1 up", "router-0 > router-4", "peers-8 down"]
    assert facts["transfer_time_s"] == pytest.approx(30e-6 + 8e6 / 1e10)
