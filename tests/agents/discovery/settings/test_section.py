import subprocess
import sys

import pytest
from discovery_scenarios import peer_scenario

import gridloom
from gridloom import InputError
from gridloom.agents.discovery import Peer


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ("discovery.policy=xnb", "discovery.policy: 'xnb' is not known. Did you mean 'xbn'"),
        ("discovery.policy=mine.py:X", "discovery.policy.class: there is no file"),
        ("discovery.epoc=40", "discovery.epoc: unknown key. Did you mean 'epoch'"),
        ("discovery.peers=peer", "discovery.peers: there is no host group 'peer'"),
        ("discovery.epoch=4", "discovery.epoch: a sweep with its repair can take 4.75 s"),
        ("discovery.policy=xbn discovery.hub=100", "discovery.hub: there is no peer 100"),
        ("discovery.policy=hierarchical discovery.root=peer-2", "discovery.root: .* Did you mean 'peers-2'"),
        ("discovery.policy=random discovery.period=1us", "would make over 10,000,000,000 rounds"),
        ("discovery.slot=1e-300", "discovery.slot: 1e-300 is out of range"),
        ("discovery.expiry=1e40", "discovery.expiry: 1e.40 is out of range"),
        ("discovery.sample=1us", "discovery.sample: that makes over 1,000,000 samples"),
        ("hosts.peers.count=1", "discovery.peers: there is only one peer"),
        ("hosts.peers.count=2000 max_memory=20MB", "2,000 hosts need about 24.9 MB .* Use at most 1,747"),
        ("hosts.peers.count=2000 max_memory=30MB discovery.policy=bn", "need about 44.9 MB"),
        ("hosts.peers.count=1000000", r"about 4.004 TB of memory, most of it for \[discovery\], and this machine has"),
        ("network.topology=rnig", "network.topology: 'rnig' is not known. Did you mean 'ring'"),
        ("network.topology=Kdl.gml", 'Write file = "Kdl.gml"'),
        ("network.attach={a=1}", "network.attach: it names sites of a topology file"),
    ],
)
def test_bad_input_is_refused_with_its_key(changes, message):
    with pytest.raises(InputError, match=message):
        gridloom.run("discovery", set=changes.split())


@pytest.mark.parametrize(
    ("keys", "warning"),
    [({"fanout": 3}, "discovery.fanout has no effect under the policy tide"), ({"sample": 10}, "keeps step with")],
)
def test_what_would_mislead_is_a_warning(keys, warning):
    assert any(warning in text for text in gridloom.run(peer_scenario("tide", 4, 60, **keys)).summary["warnings"])


@pytest.mark.parametrize(
    ("policy", "keys", "warning"),
    [
        ("xbn", {"expiry": 50}, "expiry is shorter than a period"),
        ("Super Peer", {"resources": [1, 2, 3, 4]}, "discovery.resources lists 4 values for 3 hosts"),
        ("hierarchical", {}, "two levels, not three"),
        ({"class": "gridloom.agents.discovery:PBN", "params": {"epsilom": 1}}, {}, "Did you mean 'epsilon'"),
    ],
)
def test_a_policy_that_cannot_work_as_meant_is_a_warning(policy, keys, warning):
    assert any(warning in text for text in gridloom.run(peer_scenario(policy, 3, 60, **keys)).summary["warnings"])


@pytest.mark.parametrize(("count", "keys", "sample_s"), [(4, {}, 7), (301, {}, 37), (4, {"epoch": 70}, 9)])
def test_the_default_sampling_keeps_out_of_step_with_the_policy(count, keys, sample_s):
    summary = gridloom.run(peer_scenario("Tide", count, 1, **keys)).summary
    assert (summary["discovery"]["sample_s"], summary["warnings"]) == (sample_s, [])


def test_the_shipped_policy_beats_random():
    short = ["duration=900", "hosts.peers.count=40"]
    mine = gridloom.run("own-discovery", set=short).summary
    random = gridloom.run("own-discovery", set=[*short, "discovery.policy=random"]).summary
    assert mine["discovery"]["gir_mean"] > random["discovery"]["gir_mean"] + 0.03


def test_the_list_of_systems_loads_no_heavy_library():
    code = "import sys, gridloom.scenario.build; print({'numpy', 'networkx', 'pymetis'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize(
    ("members", "problem"),
    [
        ({"snapshot": lambda self: 1}, "Mine overrides snapshot"),
        ({"columns": lambda self, keys: ()}, "Mine.columns is not a class method"),
        ({"Keys": dict}, "Mine.Keys has the wrong base"),
        ({"__init__": lambda self, size: None}, "Mine.__init__ needs arguments"),
    ],
)
def test_a_policy_class_that_cannot_work_is_refused(members, problem):
    with pytest.raises(InputError, match=f"discovery.policy.class: {problem}"):
        gridloom.run(peer_scenario(type("Mine", (Peer,), members), 2, 60))
