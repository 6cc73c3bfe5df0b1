import math
from collections import Counter
from pathlib import Path

import networkx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from outside import data_file

import gridloom
from gridloom import InputError
from gridloom.cli.inspection import inspect_file
from gridloom.readers.describe import describe_file
from gridloom.readers.graphs.graph import read_graph

GML = """\
# Three sites on the equator, and a junction.
graph [
  node [ id 0 label "West" Latitude 0 Longitude -9 ]
  node [ id 1 label "S&#227;o Tom&#233;" Latitude 0 Longitude 0 graphics [ x 1.5 ] ]
  node [ id 2 label "None" hyperedge 1 ]
  node [ id 3 label "East" Latitude 0.0 Longitude 18 ]
  edge [ source 0 target 1 LinkSpeedRaw 8E6 ]
  edge [ source 1 target 2 LinkLabel "OC-3c" ]
  edge [ source 2 target 3 ]
]
"""
GRAPHML = """\
<?xml version="1.0"?><graphml xmlns="http://graphml.graphdrawing.org/xmlns">
<key id="a" for="node" attr.name="label"/><key id="b" for="node" attr.name="lat"/>
<key id="c" for="node" attr.name="lon"/><key id="d" for="edge" attr.name="bandwidth"/>
<key id="e" for="node" attr.name="hyperedge"><default>false</default></key>
<graph edgedefault="undirected">
<node id="0"><data key="a">West</data><data key="b">0</data><data key="c">-9</data></node>
<node id="1"><data key="a">São Tomé</data><data key="b">0</data><data key="c">0</data></node>
<node id="2"><data key="a">None</data><data key="e">true</data></node>
<node id="3"><data key="a">East</data><data key="b">0,0</data><data key="c">18</data></node>
<edge source="0" target="1"><data key="d">8 Mbit/s</data></edge>
<edge source="1" target="2"><data key="d">155.52 Mbps</data></edge>
<edge source="2" target="3"/>
</graph></graphml>
"""
NINE_DEGREES_S = math.pi * 6371 / 20 / 200_000


def edited(text, old, new):
    assert old in text
    return text.replace(old, new, 1)


@pytest.mark.parametrize(
    "text",
    [GML, GRAPHML, "\ufeff" + GML.replace("\n", "\r\n"), GML.replace("node", "NODE").replace("Latitude", "latitude")],
)
def test_latency_follows_distance_and_a_junction_lies_between_its_neighbours(saved, text):
    topology = read_graph(saved(text))
    assert [(site.name, site.takes_hosts) for site in topology.sites] == [
        ("West", True),
        ("São Tomé", True),
        ("None", False),
        ("East", True),
    ]
    assert [edge.bandwidth for edge in topology.edges] == [1e6, pytest.approx(19.44e6), None]
    assert [edge.latency for edge in topology.edges] == pytest.approx([NINE_DEGREES_S] * 3)
    assert describe_file(saved(text))[0] == "topology"


@pytest.mark.parametrize(
    ("old", "new", "warning"),
    [
        ("", "", "1 edge has no speed"),
        ("", "", "1 edge has a speed only in a label"),
        ("", "", "3 edges have no latency"),
        ("", "", "1 node (None) has no coordinates"),
        ("  edge", "  node [ id 9 ]\n  edge", "1 node (9) has no path to the largest part"),
        ("  edge", "  edge [ source 1 target 0 ]\n  edge", "1 edge has the same ends as another"),
        ("  edge", "  edge [ source 1 target 1 ]\n  edge", "1 edge has both ends at one node"),
        ("graph [", "graph [ directed 1", "the graph is directed"),
        ("target 3", "target 3 delay 5", "line 9: 1 edge has a latency or delay without a unit"),
    ],
)
def test_what_is_assumed_is_reported(saved, old, new, warning):
    assert any(warning in text for text in read_graph(saved(edited(GML, old, new))).warnings)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (edited(GML, "target 3", "target 4"), "line 9: no node has the id '4'"),
        (edited(GML, "id 3", "id 0"), "line 6: the node on line 3 has the id '0' too"),
        (edited(GML, "source 2 ", ""), "line 9: the edge has no source"),
        (edited(GML, "-9 ]", "-9"), "line 4: this node is inside the node from line 3"),
        (edited(GML, "-9 ]", "-9 ] ]"), "line 4: this node is outside graph"),
        (edited(GML, "Latitude 0 ", "Latitude 91 "), "line 3: '91' is not a latitude"),
        (edited(GML, "Latitude 0 ", ""), "line 3: the node has no latitude"),
        (edited(GML, "8E6", "0"), "line 7: '0' is not allowed"),
        (edited(GML, '"OC-3c"', '"OC-3c'), "line 8: a quote is never closed"),
        (GML[:-2], "line 2: the file ends inside this graph"),
        (GML + GML, "line 12: this is a second graph"),
        ("a [ " * 100, "nested over 64 deep"),
        ("", "the file has no nodes"),
        (edited(GRAPHML, 'key="d"', 'key="z"'), "line 10: no <key> above has the id 'z'"),
        (edited(GRAPHML, "8 Mbit/s", "8 Mbsp"), "line 10: 'Mbsp' in '8 Mbsp' is not a unit"),
        (edited(GRAPHML, '<edge source="2"', '<egde source="2"'), "line 12: <egde> is not read. Did you mean"),
        (edited(GRAPHML, "</node>", ""), "the XML is malformed"),
    ],
)
def test_a_mistake_is_named_with_its_line(saved, text, message):
    with pytest.raises(InputError, match=message):
        read_graph(saved(text))


@given(st.sampled_from([GML, GRAPHML]), st.data())
def test_a_damaged_file_is_read_or_refused(text, data):
    start = data.draw(st.integers(0, len(text)))
    Path("damaged").write_text(text[:start] + text[start + data.draw(st.integers(1, 30)) :], encoding="utf-8")
    try:
        topology = read_graph(Path("damaged"))
    except InputError:
        return
    assert all(math.isfinite(latency) for latency in topology.backbone(1, 0).distances(0)[1])


def on_file(path, **network):
    changes = [f"network.file={path}", "network.topology=", "network.bandwidth=1kBps", "hosts.peers.count=7"]
    return changes + [f"network.{key}={value}" for key, value in network.items()]


def test_hosts_attach_where_they_are_told_and_links_without_a_speed_get_the_scenarios(saved):
    changes = on_file(saved(GML, "net.gml"), attach='{ peers = "west", "peers-6" = 3 }')
    facts, _ = inspect_file("discovery", changes, ("peers-0", "peers-6"), "1kB")
    assert [(link["name"], link["bandwidth_Bps"]) for link in facts["links"][1:]] == [
        ("West > São Tomé", 1e6),
        ("São Tomé > None", pytest.approx(19.44e6)),
        ("None > East", 1000),
        ("peers-6 down", 1000),
    ]
    assert facts["latency_s"] == pytest.approx(3 * NINE_DEGREES_S + 20e-6)
    with pytest.raises(InputError, match=r"network\.attach\.peers: there is no site 'Wset'. Did you mean 'West'"):
        gridloom.run("discovery", set=on_file(saved(GML, "net.gml"), attach='{ peers = "Wset" }'))


def test_other_hosts_are_spread_evenly_over_the_sites(saved):
    changes = on_file(saved(GML, "net.gml"), attach='{ "peers-6" = "None" }')
    routes = [inspect_file("discovery", changes, (f"peers-{k}", "peers-6"), "1kB")[0] for k in range(6)]
    sites = Counter(route["links"][1]["name"].partition(" > ")[0] for route in routes)
    assert sites == {"West": 2, "São Tomé": 2, "East": 2}


def test_a_graph_without_places_takes_the_scenarios_latency(saved):
    path = saved("\n".join(networkx.generate_graphml(networkx.path_graph(4))), "line.xml")
    changes = on_file(path, latency="1s", attach="{ peers = [0, 3] }")
    assert inspect_file("discovery", changes, ("peers-0", "peers-1"), "1kB")[0]["latency_s"] == 5


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("Abilene.gml", (11, 14, 0, 0, 0)),
        ("Geant2012.graphml", (40, 61, 3, 22, 0)),
        ("Kdl.gml", (754, 899, 28, 899, 4)),
    ],
)
def test_the_topology_zoos_files_carry_discovery_and_boinc(name, counts):
    path = data_file(f"topology-zoo/{name}")
    facts = read_graph(path).facts
    keys = ("nodes", "edges", "nodes_without_coordinates", "edges_without_speed", "parallel_edges")
    assert tuple(facts[key] for key in keys) == counts
    result = gridloom.run("discovery", set={"network.file": str(path), "duration": 600, "discovery.warmup": 300})
    assert result.summary["discovery"]["gir_steady"] > 0.85
    assert "network.topology has no effect beside network.file." in result.summary["warnings"]
    boinc = gridloom.run("boinc", set={"network.file": str(path), "duration": "1d"}).summary["boinc"]
    assert boinc["projects"]["burst"]["units_done"] > 0


def test_new_york_is_1146_km_from_chicago():
    facts, _ = inspect_file(str(data_file("topology-zoo/Abilene.gml")), [], ("new york", "Chicago"), "1MB")
    assert facts["latency_s"] == pytest.approx(1146 / 200_000, rel=0.002)
    assert facts["bandwidth_Bps"] * 8 == pytest.approx(9953.28e6)


def test_one_place_gives_no_distance_and_a_known_speed_wins_and_a_label_may_clash_with_an_id(saved):
    nodes = 'node [ id 0 label "1" lat 5 lon 5 ] node [ id 1 label "B" ]'
    edges = "edge [ source 0 target 1 ] edge [ source 1 target 0 LinkSpeedRaw 80 ]"
    topology = read_graph(saved(f"graph [ {nodes} {edges} ]"))
    assert [(link.bandwidth, link.latency) for link in topology.backbone(math.inf, 7).links(0, 1)] == [(10, 7)]
    assert (topology.find("1 #0"), topology.find("b")) == (0, 1)
    with pytest.raises(InputError, match="2 sites have '1' as their label or id"):
        topology.find("1")
