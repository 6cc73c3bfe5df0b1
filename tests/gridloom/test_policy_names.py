"""Naming a policy of your own, and other files, in a scenario or with `--set`."""

from pathlib import Path

import pytest
from grids import small_grid
from swarms import swarm

import gridloom
from gridloom.agents.discovery import PBN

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
        (swarm("tide", 5, 200), "discovery.policy", "PBN"),
    ],
)
def test_the_short_form_is_kept_as_the_long_one_and_reruns(scenario, key, name):
    Path("mine.py").write_text(MINE)
    result = gridloom.run(scenario, set={key: f"mine.py:{name}"})
    assert f'class = "inputs/mine.py:{name}"' in (result.folder / "scenario.toml").read_text()
    Path("mine.py").unlink()
    assert gridloom.run(result.folder).summary["digest"] == result.summary["digest"]


def test_a_class_itself_is_a_policy_and_params_reach_into_it():
    own = gridloom.run(swarm(PBN, 8, 600), set={"discovery.policy.params.period": 20}).summary["discovery"]
    named = gridloom.run(swarm("pbn", 8, 600, period=20)).summary["discovery"]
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
