"""Hosts, routes, profiles and the times of lone transfers, compared with those of SimGrid itself."""

import contextlib
import itertools
import json
import random
import re
import subprocess
from pathlib import Path

import outside
import pytest
from contract_agents import File, Listener

import gridloom
from gridloom.model.errors import InputError
from gridloom.readers.simgrid.platform import read_platform

HEAD = '<?xml version="1.0"?>\n<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">\n<platform version="4.1">\n'
SLOT_S = 0.7


def write(folder, body):
    path = folder / "platform.xml"
    path.write_text(f"{HEAD}{body}\n</platform>\n")
    return path


def ask_simgrid(path, watcher, pairs=(), times=(), transfers=()):
    questions = {"pairs": pairs, "times": times, "transfers": transfers}
    question = json.dumps({"platform": str(path), "watcher": watcher, **questions})
    command = [outside.simgrid_python(), str(Path(__file__).with_name("ask_simgrid.py"))]
    done = subprocess.run(command, input=question, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


class Sends(Listener):
    async def run(self):
        for k, (time, source, target, size) in enumerate(self.params["transfers"]):
            if source == self.host and time > self.now:
                await self.sleep(time - self.now)
                self.send(f"a@{target}", File(size, str(k)))


def lone_transfers(platform, pairs):
    """One in each slot of time, between hosts that have a route and are on throughout it."""
    rng, transfers = random.Random(2), []
    for slot in range(80):
        a, b = rng.choice(pairs)
        start, ends = 0.013 + SLOT_S * slot, (platform.hosts[a], platform.hosts[b])
        outages = [o for h in ends if h.availability for o in itertools.islice(h.availability.outages(0, ""), 99)]
        with contextlib.suppress(InputError):
            size = round(platform.network.route(a, b).bandwidth * rng.uniform(0.1, 0.4))
            if not any(off < start + SLOT_S and start < on for off, on in outages):
                transfers.append((start, ends[0].name, ends[1].name, size))
    return transfers


def arrivals(path, transfers):
    """In a whole run. None for a message that is lost."""
    hosts = {"all": {"match": sorted({name for transfer in transfers for name in transfer[1:3]})}}
    agents = {"a": {"class": Sends, "on": "all", "params": {"transfers": transfers}}}
    scenario = {"duration": 99, "sample": 99, "network": {"file": path}, "hosts": hosts, "agents": agents}
    times = {int(row["what"]): row["time_s"] for row in gridloom.run(scenario).tables["notes"]}
    return [times.get(k) for k in range(len(transfers))]


def assert_agrees(path, simgrid_path=None, order=list):
    platform = read_platform(path)
    names = [host.name for host in platform.hosts]
    if len(names) <= 70:
        pairs = list(itertools.product(range(len(names)), repeat=2))
    else:
        draw = random.Random(1).randrange
        pairs = [(draw(len(names)), draw(len(names))) for _ in range(4000)]
        pairs += [(0, 0), (0, 1), (0, len(names) - 1), (len(names) - 1, 0)]
    watcher = next(host.name for host in platform.hosts if host.availability is None)
    transfers = lone_transfers(platform, pairs)
    theirs = ask_simgrid(simgrid_path or path, watcher, [(names[a], names[b]) for a, b in pairs], transfers=transfers)
    assert len(transfers) > 20
    assert arrivals(path, transfers) == pytest.approx(theirs["arrivals"], abs=1e-8)
    assert {host.name: [pytest.approx(host.speed), host.cores] for host in platform.hosts} == theirs["hosts"]
    assert platform.facts["links"] == theirs["links"] - 1, "SimGrid also counts the default loopback"
    for (a, b), (links, latency) in zip(pairs, theirs["routes"], strict=True):
        if latency is None:
            with pytest.raises(InputError, match="no route"):
                platform.network.route(a, b)
            continue
        route = platform.network.route(a, b)
        assert order(link.name for link in route.links) == order(name for name, _ in links), (names[a], names[b])
        assert abs(route.latency - latency) <= 1e-12 * latency
        assert route.bandwidth == min((bandwidth for _, bandwidth in links), default=float("inf"))
    return theirs["arrivals"]


@pytest.mark.parametrize(
    "name",
    [
        "g5k.xml",
        "cluster_backbone.xml",
        "cluster_torus.xml",
        "cluster_fat_tree.xml",
        "cluster_dragonfly.xml",
        "small_platform.xml",
        "small_platform_failures.xml",
        "small_platform_profile.xml",
        "two_hosts_platform_with_availability_included.xml",
        "two_peers.xml",
        "batsim_cluster_energy_128.xml",
    ],
)
def test_real_platforms(name):
    assert_agrees(outside.data_file(f"simgrid/{name}"))


def test_real_version_3_platform_against_its_conversion(tmp_path):
    path = outside.data_file("simgrid/v3_lcg_sept2004_grid.xml")
    text = path.read_text().partition('<platform version="3">')[2].replace("power=", "speed=")
    text = text.replace("<link ", '<link latency="0s" ')
    converted = tmp_path / "lcg.xml"
    converted.write_text(HEAD + re.sub(r'(src=("\d+") dst=\2)', r'\1 symmetrical="NO"', text))
    assert_agrees(path, converted)


def random_routes(rng, names, tag="route", gateways=lambda a, b: ""):
    """Links and routes that connect the names, with many ways of equal length, some of them one-way."""
    shuffled = rng.sample(names, len(names))
    pairs = {frozenset((name, rng.choice(shuffled[:k]))): "YES" for k, name in enumerate(shuffled) if k}
    for _ in names:
        pairs.setdefault(frozenset(rng.sample(names, 2)), rng.choice(["YES", "YES", "NO"]))
    links, routes = [], []
    for pair, symmetrical in pairs.items():
        a, b = rng.sample(sorted(pair), 2)
        crossed = ""
        for k in range(rng.choice([1, 1, 1, 2])):
            policy = rng.choice(["SHARED", "FATPIPE", "SPLITDUPLEX"])
            sizes = f'bandwidth="{rng.randint(1, 99)}MBps" latency="{rng.randint(0, 99)}us"'
            links.append(f'<link id="{a}-{b}-{k}" {sizes} sharing_policy="{policy}"/>')
            direction = rng.choice(["UP", "DOWN"]) if policy == "SPLITDUPLEX" else "NONE"
            crossed += f'<link_ctn id="{a}-{b}-{k}" direction="{direction}"/>'
        routes.append(f'<{tag} src="{a}" dst="{b}" {gateways(a, b)} symmetrical="{symmetrical}">{crossed}</{tag}>')
    rng.shuffle(routes)
    return "\n".join(links + routes)


def random_zone(rng, name, routing, size):
    names = [f"{name}{k}" for k in range(size)]
    members = [f'<router id="{n}"/>' if k % 5 == 4 else f'<host id="{n}" speed="1Gf"/>' for k, n in enumerate(names)]
    return f'<zone id="{name}" routing="{routing}">{"".join(members)}\n{random_routes(rng, names)}</zone>\n'


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("routing", ["Floyd", "Dijkstra", "DijkstraCache"])
def test_ties_between_equally_short_routes(tmp_path, routing, seed):
    path = write(tmp_path, random_zone(random.Random(seed), "n", routing, 60))
    # SimGrid's Dijkstra lists the links of each declared route backwards, which changes no figure.
    assert_agrees(path, order=list if routing == "Floyd" else sorted)


@pytest.mark.parametrize("seed", range(2))
def test_routes_through_inner_zones_with_several_gateways(tmp_path, seed):
    rng = random.Random(seed)
    zones = list("abcdefghij")
    inner = "".join(random_zone(rng, name, "Floyd", 6) for name in zones)
    between = random_routes(rng, zones, "zoneRoute", lambda a, b: f'gw_src="{a}{rng.randrange(6)}" gw_dst="{b}4"')
    assert_agrees(write(tmp_path, f'<zone id="world" routing="Floyd">{inner}{between}</zone>'))


def test_every_kind_of_flat_cluster(tmp_path):
    extras = [
        "",
        'sharing_policy="SHARED" core="4"',
        'sharing_policy="FATPIPE" bb_bw="3MBps" bb_sharing_policy="FATPIPE"',
        'limiter_link="1.5MBps" bb_bw="9MBps" bb_lat="1ms"',
        'limiter_link="5MBps" loopback_bw="1GBps" loopback_lat="2us" sharing_policy="SHARED"',
    ]
    clusters = "".join(
        f'<cluster id="c{k}" prefix="c{k}-" suffix=".x" radical="7,1-2" speed="1Gf,2Gf" bw="2MBps" lat="5us" {extra}/>'
        for k, extra in enumerate(extras)
    )
    gateways = {f"c{k}": f"c{k}-c{k}_router.x" for k in range(5)} | {"c3": "c3-7.x"}
    between = random_routes(
        random.Random(0), list(gateways), "zoneRoute", lambda a, b: f'gw_src="{gateways[a]}" gw_dst="{gateways[b]}"'
    )
    assert_agrees(write(tmp_path, f'<zone id="world" routing="Floyd">{clusters}{between}</zone>'))


SHAPES = {
    "TORUS": {"5": 5, "4,4": 16, "2,3,4": 24, "6,1,3": 18},
    "FAT_TREE": {"1;6;2;1": 6, "2;4,3;2,3;2,1": 12, "3;2,3,4;1,2,2;3,2,3": 24, "3;3,2,4;1,2,1;2,3,2": 24},
    "DRAGONFLY": {"1,1;1,1;3,2;2": 6, "2,2;2,3;2,1;2": 16, "3,1;3,2;3,4;1": 27, "2,3;1,1;4,2;2": 16},
}


@pytest.mark.parametrize("turn", range(2))
@pytest.mark.parametrize("topology", SHAPES)
def test_several_shapes_of_each_cluster_topology(tmp_path, topology, turn):
    """They share a platform, since SimGrid numbers hosts and links on from one cluster to the next."""
    loopback = 'loopback_bw="9MBps" loopback_lat="2us"'
    extras = [loopback, 'sharing_policy="SHARED" limiter_link="3MBps"', f'limiter_link="1.5MBps" {loopback}']
    clusters = "".join(
        f'<cluster id="c{k}" prefix="c{k}-" suffix="" radical="99,1-{hosts - 1}" speed="1Gf" bw="2MBps" lat="5us" '
        f'topology="{topology}" topo_parameters="{shape}" {extras[(k + turn) % 3]}/>'
        for k, (shape, hosts) in enumerate(SHAPES[topology].items())
    )
    names = [f"c{k}" for k in range(4)]
    between = random_routes(random.Random(0), names, "zoneRoute", lambda a, b: f'gw_src="{a}-2" gw_dst="{b}-2"')
    assert_agrees(write(tmp_path, f'<zone id="world" routing="Floyd">{clusters}{between}</zone>'))


def test_bypass_routes_between_hosts_and_between_zones_at_any_depth(tmp_path):
    rng = random.Random(0)

    def bypass(tag, a, b, gateways=""):
        return f'<{tag} src="{a}" dst="{b}" {gateways}><link_ctn id="by{rng.randrange(9)}"/></{tag}>'

    def outer(name, zones, body):
        ends = {zone: zone.lower()[0] for zone in zones}
        routes = random_routes(rng, zones, "zoneRoute", lambda a, b: f'gw_src="{ends[a]}0" gw_dst="{ends[b]}0"')
        return f'<zone id="{name}" routing="Floyd">{body}{routes}</zone>'

    links = "".join(f'<link id="by{k}" bandwidth="{k + 1}MBps" latency="{k}ms"/>' for k in range(9))
    own = {
        name: bypass("bypassRoute", f"{name}1", f"{name}0") + bypass("bypassRoute", f"{name}2", f"{name}3")
        for name in "abcd"
    }
    inner = {name: random_zone(rng, name, "Floyd", 4).replace("</zone>", own[name] + "</zone>") for name in own}
    inner["a"] = inner["a"].replace("<link ", f"{links}<link ", 1)
    body = outer("AB", ["a", "b"], inner["a"] + inner["b"]) + outer("CD", ["c", "d"], inner["c"] + inner["d"])
    ends = [("a", "c", "a1", "c2"), ("a", "CD", "a2", "d1"), ("AB", "d", "b1", "d3"), ("CD", "b", "d2", "b2")]
    across = "".join(bypass("bypassZoneRoute", a, b, f'gw_src="{x}" gw_dst="{y}"') for a, b, x, y in ends)
    path = write(tmp_path, outer("world", ["AB", "CD"], body).removesuffix("</zone>") + across + "</zone>")
    assert_agrees(path)
    assert read_platform(path).warnings == []


def test_cluster_zone_with_cabinets_and_host_links(tmp_path):
    body = """<zone id="z" routing="Cluster">
        <host id="a" speed="1Gf,3Gf" pstate="1"/>
        <cabinet id="rack" prefix="r" suffix="" radical="1-2" speed="2Gf" bw="5MBps" lat="3us"/>
        <link id="wire" bandwidth="1MBps" latency="1ms" sharing_policy="SPLITDUPLEX"/>
        <host_link id="a" up="wire_UP" down="wire_DOWN"/>
        <backbone id="spine" bandwidth="4MBps" latency="2ms"/>
    </zone>"""
    assert_agrees(write(tmp_path, body))


def test_vivaldi_peers_with_unequal_bandwidths(tmp_path):
    body = """<zone id="z" routing="Vivaldi">
        <peer id="a" speed="1Gf" coordinates="0 0 -1" bw_in="1MBps" bw_out="2MBps" lat="5ms"/>
        <peer id="b" speed="1Gf" coordinates="3 4 2" bw_in="3MBps" bw_out="4MBps"/>
    </zone>"""
    assert_agrees(write(tmp_path, body))


def test_configured_loopback(tmp_path):
    body = """<config>
        <prop id="network/loopback-bw" value="5e6"/><prop id="network/loopback-lat" value="0.25"/>
    </config>
    <zone id="z" routing="Full"><host id="a" speed="1Gf"/></zone>"""
    assert_agrees(write(tmp_path, body))


@pytest.mark.parametrize("repeat", ["", "LOOPAFTER 3", "LOOPAFTER 0", "PERIODICITY 7"])
def test_speed_profile_that_starts_late(tmp_path, repeat):
    (tmp_path / "speed.txt").write_text(f"2 0.5\n3 2\n5 0.25\n{repeat}\n")
    path = write(tmp_path, '<zone id="z" routing="Full"><host id="a" speed="1Gf" speed_file="speed.txt"/></zone>')
    profile = read_platform(path).hosts[0].speed_profile
    theirs = ask_simgrid(path, "a", times=[("a", second + 0.5) for second in range(30)])["factors"]
    assert [profile.integral(second + 1.0) - profile.integral(float(second)) for second in range(30)] == theirs


@pytest.mark.parametrize("policy", ["SHARED", "FATPIPE"])
def test_links_that_change_during_transfers(tmp_path, policy):
    """SimGrid 3.32 aborts on the profiles of a split-duplex link."""
    (tmp_path / "bandwidth.txt").write_text("0.1 3e6\n0.25 0.8e6\n0.3 1.7e6\nPERIODICITY 0.41\n")
    (tmp_path / "latency.txt").write_text("1.35 0.05\n2.75 0.002\nPERIODICITY 4.2\n")
    (tmp_path / "state.txt").write_text("3 0\n4.3 1\nLOOPAFTER 5\n")
    files = " ".join(f'{kind}_file="{kind}.txt"' for kind in ("bandwidth", "latency", "state"))
    body = f"""<zone id="z" routing="Full"><host id="a" speed="1Gf"/><host id="b" speed="1Gf"/>
        <link id="l" bandwidth="1MBps" latency="10ms" sharing_policy="{policy}" {files}/>
        <link id="m" bandwidth="2MBps" latency="1ms" sharing_policy="FATPIPE"/>
        <route src="a" dst="b"><link_ctn id="l"/><link_ctn id="m"/></route>
    </zone>"""
    assert None in assert_agrees(write(tmp_path, body))
