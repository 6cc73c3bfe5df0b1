import json
import os
import re
import signal
import subprocess
import sys
import tomllib
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest
from shell import gridloom_command, wait_until

import gridloom
from gridloom.studies import pools

AGENT = """
import os, time
from pathlib import Path
from gridloom import Agent
from gridloom.kernel.stdlib.patches import unpatched
from near import BASE

class Adder(Agent):
    def __init__(self):
        x = self.params["x"]
        with open(self.params["log"], "a") as log:
            print(x, file=log)
        while Path(self.params["log"] + f".hold{x}").exists():
            unpatched(time.sleep)(0.02)
        if x == "raise":
            raise ValueError("no good")
        if x == "die":
            os._exit(3)
        self.record("y", BASE + x + self.speed / 1e9)
"""


@pytest.fixture
def scenario():
    Path("adder.py").write_text(AGENT)
    Path("near.py").write_text("BASE = 100\n")
    Path("speeds.txt").write_text("1\n2\n3\n4\n")
    log = json.dumps(str(Path("log").absolute()))
    Path("s.toml").write_text(
        'hosts.a.speed = { file = "speeds.txt", unit = "Gf" }\n'
        f'agents.adder = {{ class = "adder.py:Adder", on = "a", params = {{ x = 0, log = {log} }} }}\n'
    )
    return "s.toml"


X = "agents.adder.params.x"


def take_run_log():
    """The values of x that have been run since the last call."""
    lines = Path("log").read_text().split() if Path("log").exists() else []
    Path("log").unlink(missing_ok=True)
    return sorted(lines)


def figure(result, name="records.y.mean"):
    return [row for row in result.tables["points"] if row["figure"] == name]


def test_means_intervals_and_paired_differences_by_hand(scenario):
    result = gridloom.sweep(scenario, {X: [0, 10]}, seeds=4)
    speeds = [gridloom.run(scenario, seed=seed).summary["records"]["y"]["mean"] for seed in (1, 2, 3, 4)]
    assert [row["records.y.mean"] for row in result.tables["runs"]] == speeds + [speed + 10 for speed in speeds]
    mean = sum(speeds) / 4
    half = 3.18245 * (sum((speed - mean) ** 2 for speed in speeds) / 3) ** 0.5 / 2
    first, second = figure(result)
    assert half > 0.5
    assert (first["mean"], first["low"], first["high"]) == pytest.approx((mean, mean - half, mean + half))
    assert [second[key] for key in (X, "pairs", "difference", "difference_low", "difference_high")] == [
        10,
        4,
        10,
        10,
        10,
    ]


def test_a_failed_point_fails_alone_and_is_tried_again(scenario):
    done = gridloom_command(
        "sweep", scenario, "--vary", f"{X}=1,raise,die", "--vary", "hosts.a.count=1,0", "--seeds", "1"
    )
    assert done.returncode == 1
    assert re.search(r"1\s+1\s+10\d\b", done.stdout)
    for text in ("ValueError: no good", "ended with status 3", "hosts.a.count: 0 is not allowed", "5 runs failed"):
        assert text in done.stderr
    assert "no good" in gridloom_command(*re.search(r"To repeat it: gridloom (.*)", done.stderr)[1].split()).stderr
    take_run_log()
    gridloom.sweep(scenario, [f"{X}=1,raise,die", "hosts.a.count=1,0"], seeds=1)
    assert take_run_log() == ["die", "raise"]


def test_runs_are_reused_until_the_scenario_an_input_or_the_code_changes(scenario):
    def rerun(values, seeds=1, **more):
        gridloom.sweep(scenario, {X: values}, seeds=seeds, out="out", jobs=1, **more)
        return take_run_log()

    assert [rerun([1]), rerun([1]), rerun([2, 1]), rerun([1], seeds=2)] == [["1"], [], ["2"], ["1"]]
    assert rerun([1], set="hosts.a.cores=2") == ["1"]
    for file, text in (("speeds.txt", "5\n6\n"), ("near.py", "BASE = 200\n")):
        Path(file).write_text(text)
        assert rerun([1]) == ["1"]
    assert figure(gridloom.sweep(scenario, {X: [1]}, seeds=1, out="out"))[0]["mean"] in (206, 207)


def test_a_later_sweep_changes_no_earlier_result_and_another_scenario_has_another_folder(scenario):
    table = tomllib.loads(Path(scenario).read_text())
    first, fewer, other = (
        gridloom.sweep(table | {"hosts": {"a": {"speed": speed}}}, seeds=seeds, jobs=1)
        for speed, seeds in (("1Gf", 2), ("1Gf", 1), ("2Gf", 1))
    )
    assert [(row["runs"], row["mean"]) for one in (first, fewer, other) for row in figure(one)] == [
        (2, 101),
        (1, 101),
        (1, 102),
    ]
    assert first.folder == fewer.folder != other.folder
    assert gridloom.sweep(table, seeds=1).folder != gridloom.sweep(table, seeds=1, set="seed=9").folder


def test_a_folder_has_one_sweep_at_a_time_and_no_tables_but_those_of_its_summary(scenario, background):
    words = "sweep", scenario, "--seeds", "1", "--out", "out"
    assert gridloom_command(*words).stdout.endswith("The tables are in out\n")
    take_run_log()
    Path("log.hold3").touch()
    first = background(*words, "--set", f"{X}=3")
    wait_until(Path("log").exists)
    second = gridloom_command(*words)
    assert (second.returncode, "out: another command is working in this folder" in second.stderr) == (2, True)
    first.send_signal(signal.SIGINT)
    assert (first.wait(60), list(Path("out").glob("*.csv"))) == (130, [])


def test_a_killed_sweep_leaves_no_process_and_resumes(scenario):
    Path("log.hold3").touch()
    words = ["sweep", scenario, "--vary", f"{X}=1,2,3,4", "--seeds", "1", "--jobs", "1"]
    with subprocess.Popen([sys.executable, "-m", "gridloom", *words]) as sweep:
        wait_until(
            lambda: (
                Path("log").exists()
                and "3" in Path("log").read_text()
                and len(list(Path().glob("runs/*/results/*"))) == 2
            )
        )
        children = psutil.Process(sweep.pid).children()
        sweep.kill()
    wait_until(lambda: not any(child.is_running() and child.status() != psutil.STATUS_ZOMBIE for child in children))
    Path("log.hold3").unlink()
    take_run_log()
    assert json.loads(gridloom_command(*words, "--json").stdout)["runs_reused"] == 2
    assert take_run_log() == ["3", "4"]


def test_a_dask_cluster_gives_the_same_tables_although_a_worker_is_killed(scenario, tmp_path_factory):
    pytest.importorskip("distributed", reason='needs Dask: pip install ".[dask]"')
    elsewhere = tmp_path_factory.mktemp("cluster")
    common = [
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
        "--scheduler-file",
        "s.json",
    ]
    with ExitStack() as stack:

        def start(*words, cwd=elsewhere):
            process = stack.enter_context(subprocess.Popen([sys.executable, "-m", *words], cwd=cwd))
            stack.callback(process.kill)
            return process

        start("dask", "scheduler", "--port", "0", *common)
        workers = [start("dask", "worker", "--nthreads", "1", "--no-nanny", *common) for _ in range(2)]
        wait_until(
            lambda: (elsewhere / "s.json").exists() and (elsewhere / "s.json").read_text().rstrip().endswith("}")
        )
        address = json.loads((elsewhere / "s.json").read_text())["address"]
        holds = [Path(f"log.hold{x}") for x in (1, 2, 3)]
        for hold in holds:
            hold.touch()
        words = ["sweep", scenario, "--vary", f"{X}=1,2,3", "--seeds", "3", "--dask", address, "--out", "far"]
        sweep = start("gridloom", *words, "--set", "tables=all", cwd=None)
        wait_until(lambda: Path("log").exists() and len(Path("log").read_text().split()) == 2)
        for file in ("adder.py", "near.py", "speeds.txt"):
            os.rename(file, f"{file}.away")
        workers[0].send_signal(signal.SIGKILL)
        for hold in holds:
            hold.unlink()
        assert sweep.wait(120) == 0
        hunts = [gridloom.hunt("election", seeds=[1, 2], **pool).summary for pool in ({"dask": address}, {"jobs": 1})]
    assert hunts[0] == hunts[1]
    assert len(take_run_log()) > 9
    for file in ("adder.py", "near.py", "speeds.txt"):
        os.rename(f"{file}.away", file)
    near = gridloom.sweep(scenario, {X: [1, 2, 3]}, seeds=3, set="tables=all", out="near")
    kept = [f"{row['run_folder']}/records.csv" for row in near.tables["runs"]]
    for table in ("runs.csv", "points.csv", *kept):
        assert Path("far", table).read_text() == Path("near", table).read_text()


def test_a_dask_cluster_without_workers_fails_the_runs_that_are_left(scenario, monkeypatch):
    distributed = pytest.importorskip("distributed", reason='needs Dask: pip install ".[dask]"')
    monkeypatch.setattr(pools, "NO_WORKER_LIMIT_S", 2)
    gridloom.sweep(scenario, {X: [1]}, seeds=1, jobs=1, out="out")
    with distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        summary = gridloom.sweep(scenario, {X: [1, 2]}, seeds=1, dask=cluster.scheduler_address, out="out").summary
    (failure,) = summary["failures"]
    assert (summary["runs_reused"], failure["point"], "had no worker for 2 s" in failure["error"]) == (1, 1, True)


def test_values_may_be_tables_and_text_stays_text(scenario):
    vary = ['hosts.a.speed={ uniform = ["1Gf", "1Gf"] },2Gf', 'agents.adder.params.z="=1+1"']
    result = gridloom.sweep(scenario, vary, seeds=1, jobs=1)
    assert [(row["hosts.a.speed"], row["mean"]) for row in figure(result)] == [
        ('{"uniform": ["1Gf", "1Gf"]}', 101),
        ("2Gf", 102),
    ]
    assert ",'=1+1," in (result.folder / "runs.csv").read_text()


def test_a_sweep_over_what_has_no_effect_says_so(scenario):
    warnings = gridloom.sweep(scenario, {"hosts.a.cores": [1, 2]}, seeds=1, jobs=1).summary["warnings"]
    assert warnings == ["every point has the same figures, so what is varied has no effect."]


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"vary": "hosts.a.cuont=1,2"}, "Did you mean 'count'"),
        ({"vary": "hosts.a.count"}, "there are no values"),
        ({"vary": {"seed": [1, 2]}}, "use --seeds"),
        ({"vary": {"hosts.a.count": 3}}, "there is no list of values"),
        ({"vary": {"hosts.a.speed": {"uniform": [1, 2]}}}, "there is no list of values"),
        ({"vary": {"a": range(200), "b": range(200)}}, "40,000 points"),
        ({"seeds": 0}, "--seeds: 0 is not allowed"),
        ({"out": "."}, "neither empty nor the folder of a sweep"),
    ],
)
def test_a_bad_sweep_is_refused_before_any_run(scenario, options, complaint):
    with pytest.raises(gridloom.InputError, match=re.escape(complaint)):
        gridloom.sweep(scenario, **options)
    assert take_run_log() == []


def test_a_class_is_labelled_by_its_file_and_a_warning_by_its_points(monkeypatch, capsys):
    Path("mute.py").write_text("from gridloom.agents.discovery import Peer\nclass Mute(Peer): pass")
    monkeypatch.syspath_prepend(".")
    from mute import Mute

    def sweep():
        small = ["hosts.peers.count=3", "duration=200"]
        return gridloom.sweep("discovery", {"discovery.policy": ["random", Mute]}, seeds=1, set=small, jobs=1, out="s")

    summary = sweep().summary
    assert summary["vary"] == {"discovery.policy": ["random", "mute.py:Mute"]}
    assert any(text.startswith("in 1 run (at mute.py:Mute): no peer sent") for text in summary["warnings"])
    gridloom.report("s")
    assert "report.html" not in capsys.readouterr().err
    sweep()
    assert "s/report.html is from before this sweep. To renew it: gridloom report s" in capsys.readouterr().err
