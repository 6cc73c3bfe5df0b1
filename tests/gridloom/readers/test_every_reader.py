"""What holds for every reader: random content comes back however it was saved, and a file has a limit."""

import gzip
import os
import random
from pathlib import Path

import pytest

from gridloom.model.errors import InputError
from gridloom.readers.describe import describe_file
from gridloom.readers.graphs.graph import read_graph
from gridloom.readers.hosts.availability import read_trace
from gridloom.readers.hosts.host_table import read_host_table
from gridloom.readers.hosts.speeds import read_speeds
from gridloom.readers.jobs.applications import read_applications
from gridloom.readers.jobs.job_file import read_jobs
from gridloom.readers.simgrid.platform import read_platform
from gridloom.readers.simgrid.profiles import read_profile
from gridloom.runs.live.fleet_file import read_fleet
from gridloom.scenario.build import built
from gridloom.scenario.document import open_document

pytestmark = pytest.mark.quick

SEEDS = range(30)
ROUTINGS = ["Floyd", "Dijkstra", "DijkstraCache"]


def save_in_random_style(rng, lines, name):
    lines = [part for line in lines for part in [line] + [""] * (rng.random() < 0.1)]
    text = rng.choice(["", "\ufeff"]) + rng.choice(["\n", "\r\n", "\r"]).join(lines + [""] * rng.randrange(3))
    packed = rng.random() < 0.3
    path = Path(name + ".gz" * packed)
    path.write_bytes(gzip.compress(text.encode()) if packed else text.encode())
    return path


def random_case(rng, word):
    return rng.choice([str.lower, str.upper, str.title])(word)


def write_random_table(rng, header, rows):
    separator, point = rng.choice(
        [(",", "."), (",", ","), (";", ","), (";", "."), ("\t", ","), ("\t", "."), ("|", ".")]
    )
    quote = '"' if separator == point or rng.random() < 0.3 else ""
    order = rng.sample(range(len(header)), len(header))
    cells = [[random_case(rng, word) for word in header], *([str(c).replace(".", point) for c in row] for row in rows)]
    lines = [separator.join(f"{quote}{row[k]}{quote}" for k in order) for row in cells]
    lines.insert(rng.randrange(len(lines) + 1), rng.choice(["", separator * (len(header) - 1), "# checked"]))
    return save_in_random_style(rng, [*rng.choice([[], ["Our lab"], ["Our lab" + separator, ""]]), *lines], "table.csv")


def random_rows(rng):
    """A whole number, and a number that rises from row to row and has two decimals."""
    return [(rng.randint(1, 999), 40 * k + rng.randrange(1, 30) + 0.25) for k in range(rng.randint(2, 12))]


def periods(path):
    return [(int(node.name), *node.available) for node in read_trace(path).nodes]


def bags(path):
    return [(bag.count, bag.task(0).flop / 1e9) for bag in read_jobs(path).records]


TABLES = {
    "speed list": (
        ["count", "speed"],
        lambda path: list(zip(read_speeds(path).weights, read_speeds(path).values, strict=True)),
    ),
    "SimGrid profile": (
        ["value", "time"],
        lambda path: list(zip(read_profile(path).values, read_profile(path).times, strict=True)),
    ),
    "RAAP application list": (["tasks", "bid"], lambda path: [order[:2] for order in read_applications(path).orders]),
    "job log": (["tasks", "run time"], bags),
    "host table": (
        ["cores", "joins (s)"],
        lambda path: list(zip(*map(read_host_table(path).columns.get, ("cores", "joins")), strict=True)),
    ),
}


@pytest.mark.parametrize("kind", TABLES)
def test_a_table_gives_back_its_rows_and_its_kind_is_detected(kind):
    header, read = TABLES[kind]
    for rng in map(random.Random, SEEDS):
        rows = random_rows(rng)
        path = write_random_table(rng, header, rows)
        assert (read(path), describe_file(path)[0]) == (rows, kind)


@pytest.mark.parametrize(
    ("header", "kind"),
    [
        ("node_id event_type event_start_time event_stop_time", "Failure Trace Archive table"),
        ("host state start end", "table of intervals"),
    ],
)
def test_a_trace_gives_back_its_periods(header, kind):
    for rng in map(random.Random, SEEDS):
        rows = [(node, start, start + length) for node, (length, start) in enumerate(random_rows(rng))]
        path = write_random_table(rng, header.split(), [(node, 1, start, end) for node, start, end in rows])
        assert (periods(path), describe_file(path)[0]) == (rows, kind)


def test_a_job_log_gives_back_its_jobs():
    for rng in map(random.Random, SEEDS):
        rows, gap = random_rows(rng), rng.choice([" ", "   ", "\t", ",", ";"])
        lines = [gap.join(map(str, [k, 0, -1, run_s, count, *[-1] * 13])) for k, (count, run_s) in enumerate(rows)]
        assert (
            bags(save_in_random_style(rng, ["; Version: 2.2", *lines], rng.choice(["log.swf", "LOG.SWF", "log"])))
            == rows
        )


def gml(rng, edges):
    nodes = [f"{random_case(rng, 'node')} [ id {k} ]" for k in range(len(edges) + 1)]
    links = [f"edge [ {random_case(rng, 'source')} {a} target {b} LinkSpeedRaw {8 * speed} ]" for a, b, speed in edges]
    return ["graph [", *nodes, *links, "]"]


def graphml(rng, edges):
    head = f'<graphml><key id="d" for="edge" attr.name="{random_case(rng, "LinkSpeedRaw")}"/><graph>'
    nodes = [f'<node id="{k}"/>' for k in range(len(edges) + 1)]
    links = [f'<edge source="{a}" target="{b}"><data key="d">{8 * speed}</data></edge>' for a, b, speed in edges]
    return [head, *nodes, *links, "</graph></graphml>"]


def random_tree(rng):
    return [(rng.randrange(k), k, rng.randint(1, 999)) for k in range(1, rng.randint(2, 12))]


@pytest.mark.parametrize("write", [gml, graphml])
def test_a_topology_gives_back_its_edges(write):
    for rng in map(random.Random, SEEDS):
        edges = random_tree(rng)
        path = save_in_random_style(rng, write(rng, edges), "net")
        assert ([edge[:3] for edge in read_graph(path).edges], describe_file(path)[0]) == (edges, "topology")


def test_the_routes_of_a_platform_that_is_a_tree_lead_along_its_branches():
    for rng in map(random.Random, SEEDS):
        edges = random_tree(rng)
        version, zone, speed = rng.choice([("3", "AS", "power"), ("4", "AS", "speed"), ("4.1", "zone", "speed")])
        lines = [f'<platform version="{version}"><{zone} id="z" routing="{random_case(rng, rng.choice(ROUTINGS))}">']
        lines += [f'<host id="{k}" {speed}="1Gf"/>' for k in range(len(edges) + 1)]
        for a, b, bandwidth in edges:
            lines += [f'<link id="{b}" bandwidth="{bandwidth}kBps" latency="{bandwidth}{rng.choice(".,")}5 s"/>']
            lines += [f'<route src="{a}" dst="{b}"><link_ctn id="{b}"/></route>']
        network = read_platform(save_in_random_style(rng, [*lines, f"</{zone}></platform>"], "platform.xml")).network
        upwards = {0: []}
        for a, b, bandwidth in edges:
            upwards[b] = [bandwidth, *upwards[a]]
            route = network.route(b, 0)
            assert (route.bandwidth, route.latency) == (1000 * min(upwards[b]), sum(upwards[b]) + len(upwards[b]) / 2)


def with_random_key_case(rng, lines):
    """TOML with its keys in any letter case."""
    keyed = (line.partition(" = ") for line in lines)
    return [f"{random_case(rng, key)}{rng.choice(['=', ' = '])}{value}" if value else key for key, _, value in keyed]


def test_a_scenario_gives_back_its_hosts():
    for rng in map(random.Random, SEEDS):
        rows, lines = random_rows(rng), ["[agents.a]", 'class = "gridloom:Agent"', 'on = "g0"']
        heading = random_case(rng, "hosts")
        for k, (cores, speed) in enumerate(rows):
            written = f"{speed}{rng.choice(['Gf', ' GFLOPS', ' gigaflops'])}".replace(".", rng.choice(".,"))
            lines += [f"[{heading}.g{k}]", f"cores = {cores}", f'speed = "{written}"']
        with built(
            open_document(save_in_random_style(rng, with_random_key_case(rng, lines), "scenario.toml"))
        ) as scenario:
            assert [(host.cores, host.speed / 1e9) for host in scenario.plan.hosts] == rows


def test_a_fleet_file_gives_back_its_machines():
    for rng in map(random.Random, SEEDS):
        machines, lines = [(f"pc{k}", rng.randint(1, 8), rng.randint(1, 65535)) for k in range(rng.randint(1, 9))], []
        for name, nodes, port in machines:
            lines += [f"[machines.{name}]", f'address = "{name}"', f"nodes = {nodes}", f"port = {port}"]
        fleet = read_fleet(save_in_random_style(rng, with_random_key_case(rng, lines), "fleet.toml"))
        assert [(machine.address, machine.nodes, machine.login.port) for machine in fleet.machines] == machines


@pytest.mark.parametrize(
    ("read", "megabytes"),
    [
        (read_platform, 500),
        (read_graph, 100),
        (read_profile, 200),
        (read_trace, 2000),
        (read_host_table, 500),
        (read_speeds, 100),
        (read_jobs, 500),
        (read_applications, 10),
        (open_document, 20),
        (read_fleet, 1),
    ],
)
def test_a_file_above_the_limit_in_the_manual_is_refused_unread(saved, read, megabytes):
    path = saved("")
    os.truncate(path, megabytes * 10**6 + 1)  # It has no blocks.
    with pytest.raises(InputError, match=f"too large: .* the limit is {megabytes * 10**6:,}"):
        read(path)
    path.unlink()
