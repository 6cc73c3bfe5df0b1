"""Systems that installed packages register, and users' systems on a fleet."""

import importlib.metadata
import os
import sys
from pathlib import Path

import pytest
from fleets import free_port, result_in
from lan import Lan
from shell import gridloom_command, wait_until

import gridloom

SYSTEM = """
from gridloom import Agent, System
from gridloom.systems import Count, Groups

class Counter(Agent):
    async def run(self):
        self.record("seen", self.params["each"])

class Census(System):
    class Settings(System.Settings):
        on: Groups = ()
        each: Count = 1

    endless = False
    schedulers = ["census"]
    hosts_key = "on"

    def placements(self):
        return [self.place("counter", Counter, self.settings.on or self.context.submission.workers)]

    def measure(self, outcome):
        return {"seen": outcome.sum_of("seen")}
"""
SCENARIO = '[hosts.a]\ncount = 3\n[hosts.hub]\n[census]\non = ["a", "hub"]\neach = 2\n'


def install(name, entry_point):
    """Lays a distribution out as pip would."""
    Path("site", name).mkdir(parents=True)
    Path("site", name, "__init__.py").touch()
    Path("site", name, "system.py").write_text(SYSTEM)
    info = Path("site", f"{name}-1.0.dist-info")
    info.mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
    (info / "WHEEL").write_text("Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
    (info / "entry_points.txt").write_text(f"[gridloom.systems]\n{entry_point} = {name}.system:Census\n")
    files = [path.relative_to("site") for folder in (Path("site", name), info) for path in folder.iterdir()]
    (info / "RECORD").write_text("".join(f"{file.as_posix()},,\n" for file in files))
    importlib.metadata.MetadataPathFinder().invalidate_caches()


@pytest.fixture(autouse=True)
def site(monkeypatch):
    install("census_pack", "census")
    Path("s.toml").write_text(SCENARIO)
    monkeypatch.syspath_prepend(Path("site").absolute())
    yield Path("site").absolute()
    for name in [name for name in sys.modules if name.partition(".")[0].endswith("_pack")]:
        del sys.modules[name]


def test_an_installed_system_needs_only_its_section_and_its_run_opens_without_the_package():
    result = gridloom.run("s.toml")
    assert result.summary["census"] == {"seen": 8}
    assert gridloom_command("report", result.folder).returncode == 0
    assert "<td>seen</td><td>8</td>" in (result.folder / "report.html").read_text(encoding="utf-8")
    again = gridloom_command("run", result.folder)
    assert (again.returncode, "systems: census_pack.system fails to import" in again.stderr) == (2, True)


def test_a_misspelt_section_is_matched_with_the_installed_systems():
    with pytest.raises(gridloom.InputError, match=r"sensus: unknown key. Did you mean 'census'\?"):
        gridloom.run("s.toml", set={"census": None, "sensus": {}})


def test_a_workload_finds_an_installed_scheduler():
    workload = {"scheduler": "census", "server": "hub", "workers": "a", "task": "1s"}
    assert gridloom.run("s.toml", set={"census": None, "workload": workload, "duration": 9}).summary["census"] == {
        "seen": 3
    }


def test_packages_are_not_searched_for_sections_that_are_built_in_or_named(monkeypatch):
    monkeypatch.setattr(importlib.metadata, "entry_points", None)
    Path("mine.py").write_text(SYSTEM.replace('outcome.sum_of("seen")', "-1"))
    assert gridloom.run("s.toml", set="systems=mine.py:Census").summary["census"] == {"seen": -1}
    assert gridloom.run("workload", set="duration=1min").summary["complete"]


def test_two_packages_for_one_section_are_refused_until_the_scenario_chooses():
    install("other_pack", "census")
    with pytest.raises(gridloom.InputError, match=r"census: several installed .*census_pack.*other_pack.* Choose one"):
        gridloom.run("s.toml")
    assert gridloom.run("s.toml", set="systems=other_pack.system:Census").summary["census"] == {"seen": 8}


def test_an_entry_point_must_have_the_name_of_its_section():
    install("other_pack", "poll")
    with pytest.raises(gridloom.InputError, match=r"poll: the entry point poll leads to .*whose section is \[census\]"):
        gridloom.run("s.toml", set={"census": None, "poll": {}})


def test_a_study_runs_anew_once_the_package_has_changed(site):
    def sweep():
        result = gridloom.sweep("s.toml", seeds=1, jobs=1, out="out")
        return result.summary["runs_reused"], result.tables["runs"][0]["census.seen"]

    assert [sweep(), sweep()] == [(0, 8), (1, 8)]
    (site / "census_pack/system.py").write_text(SYSTEM.replace("sum_of", "count_of"))
    assert sweep() == (0, 4)


def run_on_a_machine_that_joins(background, *words, launcher, machine):
    """Returns the exit status and the errors of the run. The last two arguments are the processes' extra paths."""
    address = f"127.0.0.1:{free_port()}"
    Path("f.toml").write_text(
        f'[join]\nlisten = "{address}"\nsecret_file = "key"\n[machines.pc]\njoin = 1\nnodes = 1\n'
    )
    paths = [{"PYTHONPATH": os.pathsep.join([*own, os.environ.get("PYTHONPATH", "")])} for own in (launcher, machine)]
    run = background("run", "s.toml", "--fleet", "f.toml", "--out", "out", *words, **paths[0])
    wait_until(lambda: Path("key").exists() and Path("key").read_text())
    Path("code").mkdir(exist_ok=True)
    node = "node", "--join", address, "--secret-file", "key", "--folder", "lent", "--name", "pc1", "--code", "code"
    background(*node, **paths[1])
    return run.wait(120), run.errors()


def test_a_fleet_runs_a_file_from_the_machines_copy(background):
    Path("code").mkdir()
    for file in ("mine.py", "code/mine.py"):
        Path(file).write_text(SYSTEM)
    status, errors = run_on_a_machine_that_joins(background, "--set", "systems=mine.py:Census", launcher=[], machine=[])
    assert (status, result_in(Path("out")).summary.get("census")) == (0, {"seen": 8}), errors


def test_a_machine_that_joins_uses_its_own_copy_of_the_package(background, site):
    status, errors = run_on_a_machine_that_joins(background, launcher=[str(site)], machine=[str(site)])
    assert (status, result_in(Path("out")).summary.get("census")) == (0, {"seen": 8}), errors


def test_a_machine_that_lacks_the_package_fails_the_run_and_names_it(background, site):
    status, errors = run_on_a_machine_that_joins(background, launcher=[str(site)], machine=[])
    assert (status, "Traceback" in errors) == (1, False)
    assert "pc1" in errors.partition("error: ")[2]
    assert "No module named 'census_pack'. Install that module" in errors


def test_a_fleet_over_ssh_is_refused_before_any_machine_is_contacted():
    Path("f.toml").write_text(f'[ssh]\nport = {free_port()}\n[machines.pc]\naddress = "127.0.0.1"\n')
    with pytest.raises(gridloom.InputError, match="census_pack, which is not sent to machines over SSH"):
        gridloom.run("s.toml", fleet="f.toml")


def test_a_fleet_over_ssh_is_sent_the_file_and_the_package_that_its_fleet_file_lists(site, tmp_path):
    with Lan(tmp_path / "lan", size=1) as lan:
        (lan.work / "mine.py").write_text(
            SYSTEM.replace("Census", "Poll").replace('"census"', '"poll"').replace('"counter"', '"asker"')
        )
        (lan.work / "s.toml").write_text(f'systems = ["mine.py:Poll"]\n{SCENARIO}[poll]\non = "a"\n')
        fleet = lan.fleet(machines={"pc": {"address": lan.addresses[0], "nodes": 2}}, packages=["census_pack"])
        run = lan.gridloom("run", "s.toml", "--fleet", fleet, "--out", "out", PYTHONPATH=str(site))
        assert run.wait(300) == 0, run.errors()
        summary = result_in(lan.work / "out").summary
    assert (summary["mode"], summary["census"], summary["poll"]) == ("fleet", {"seen": 8}, {"seen": 3})
