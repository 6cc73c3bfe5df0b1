"""Whole populations, and random faults."""

import runpy
from collections import Counter
from pathlib import Path

import pytest

import gridloom

CAMPAIGN = runpy.run_path(str(Path(__file__).parents[3] / "benchmarks" / "campaign.py"))


def test_the_gain_on_a_small_mix_comes_from_migration_and_not_from_grouping():
    def accepted(scheduler, migration):
        section = {"server": "server", "volunteers": "v", "oracle": True, "beat": 20}
        hosts = {"server": {}, "v": {"count": 40, "population": "mix-3"}}
        scenario = {
            "duration": "8h",
            "hosts": hosts,
            "grouping": section | {"scheduler": scheduler, "migration": migration},
        }
        return gridloom.run(scenario).summary["grouping"]["accepted"]

    eager, migrating = accepted("eager", False), accepted("group", True)
    assert accepted("group", False) == pytest.approx(eager, rel=0.03)
    assert 1.03 * eager < migrating < 1.22 * eager
    assert migrating < 0.9 * accepted("eager", True)


@pytest.mark.parametrize("seed", range(1, 25))
def test_the_fault_campaign(seed, tmp_path):
    problem = CAMPAIGN["try_seed"]("grouping", seed, tmp_path, Counter())
    assert not problem, problem
