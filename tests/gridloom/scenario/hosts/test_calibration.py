"""A calibration file as a scenario's network."""

from pathlib import Path

import pytest
from contract_agents import Actor, File, Listener, assert_notes

import gridloom
from gridloom import InputError
from gridloom.scenario.build import built
from gridloom.scenario.document import open_document

pytestmark = pytest.mark.quick

LAB = """
warnings = ["the network is not one switch."]
[measured.desk]
upload = "1MBps"
latency = "10ms"
speed = "3Gf"
cores = 4
hosts = "server"
[measured."10.0.0.2"]
bandwidth = "4MBps"
latency = "30ms"
nodes = 2
"""


class Sender(Actor):
    async def run(self):
        for peer in self.peers("b"):
            self.send(peer, File(1_000_000, peer))


def scenario(lab=LAB, **hosts):
    Path("lab.toml").write_text(lab)
    hosts = {"server": {}, "clients": {"count": 3}} | hosts
    agents = {"a": {"class": Sender, "on": "server"}, "b": {"class": Listener, "on": "clients"}}
    return {"hosts": hosts, "agents": agents, "network": {"file": "lab.toml"}}


def plan_of(table, seed=1):
    with built(open_document(table | {"seed": seed})) as loaded:
        return loaded.plan


def test_hosts_are_placed_as_in_the_fleet_and_share_their_machines_links():
    """The clients go to the three nodes in turn, so the first shares the server's machine."""
    result = gridloom.run(scenario(server={"bandwidth": "1kBps"}))
    assert_notes(result, "b", [(0, "b@clients-0"), (2.04, "b@clients-1"), (2.04, "b@clients-2")])
    assert result.summary["warnings"] == [
        "lab.toml: the network is not one switch.",
        "hosts.server.bandwidth has no effect beside a calibration, as in a fleet with shaping = false.",
    ]
    assert next(result.folder.glob("inputs/**/lab.toml")).read_text() == LAB


def test_only_groups_with_match_take_the_machines_speeds():
    assert {(host.speed, host.cores) for host in plan_of(scenario()).hosts} == {(1e9, 1)}
    plan = plan_of(scenario(server={"match": "desk"}, clients={"match": "10.*"}))
    assert [(host.name, host.speed, host.cores) for host in plan.hosts] == [("desk", 3e9, 4), ("10.0.0.2", 1e9, 1)]
    assert [plan.network.route(*ends).bandwidth for ends in ((0, 1), (1, 0))] == [1e6, 4e6]


def test_one_each_sets_the_count_and_added_hosts_join_their_groups_machines():
    lab = LAB.replace("cores = 4", 'one_each = "clients"') + 'one_each = "clients"'
    plan = plan_of(scenario(lab, more={"count": 2, "adds_to": "clients"}))
    assert [plan.network.route(0, host).latency for host in plan.groups["clients"]] == [0, 0.04, 0, 0.04]


def test_each_host_draws_its_jitter_from_the_seed():
    table = scenario(LAB + 'jitter = "2ms"\nhosts = "clients"', clients={"count": 200})
    one, two = ([plan.network.route(0, k).latency for k in range(1, 201)] for plan in map(plan_of, [table] * 2, (1, 2)))
    assert 0.04 <= min(one) < max(one) < 0.042
    assert (sum(one) / 200, one != two) == (pytest.approx(0.041, abs=1e-4), True)


@pytest.mark.parametrize(
    ("lab", "problem"),
    [
        (LAB.replace('"server"', '"servers"'), "measured.desk.hosts: the scenario has no host group 'servers'"),
        (LAB + 'one_each = "server"', "'server' cannot also have one host for each machine"),
        (LAB.replace("upload", "uplod"), "measured.desk.uplod: unknown key. Did you mean 'upload'?"),
        (LAB.replace('"1MBps"', "0"), "measured.desk.upload: 0 is not allowed"),
        ("format = 2\n" + LAB, "reads format 1, not 2"),
        ("[measured]", "there are 0 machines"),
        ("[machines.here]\nlocal = true", "Make one with: gridloom calibrate"),
    ],
)
def test_a_bad_file_is_refused_with_its_place(lab, problem):
    with pytest.raises(InputError) as refusal:
        plan_of(scenario(lab))
    assert "lab.toml: " in str(refusal.value)
    assert problem in str(refusal.value)
