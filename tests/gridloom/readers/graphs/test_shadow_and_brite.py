import gzip

import pytest
from contract_agents import File, Listener

import gridloom
from gridloom.cli.inspection import inspect_file
from gridloom.model.errors import InputError
from gridloom.readers.describe import describe_file
from gridloom.readers.graphs.graph import read_graph
from gridloom.scenario.build import built
from gridloom.scenario.document import open_document

NODE = 'node [ id {} host_bandwidth_up "{}" host_bandwidth_down "{}" ]'
EDGE = 'edge [ source {} target {} latency "{} ms" packet_loss {} ]'
BRITE = """Topology: ( 3 Nodes, 2 Edges )
Model (1 - RTWaxman):  3 5 5 1  2  0.15 0.2 1 1 10.0 1024.0

Nodes: ( 3 )
0\t1\t3\t1\t1\t-1\tRT_NODE
1\t0\t3\t2\t2\t-1\tRT_NODE
2\t4\t3\t1\t1\t-1\tRT_NODE

Edges: ( 2 )
0\t1\t0\t3.0\t\t\t1.5\t8.0\t-1\t-1\tE_RT\tU
1\t2\t1\t4.0\t2.5E-1\t80.0\t-1\t-1\tE_RT\tU
"""


def shadow(nodes, edges):
    items = [NODE.format(k, *node) for k, node in enumerate(nodes)] + [EDGE.format(*edge) for edge in edges]
    return "graph [\n" + "\n".join(items) + "\n]"


class Stream(Listener):
    async def run(self):
        for k in range(400 * (self.host == "a-0")):
            self.send("x@b-0", File(1_000_000, str(k)))
            await self.sleep(2)


def scenario(path, hosts=None, **network):
    hosts = hosts or {"a": {}, "b": {}}
    agents = {"x": {"class": Stream, "on": list(hosts)}}
    return {"network": {"file": str(path), **network}, "hosts": hosts, "agents": agents}


@pytest.mark.parametrize(
    ("sites", "edge", "least", "most"),
    [(2, (0, 1, 50, 0.5), 170, 230), (1, (0, 0, 50, 0.0), 400, 400), (1, (0, 0, 50, 1), 0, 0)],
    ids=["between sites", "within a site", "all lost"],
)
def test_messages_take_the_edges_latency_and_loss_and_the_hosts_bandwidth(saved, sites, edge, least, most):
    run = gridloom.run(scenario(saved(shadow([("8 Mbit", "8 Mbit")] * sites, [edge]))), progress=False)
    flights = [row["time_s"] - 2 * int(row["what"]) for row in run.tables.get("notes", ())]
    assert least <= len(flights) <= most
    assert flights == pytest.approx([1.05] * len(flights))
    assert run.summary["messages_lost"] == 400 - len(flights)


def test_a_groups_bandwidth_wins_over_its_sites_and_that_over_the_networks(saved):
    path = saved(shadow([("16 Mbit", "2 Gbps"), ("", "")], [(0, 1, 1, 0), (0, 0, 7, 0)]))
    hosts = {"a": {}, "b": {"bandwidth": "5kBps"}, "c": {"upload": "6kBps"}, "d": {}, "e": {"adds_to": "a"}}
    attach = {"a": 0, "b": 0, "c": 0, "d": 1}
    with built(open_document(scenario(path, hosts, attach=attach, bandwidth="7kBps", upload="8kBps"))) as loaded:
        network = loaded.plan.network
        routes = [network.route(host, (host + 1) % 5).links for host in range(5)]
    assert [links[0].bandwidth for links in routes] == [2e6, 5e3, 6e3, 8e3, 2e6]
    assert [links[-1].bandwidth for links in routes] == [5e3, 250e6, 7e3, 250e6, 250e6]
    hops, latencies = network.backbone.distances(0)
    assert (list(hops), list(latencies), network.route(0, 0).latency) == ([1, 1], [0.007, 0.001], 0)


def test_the_losses_of_a_path_combine_and_a_self_loop_is_no_part_of_it(saved):
    path = saved(shadow([("8 Mbit", "4 Mbit")] * 3, [(0, 1, 1, 0.1), (1, 1, 9, 0.9), (1, 2, 2, 0.5)]))
    facts, (warning,) = inspect_file(str(path), [], ("0", "2"), "1MB")
    assert (facts["loss"], facts["transfer_time_s"]) == pytest.approx((0.55, 2.003))
    assert "3 edges have a packet loss" in warning


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("packet_loss 0", 'jitter "2 ms"', "a jitter, which is not modelled"),
        ('"4 Mbit"', "500", "a bandwidth without a unit"),
        ("id 0", "id 0 packetloss 0.01", "a packet loss, which is not used"),
    ],
)
def test_what_is_not_used_is_named(saved, old, new, words):
    (warning,) = read_graph(saved(shadow([("8 Mbit", "4 Mbit")], [(0, 0, 5, 0)]).replace(old, new))).warnings
    assert words in warning


@pytest.mark.parametrize(
    "content",
    [
        BRITE,
        gzip.compress(BRITE.replace("\n", "\r\n").encode()),
        BRITE.replace("\t\t\t", "\t").replace("\t", ","),
        BRITE.replace("\t", ";").replace(".", ","),
        BRITE[BRITE.index("Nodes:") :].replace("( ", "("),
        BRITE.replace("\nNodes:", "\0\nNodes:"),
    ],
    ids=range(6),
)
def test_brite_gives_milliseconds_and_megabits(saved, content):
    topology = read_graph(saved(content))
    assert ([edge[:4] for edge in topology.edges], topology.warnings) == (
        [(1, 0, 1e6, 0.0015), (2, 1, 1e7, 0.00025)],
        [],
    )
    kind, facts, _ = describe_file(saved(content))
    assert (kind, facts["format"]) == ("topology", "BRITE")
    assert inspect_file(str(saved(content)), [], ("0", "2"), "1MB")[0]["transfer_time_s"] == pytest.approx(1.00175)


def test_what_a_brite_file_lacks_is_named(saved):
    short, unknown = read_graph(saved(BRITE.replace("Edges: ( 2", "Edges: ( 3").replace("1.5", "-1.00"))).warnings
    assert ("line 9: 3 edges are announced, but 2" in short, "1 edge has neither a latency" in unknown) == (True, True)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (BRITE.replace("1\t2\t1\t4", "1\t9\t1\t4"), "line 11: no node has the id '9'"),
        (BRITE[:-22], "line 11: .* is not an edge's id"),
        (shadow([("8 Mbit", "8 Mb")], []), "line 2: 'Mb' could be bits or bytes"),
        (shadow([("8 Mbit", "8 Mbit")], [(0, 0, 5, 50)]), "line 3: '50' is above 1"),
    ],
    ids=range(4),
)
def test_a_bad_file_is_refused_with_its_line(saved, text, complaint):
    with pytest.raises(InputError, match=complaint):
        read_graph(saved(text))
