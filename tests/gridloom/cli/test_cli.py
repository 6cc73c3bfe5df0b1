import gzip
import json
import os
import pickle
import pty
import re
import subprocess
from pathlib import Path

import pytest
from outside import data_file
from shell import COMMAND, gridloom_command

import gridloom


def test_init_writes_an_example_that_runs_and_overwrites_nothing():
    assert gridloom_command("init").returncode == 0
    done = gridloom_command("run", "scenario.toml")
    assert re.search(r"chunk_s +500 ", done.stdout)
    Path("farm.py").write_text("mine")
    Path("scenario.toml").unlink()
    assert gridloom_command("init").returncode == 2
    assert (Path("farm.py").read_text(), Path("scenario.toml").exists()) == ("mine", False)


def test_every_listed_example_runs():
    names = [line.split()[0] for line in gridloom_command("init", "--list").stdout.splitlines()]
    assert "boinc" in names
    for name in names:
        duration = "74h" if name.startswith("boinc") else "300s" if "discovery" in name else "30m"
        assert gridloom.run(name, set={"duration": duration}).summary["messages"] > 100, name


def test_the_summary_table_shows_the_figures():
    done = gridloom_command("run", "boinc", "--set", "duration=2d", "--out", "out")
    burst = json.loads(Path("out/summary.json").read_text())["boinc"]["projects"]["burst"]
    assert re.search(rf"\nunits done +\d+ +{burst['units_done']}\n", done.stdout)
    assert re.search(rf"\nwaste +- +{100 * burst['waste']:.1f} %\n", done.stdout)
    assert "No value for boinc.projects.steady." in done.stdout


def write_agent(body):
    Path("a.py").write_text(f"import time, gridloom\nclass A(gridloom.Agent):\n  async def run(self):\n    {body}\n")
    Path("s.toml").write_text('duration = "5000s"\n[hosts.h]\n[agents.a]\nclass = "a.py:A"\non = "h"\n')


@pytest.mark.parametrize("options", [[], ["--live"]])
def test_json_stands_alone_on_standard_output(options):
    write_agent("print('hello'); self.record('[bold]x', 2)")
    done = gridloom_command("run", "s.toml", "--json", *options)
    assert json.loads(done.stdout)["records"]["[bold]x"]["sum"] == 2
    assert "hello" in done.stderr


def test_the_command_that_repeats_a_failure_keeps_encode():
    write_agent("1 / 0")
    assert "s.toml --seed 1 --encode\n" in gridloom_command("run", "s.toml", "--encode").stderr


def test_a_gzipped_scenario_is_inspected_and_names_its_run():
    write_agent("pass")
    Path("s.toml.gz").write_bytes(gzip.compress(Path("s.toml").read_bytes()))
    assert json.loads(gridloom_command("inspect", "s.toml.gz", "--json").stdout)["kind"] == "scenario"
    assert gridloom.run("s.toml.gz").summary["scenario"] == "s"


def test_a_name_that_the_terminal_cannot_show_is_escaped():
    write_agent(r"self.record('dur\xe9e', 1)")
    done = gridloom_command("run", "s.toml", PYTHONIOENCODING="ascii")
    assert (done.returncode, r"dur\xe9e" in done.stdout) == (0, True)


def test_errors_can_be_pickled():
    write_agent("1 / 0")
    with pytest.raises(gridloom.RunFailed) as caught:
        gridloom.run("s.toml")
    failed = caught.value
    errors = [failed, gridloom.RunInterrupted(failed.result), gridloom.FleetUnfit("no", {"pc": {}})]
    for error in errors:
        copy = pickle.loads(pickle.dumps(error))
        assert (type(copy), str(copy), vars(copy)) == (type(error), str(error), vars(error))


@pytest.mark.parametrize("words", ["dashboard --write a --export b", "dashboard --export b --listen 9"])
def test_options_that_would_have_no_effect_are_refused(words):
    done = gridloom_command(*words.split())
    assert (done.returncode, "has no effect beside" in done.stderr, os.listdir()) == (2, True, [])


def test_a_failure_exits_1_and_its_command_repeats_it():
    write_agent("self.record('[bold]x', 1); await self.sleep(self.random.random()); 1 / self.params.get('n', 1)")
    assert "[bold]x" in gridloom_command("run", "s.toml").stdout
    done = gridloom_command("run", "s.toml", "--set", "agents.a.params.n=0", "--seed", "5")
    assert (done.returncode, 'a.py", line 4, in run' in done.stderr) == (1, True)
    again = gridloom_command(*re.search(r"To repeat it: gridloom (.*)", done.stderr)[1].split())
    assert again.stderr.splitlines()[0] == done.stderr.splitlines()[0]


def test_breakpoint_works_in_an_agent():
    write_agent("await self.sleep(7); breakpoint(); pass")
    done = subprocess.run([*COMMAND, "run", "s.toml"], input="p self.now\nc\n", capture_output=True, text=True)
    assert (done.returncode, "(Pdb) 7.0" in done.stdout) == (0, True)


def test_a_terminal_gets_a_bar_with_model_time_and_time_left():
    write_agent("while True: gridloom.kernel.stdlib.patches.unpatched(time.sleep)(0.0002); await self.sleep(1)")
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    subprocess.run([*COMMAND, "run", "s.toml"], stdout=subprocess.DEVNULL, stderr=theirs, env=environment, check=True)
    shown = os.read(ours, 1 << 16).decode(errors="replace")
    os.close(ours)
    os.close(theirs)
    assert re.search(r"model time [\d.]+ \w+ of 83.33 min, [\d.]+ \w+ left", shown)


def test_inspect_gives_a_scenarios_groups_and_a_route():
    facts = json.loads(gridloom_command("inspect", "own-agents", "--json", "--set", "hosts.workers.count=4").stdout)
    assert (facts["hosts"], facts["groups"]["workers"]["speed"]) == (5, "1 Gf to 4 Gf, mean 2.5 Gf")
    text = gridloom_command("inspect", "own-agents", "--route", "hub-0", "workers-3", "--size", "125kB").stdout
    for line in (
        r"hub-0 up +12.5 MBps +1 ms",
        "latency +21 ms",
        "slowest link +workers-3 down",
        "transfer time +121 ms",
    ):
        assert re.search(line, text)
    assert not Path("runs").exists()


def test_inspect_reads_a_platform_file():
    platform = data_file("simgrid/g5k.xml")
    assert json.loads(gridloom_command("inspect", platform, "--json").stdout)["hosts"] == 1528
    ends = "griffon-1.nancy.grid5000.fr", "griffon-2.nancy.grid5000.fr"
    route = json.loads(gridloom_command("inspect", platform, "--json", "--route", *ends).stdout)
    assert (len(route["links"]), route["latency_s"], route["bandwidth_Bps"]) == (3, pytest.approx(3e-4), 125e6)
