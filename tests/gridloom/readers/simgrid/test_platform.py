import itertools
import math
import select
import socket
import tomllib
from pathlib import Path

import outside
import pytest
from manual import block

from gridloom.model.errors import InputError
from gridloom.readers.simgrid.platform import read_platform
from gridloom.scenario.build import built
from gridloom.scenario.document import open_document

HOSTS = '<host id="a" speed="1Gf"/><host id="b" speed="2Gf"/>'
LINK = '<link id="l" bandwidth="1MBps" latency="10ms"/>'
ROUTE = '<route src="a" dst="b"><link_ctn id="l"/></route>'
CLUSTER = '<cluster id="c" prefix="n" suffix="" speed="1Gf" bw="1MBps" lat="1ms" {}/>'


def document(*lines, routing="Full", version="4.1"):
    """The first of the lines is line 2."""
    return (
        f'<platform version="{version}"><zone id="z" routing="{routing}">\n' + "\n".join(lines) + "</zone></platform>"
    )


def names(route):
    return [link.name for link in route.links]


def outages(host, count=3):
    return list(itertools.islice(host.availability.outages(0, host.name), count))


def test_hosts_links_and_the_default_loopback(saved):
    path = saved(document(HOSTS, '<host id="c" speed="4Gf, 3Gf" pstate="1" core="8"/>', LINK, ROUTE))
    platform = read_platform(path)
    assert [(h.name, h.speed, h.cores) for h in platform.hosts] == [("a", 1e9, 1), ("b", 2e9, 1), ("c", 3e9, 8)]
    there, back, own = (platform.network.route(*pair) for pair in [(0, 1), (1, 0), (2, 2)])
    assert (there.latency, there.bandwidth, there.links) == (0.01, 1e6, back.links)
    assert (own.latency, own.bandwidth, own.links[0].shared) == (0, 1e10, False)
    assert (platform.files, platform.warnings) == ([path], [])
    with pytest.raises(InputError, match=r"line 1: there is no route from 'a' to 'c': the zone 'z' .* Add a route"):
        platform.network.route(0, 2)


@pytest.mark.parametrize(
    ("policy", "there", "back", "shared"),
    [
        ("SHARED", "l", "l", True),
        ("FATPIPE", "l", "l", False),
        ("SPLITDUPLEX", "l_DOWN", "l_UP", True),
        ("fullduplex", "l_DOWN", "l_UP", True),
    ],
)
def test_sharing_policies(saved, policy, there, back, shared):
    link = f'<link id="l" bandwidth="8Mbps" sharing_policy="{policy}"/>'
    network = read_platform(saved(document(HOSTS, link, ROUTE.replace("/>", ' direction="DOWN"/>')))).network
    found = [(link.name, link.shared, link.bandwidth) for link in network.route(0, 1).links + network.route(1, 0).links]
    assert found == [(there, shared, 1e6), (back, shared, 1e6)]


@pytest.mark.parametrize("routing", ["Full", "Floyd", "Dijkstra"])
def test_one_way_route_and_self_route(saved, routing):
    one_way, own = ROUTE.replace("<route", '<route symmetrical="no"'), ROUTE.replace('"b"', '"a"')
    network = read_platform(saved(document(HOSTS, LINK, one_way, own, routing=routing))).network
    assert [names(network.route(*pair)) for pair in [(0, 1), (0, 0), (1, 1)]] == [["l"], ["l"], ["__loopback__"]]
    with pytest.raises(InputError, match="no route from 'b' to 'a'"):
        network.route(1, 0)


def test_zone_without_routing(saved):
    network = read_platform(saved(document(HOSTS, routing="None"))).network
    assert names(network.route(1, 1)) == ["__loopback__"]
    with pytest.raises(InputError, match="routing other than None"):
        network.route(0, 1)


def test_cluster_links(saved):
    extras = 'radical="7-8,3" bb_bw="5MBps" bb_lat="2ms" bb_sharing_policy="FATPIPE" limiter_link="0.5MBps"'
    platform = read_platform(saved(f'<platform version="4">{CLUSTER.format(extras)}</platform>'))
    route = platform.network.route(0, 2)
    assert [host.name for host in platform.hosts] == ["n7", "n8", "n3"]
    assert names(route) == ["c_link_7_limiter", "c_link_7_UP", "c_backbone", "c_link_3_DOWN", "c_link_3_limiter"]
    assert [link.shared for link in route.links] == [True, True, False, True, True]
    assert (route.latency, route.bandwidth) == (pytest.approx(0.004), 5e5)
    assert platform.network.route(2, 1).links[0] is route.links[-1]


def test_old_names_spaced_ids_and_a_decimal_pstate_in_a_version_4_file(saved):
    saved("0 0.5", "half.txt")
    text = """\n\n<?xml version='1.0'?><!DOCTYPE platform SYSTEM "absent.dtd"><platform version="4">
    <AS id="w" routing="Full">
      <AS id="x" routing="None"><host id="my host" power="5e8" pstate="0.0" availability_file="half.txt"/></AS>
      <AS id="y" routing="None"><host id="2" power="1Gf" state_file=""/></AS>
      <link id="my link" bandwidth="1.25E8"/>
      <ASroute src="x" dst="y" gw_src="my host" gw_dst="2"><link_ctn id="my link"/></ASroute>
    </AS></platform>"""
    platform = read_platform(saved(text))
    first, second = platform.hosts
    assert (first.name, first.speed, *first.speed_profile.values, first.availability) == ("my host", 5e8, 0.5, None)
    assert (second.name, second.availability, names(platform.network.route(1, 0))) == ("2", None, ["my link"])


def test_profiles_from_files_and_traces(saved):
    state = saved("0 1\n5 0\nPERIODICITY 10\n", "state.txt")
    path = saved(
        document(
            '<trace_connect kind="SPEED" trace="slow" element="a"/><trace_connect trace="same" element="b"/>',
            '<host id="a" speed="1Gf" state_file="state.txt"/><host id="b" speed="1Gf"/>',
            '<trace id="slow" periodicity="4">\n1 0.5\n3 2\n</trace>',
            '<trace id="same" file="state.txt" periodicity="-1"/>',
        )
    )
    platform = read_platform(path)
    a, b = platform.hosts
    assert outages(a) == outages(b) == [(5, 10), (15, 20), (25, 30)]
    assert (a.speed_profile.integral(5.0), b.speed_profile) == (1 + 2 * 0.5 + 2 * 2, None)
    assert (platform.files, platform.warnings) == ([path, state], [])


def test_version_3_periodicity_and_initial_values(saved):
    saved("2 1\n5 0\nPERIODICITY 10\n", "state.txt")
    host = '<host id="a" power="1Gf" availability="0.25" state="OFF" state_file="state.txt"/>'
    platform = read_platform(saved(document(host, version="3")))
    assert outages(platform.hosts[0]) == [(0, 2), (5, 17), (20, 32)]
    assert platform.hosts[0].speed_profile.integral(8.0) == 2
    assert "state.txt: line 3: under a version 3 platform" in platform.warnings[0]


def test_a_split_duplex_links_profiles_serve_both_ways(saved):
    link = '<link id="l" bandwidth="1" latency="2" sharing_policy="SPLITDUPLEX" state="OFF" state_file="state.txt"/>'
    trace = '<trace id="t">5 3</trace><trace_connect kind="LATENCY" trace="t" element="l"/>'
    state = saved("4 1", "state.txt")
    platform = read_platform(saved(document(HOSTS, link, trace, ROUTE.replace("/>", ' direction="UP"/>'), version="3")))
    for route in (platform.network.route(0, 1), platform.network.route(1, 0)):
        assert [route.profiles.latency_at(time) for time in (4.9, 5.0)] == [2, 3]
        assert [route.profiles.is_off_between(time, time) for time in (3.9, 4.0)] == [True, False]
    assert (platform.network.route(0, 0).profiles, platform.files[1:]) == (None, [state])


def test_errors_in_profiles_name_both_files(saved):
    saved("0 1\nx 2\n", "bad.txt")
    with pytest.raises(InputError, match=r"input\.txt: line 2: .*bad\.txt: line 2: 'x 2'"):
        read_platform(saved(document('<host id="a" speed="1Gf" speed_file="bad.txt"/>')))


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('<trace id="t">0 1</trace>', "a trace has no effect"),
        ('<host id="c" speed="1"><disk id="d" read_bw="1" write_bw="1"/></host>', "disks are not modelled"),
        (CLUSTER.format('radical="1" sharing_policy="FATPIPE"'), "as in SimGrid, the hosts' links of a FATPIPE"),
        ('<zone id="s" routing="Cluster"><host id="c" speed="1"/></zone>', "a host without links of its own"),
        (
            '<zone id="v" routing="Vivaldi">'
            '<peer id="p" speed="1" bw_in="1" bw_out="1" lat="1" coordinates="0 0 0"/></zone>',
            "as in SimGrid, the 'lat' of a peer",
        ),
    ],
)
def test_what_is_not_modelled_is_named(saved, line, words):
    (warning,) = read_platform(saved(document(HOSTS + LINK, line))).warnings
    assert f"line 3: {words}" in warning


def test_warnings_of_one_kind_are_grouped(saved):
    traces = [f'<trace id="t{k}">0 1</trace>' for k in range(8)]
    (warning,) = read_platform(saved(document(HOSTS, *traces))).warnings
    assert "'t4' on line 7 and 3 more" in warning


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (CLUSTER.format('radical="1-4" topology="TORUS" topo_parameters="2,3"'), "this TORUS has 6 hosts, but .* 4"),
        (CLUSTER.format('radical="1-4" topology="FAT_TREE" topo_parameters="2;4;1;1"'), "topo_parameters: .*FAT_TREE"),
        (CLUSTER.format('radical="1-4" topology="DRAGONFLY" topo_parameters="2,1;1,1;1,1;2"'), ".* 2 groups needs"),
        (CLUSTER.format('radical="4-1"'), "radical: '4-1' is not a number or a rising range"),
        (CLUSTER.format('radical="1-3,3"'), "the name 'n3' is used twice"),
        (CLUSTER.format('radical="1-999999999999"'), "this makes 1,000,000,000,001 hosts, which need about .* TB"),
        (CLUSTER.format('radical="1" bb_lat="1ms"'), "bb_lat makes a link that has no bandwidth"),
        (CLUSTER.format('radical="1" state_file="x"'), "the attribute 'state_file' of <cluster>"),
        ('<bypassRoute src="a" dst="b"/>', "the route from 'a' to 'b' has no links"),
        ('<include file="x"/>', "<include> is not read"),
        ('<zone id="y" routing="Wifi"/>', "routing='Wifi' is not known or not modelled"),
        ('<link id="m" bandwidth="1" sharing_policy="WIFI"/>', "sharing_policy='WIFI'"),
        ('<link id="m" bandwidth="1" latency_file="absent"/>', ".*absent: there is no such file"),
        ('<trace id="t">0 1</trace><trace_connect kind="LATENCY" trace="t" element="ll"/>', ".*backbone 'll'"),
        ('<trace id="t">4 0</trace><trace_connect kind="BANDWIDTH" trace="t" element="l"/>', ".*falls to 0 at 4 s"),
        ('<link id="m" bandwidth="1" latancy="1s"/>', "the attribute 'latancy' .* Did you mean 'latency'"),
        ('<link id="m" bandwidth="0"/>', "bandwidth: nothing can cross"),
        ('<link id="m" bandwidth="1Gf"/>', "bandwidth: 'Gf' .* is not a unit"),
        (LINK, "the link 'l' is defined twice"),
        ('<hots id="c"/>', "<hots> is not a known element. Did you mean 'host'"),
        ('<link_ctn id="l"/>', "<link_ctn> cannot stand in <zone>"),
        ('host id="c" speed="1"/>', "the text .* stands loose in <zone>"),
        ('<host id="c"/>', "<host> has no 'speed'"),
        ('<host id="c" speed="1" power="2"/>', "<host> gives 'speed' under its old name too"),
        ('<host id="c" speed="1,5Gf"/>', "speed: the comma in '1,5Gf' could mark decimals"),
        ('<host id="c" speed="1Gf" pstate="1"/>', "pstate 1 has no speed"),
        ('<host id="c" speed="1Gf" core="1.5"/>', "core: '1.5' is not a whole number"),
        ('<host id="c" speed="0"/>', "a host needs a speed"),
        ('<host id="c" speed="1" state_file="absent"/>', ".*absent: there is no such file"),
        ('<peer id="p" speed="1" bw_in="1" bw_out="1"/>', "<peer> needs a Vivaldi zone"),
        ('<zone id="v" routing="Vivaldi"><router id="r"/></zone>', "coordinates: '' is not x, y and height"),
        (ROUTE.replace('"b"', '"bb"'), "dst: no 'bb' is defined above. Did you mean 'b'"),
        (ROUTE.replace('"l"', '"ll"'), "no link 'll' is defined above"),
        ('<route src="a" dst="b"/>', "the route from 'a' to 'b' has no links"),
        (ROUTE + '<link id="m" bandwidth="1"/>' + ROUTE.replace('"l"', '"m"'), "there are two different routes"),
        ('<link id="m" bandwidth="1" sharing_policy="SPLITDUPLEX"/>' + ROUTE.replace('"l"', '"m"'), ".*a direction"),
        ('<trace id="t">STOCHASTIC\n0 1</trace><trace_connect trace="t" element="a"/>', "STOCHASTIC profiles"),
        ('<trace id="t">0 1</trace><trace_connect trace="t" element="c"/>', "there is no host 'c'"),
        ('<trace id="t">0 1</trace>' + 2 * '<trace_connect trace="t" element="a"/>', "'a' already has a state profile"),
        ('<host id="c"speed="1"/>', "the XML is malformed: there is no space before the attribute 'speed'"),
        ('<host id=c speed="1"/>', "the XML is malformed: the value 'c' is not in straight quotes"),
        ('<host id="R&D" speed="1"/>', "the XML is malformed: an & stands alone"),
        ('<host id="c" speed="1">', "the XML is malformed: an end tag does not match <host> from line 3"),
        ("<!-- a -- b -->", "the XML is malformed: a comment has -- inside it"),
        ('<zone id="y" routing="Full">' * 70, "elements are nested over 64 deep"),
    ],
    ids=lambda text: text[:40],
)
def test_bad_platforms(saved, line, message):
    path = saved(document(HOSTS + LINK, line))
    with pytest.raises(InputError, match=f"line 3: {message}") as caught:
        read_platform(path)
    assert (caught.value.file, caught.value.place) == (str(path), "line 3")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('<!DOCTYPE platform [\n<!ENTITY e "1">]>' + document(HOSTS), "line 2: entity and attribute declarations"),
        ('<!DOCTYPE platform SYSTEM "x.dtd">' + document('<host id="a" speed="1&k;f"/>'), "line 2: .*undefined entity"),
        ('\n\n<?xml version="1.0"?>\n' + document("<nothing/>"), "line 5: <nothing>"),
        ("My platform\n" + document(HOSTS), "line 1: .*text stands above the first tag"),
        (document('<host\xa0id="a" speed="1"/>'), "line 2: .*a no-break space stands in a tag"),
        ('<!-- c --><?xml version="1.0"?>' + document(HOSTS), "something stands before"),
        (document(HOSTS, '<trace id="t">\n0 1<!--\n-->\n1 x</trace><trace_connect trace="t" element="a"/>'), "line 6"),
        (document(HOSTS)[:-18], "the file ends inside <zone> from line 1"),
        (document(HOSTS, version="2"), "version 2 is not read"),
        (document(HOSTS, '</zone><zone id="y" routing="Full">'), "line 3: a second zone"),
        (document(), "no hosts"),
        ("<graphml/>", "the root is <graphml>"),
    ],
    ids=range(12),
)
def test_bad_documents(saved, text, message):
    with pytest.raises(InputError, match=message):
        read_platform(saved(text))


def test_the_doctype_is_never_fetched(saved):
    dtd = saved('<!ATTLIST host core CDATA "7">', "local.dtd")
    with socket.create_server(("127.0.0.1", 0)) as server:
        for address in (f"http://127.0.0.1:{server.getsockname()[1]}/simgrid.dtd", dtd.as_uri()):
            assert read_platform(saved(f'<!DOCTYPE platform SYSTEM "{address}">' + document(HOSTS))).facts["cores"] == 2
        assert select.select([server], [], [], 0)[0] == []


def test_a_cluster_of_100_000_hosts(saved):
    platform = read_platform(saved(document(CLUSTER.format('radical="1-100000"'))))
    assert names(platform.network.route(99_999, 0)) == ["c_link_100000_UP", "c_link_1_DOWN"]


def test_a_floyd_ring_of_5_000_hosts(saved):
    lines = [f'<host id="{k}" speed="1"/><link id="{k}" bandwidth="{k + 1}" latency="1"/>' for k in range(5000)]
    lines += [f'<route src="{k}" dst="{(k + 1) % 5000}"><link_ctn id="{k}"/></route>' for k in range(5000)]
    network = read_platform(saved(document(*lines, routing="Floyd"))).network
    assert [network.route(k, 7).latency for k in range(8, 5000, 99)] == [
        min(k - 7, 5007 - k) for k in range(8, 5000, 99)
    ]


@pytest.mark.parametrize(
    ("name", "hosts"),
    [
        ("small_platform", 7),
        ("small_platform_failures", 5),
        ("small_platform_profile", 2),
        ("v3_lcg_sept2004_grid", 68),
        ("cluster_backbone", 100),
        ("batsim_cluster_energy_128", 129),
        ("g5k", 1528),
    ],
)
def test_real_platforms(name, hosts):
    platform = read_platform(outside.data_file(f"simgrid/{name}.xml"))
    assert (len(platform.hosts), platform.facts["hosts"], platform.warnings) == (hosts, hosts, [])


def test_real_peers_and_profiles():
    peers = read_platform(outside.data_file("simgrid/two_peers.xml"))
    assert peers.network.route(0, 1).latency == pytest.approx(0.04630, abs=5e-6)
    failures = read_platform(outside.data_file("simgrid/small_platform_failures.xml"))
    assert outages(failures.hosts[2]) == [(0, 1), (2, math.inf)]
    inline = read_platform(outside.data_file("simgrid/two_hosts_platform_with_availability_included.xml"))
    assert outages(inline.hosts[0]) == [(1, 2), (13, 14), (25, 26)]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("v3_failures/small_platform_with_failures.xml", "line 10: .*no space before the attribute 'state_file'"),
    ],
)
def test_real_platforms_that_are_refused(name, message):
    with pytest.raises(InputError, match=message):
        read_platform(outside.data_file(f"simgrid/{name}"))


def test_the_manuals_groups_pick_their_hosts_from_a_platform():
    names = ("Tremblay", "node-1", "Fafard", "Jupiter")
    Path("platform.xml").write_text(document(*(f'<host id="{name}" speed="1Gf"/>' for name in names)))
    agents = {"agents": {"a": {"class": "gridloom:Agent", "on": "server"}}}
    with built(open_document(tomllib.loads(block("simgrid.md", "text")) | agents)) as scenario:
        assert scenario.plan.groups == {"server": [0], "workers": [1, 3]}


def test_what_simgrid_ignores_in_a_cluster_or_a_bypass_route_is_named(saved):
    torus = CLUSTER.format('radical="1-5" topology="TORUS" topo_parameters="2,2" bb_bw="1MBps"')
    bypass = '<bypassRoute src="n1" dst="n2"><link_ctn id="l"/></bypassRoute>'
    platform = read_platform(saved(document(torus, LINK, bypass)))
    assert (len(platform.hosts), names(platform.network.route(0, 1))) == (4, ["c_link_from_0_to_1_UP"])
    for warning, words in zip(
        platform.warnings, ["make no hosts", "only a flat cluster", "has no effect"], strict=True
    ):
        assert words in warning


def test_a_large_cluster_makes_only_the_links_that_are_used(saved):
    dragonfly = CLUSTER.format('radical="1-20000" topology="DRAGONFLY" topo_parameters="1,1;1,1;20000,1;1"')
    platform = read_platform(saved(document(dragonfly)))
    assert platform.facts["links"] == 2 * (20_000 + 20_000 * 19_999 // 2)
    assert platform.network.route(0, 19_999).latency == pytest.approx(0.003)


def test_zones_in_a_vivaldi_zone_meet_at_their_routers(saved):
    def site(name, place):
        members = f'<host id="{name}0" speed="1Gf"/><router id="router_{name}" coordinates="{place}"/>'
        route = f'<route src="{name}0" dst="router_{name}"><link_ctn id="l{name}"/></route>'
        link = LINK.replace('"l"', f'"l{name}"')
        return f'<zone id="{name}" routing="Full">{members}{link}{route}</zone>'

    peer = '<peer id="p" speed="1Gf" coordinates="0 4 0" bw_in="1kBps" bw_out="2kBps"/>'
    text = document(site("a", "0 0 1"), site("b", "3 4 2"), peer, CLUSTER.format('radical="1"'), routing="Vivaldi")
    network = read_platform(saved(text)).network
    assert (names(network.route(0, 1)), network.route(0, 1).latency) == (["la", "lb"], pytest.approx(0.028))
    assert (names(network.route(2, 1)), network.route(2, 1).latency) == (["link_p_UP", "lb"], pytest.approx(0.015))
    with pytest.raises(InputError, match=r"no route from 'a0' to 'n1'.*a router called router_"):
        network.route(0, 3)


def test_clusters_in_a_cluster_zone_meet_on_its_backbone(saved):
    inner = """<zone id="y" routing="Cluster"><router id="router_y"/><backbone id="own" bandwidth="3MBps"/>
        <cabinet id="k" prefix="k" suffix="" radical="1" speed="1Gf" bw="1MBps" lat="0"/></zone>"""
    spine = '<backbone id="spine" bandwidth="5kBps"/>'
    platform = read_platform(saved(document(spine, CLUSTER.format('radical="1"'), inner, routing="Cluster")))
    assert (names(platform.network.route(0, 1)), platform.warnings) == (
        ["c_link_1_UP", "spine", "own", "link_k1_DOWN"],
        [],
    )
    (warning,) = read_platform(saved(document(CLUSTER.format('radical="1"'), inner, routing="Cluster"))).warnings
    assert "without a backbone" in warning
