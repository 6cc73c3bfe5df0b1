"""Naming a policy of your own, and other files, in a scenario or with `--set`."""

from pathlib import Path

import pytest
from discovery_scenarios import peer_scenario
from grids import small_grid

import gridloom
from gridloom.agents.discovery import PBN

pytestmark = pytest.mark.quick

MINE = """
from gridloom.agents.boinc import DebtPolicy, SendPolicy
from gridloom.agents.discovery import PBN
from gridloom.coordinator import Allocator
"""
GRID = small_grid({"p": {"task": "1h"}}, "1d")


@pytest.mark.parametrize(
    ("scenario", "key", "name"),
    [
        (GRID, "boinc.policy", "DebtPolicy"),
        (GRID, "boinc.projects.p.send", "SendPolicy"),
        ("raap-thesis", "raap.allocator", "Allocator"),
        (peer_scenario("tide", 5, 200), "discovery.policy", "PBN"),
    ],
)
def test_the_short_form_is_kept_as_the_long_one_and_reruns(scenario, key, name):
    Path("mine.py").write_text(MINE)
    result = gridloom.run(scenario, set={key: f"mine.py:{name}"})
    assert f'class = "inputs/mine.py:{name}"' in (result.folder / "scenario.toml").read_text()
    Path("mine.py").unlink()
    assert gridloom.run(result.folder).summary["digest"] == result.summary["digest"]


def test_a_class_itself_is_a_policy_and_params_reach_into_it():
    own = gridloom.run(peer_scenario(PBN, 8, 600), set={"discovery.policy.params.period": 20}).summary["discovery"]
    named = gridloom.run(peer_scenario("pbn", 8, 600, period=20)).summary["discovery"]
    assert own["gir_mean"] == named["gir_mean"]


def test_a_path_that_is_set_is_looked_for_beside_the_scenario_and_then_in_the_working_folder():
    Path("sub").mkdir()
    Path("sub/s.toml").write_text('duration = 1\n[hosts.a]\ncount = 2\n[discovery]\npeers = "a"')
    speeds = []
    for file, speed in (("speeds.txt", 2), ("sub/speeds.txt", 3)):
        Path(file).write_text(f"{speed}\n")
        result = gridloom.run("sub/s.toml", set=['hosts.a.speed={file="speeds.txt",unit="Gf"}'])
        speeds.append(result.tables["hosts"][0]["speed"])
    assert speeds == [2e9, 3e9]


def test_a_scenario_named_without_its_ending_is_suggested():
    Path("peers.toml").touch()
    with pytest.raises(gridloom.InputError, match=r"Did you mean peers\.toml"):
        gridloom.run("peers")


MISSPELT = """
from gridloom.agents.boinc import ClientPolicy
from gridloom.agents.discovery import Peer

class Misspelt(ClientPolicy):
    def priorty(self, project): return 0

class Invented(ClientPolicy):
    def schedule(self): return []

class Helped(ClientPolicy):
    def priority(self, project): return max(self.chooser(task) for task in project.tasks)
    def chooser(self, task): return 0
    def explain(self): pass

class Deaf(Peer):
    async def run(self): self.push(self.random_peer())
    def on_replay(self, peer, records): pass
"""


@pytest.mark.parametrize(
    ("name", "warned"),
    [
        ("Misspelt", ["gridloom never calls Misspelt.priorty(). Did you mean 'priority'?"]),
        ("Invented", ["gridloom never calls Invented.schedule(), and the class overrides no method of ClientPolicy."]),
        ("Deaf", ["gridloom never calls Deaf.on_replay(). Did you mean 'on_reply'?"]),
        ("Helped", []),
    ],
)
def test_a_method_that_overrides_nothing_and_is_never_used_is_warned_of(name, warned):
    Path("mine.py").write_text(MISSPELT)
    scenario, key = (peer_scenario("tide", 5, 200), "discovery.policy") if name == "Deaf" else (GRID, "boinc.policy")
    warnings = gridloom.run(scenario, set={key: f"mine.py:{name}"}).summary["warnings"]
    assert [text for text in warnings if "never calls" in text] == warned


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("boinc.policy=mien.py:DebtPolicy", "boinc.policy.class: there is no file {}/mien.py. Did you mean 'mine.py'?"),
        ("boinc.policy=mine.py", """'mine.py' does not name a class. Write it like "mine.py:Worker"."""),
        ("boinc.send=edf", "boinc.send: this is a key of a project. Put it in [boinc.projects.NAME]."),
        ("boinc.policy=Mine", 'Choose from rec, debt. Or name a class of yours, like "mine.py:Mine".'),
        ("boinc.projects.brust.send=edf", "--set adds. Add it, or name another table. Did you mean 'burst'?"),
    ],
)
def test_a_mistake_in_set_is_reported_in_the_users_terms(change, message):
    Path("mine.py").write_text(MINE)
    with pytest.raises(gridloom.InputError, match=r"^boinc: ") as caught:
        gridloom.run("boinc", set=[change])
    assert str(caught.value).endswith(message.format(Path.cwd()))
