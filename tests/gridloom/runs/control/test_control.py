"""`gridloom ctl` and `gridloom.Control` on runs of this machine."""

import json
import os
import signal
import socket
import stat
import subprocess
import tempfile
import tomllib
from itertools import islice
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import tomli_w
from click.testing import CliRunner
from fleets import assert_counted_exactly, counters, local_fleet, result_in
from live_checks import differences
from shell import COMMAND, wait_until

import gridloom
from gridloom import Control, InputError
from gridloom.cli.ctl import ctl
from gridloom.runs.control.server import serving
from gridloom.scenario.document import EXAMPLES


def command(folder, *words):
    result = CliRunner().invoke(ctl, [str(folder), *words], catch_exceptions=False)
    return json.loads(result.stdout) if "--json" in words else result.stdout


def refusal(action, *arguments):
    with pytest.raises(InputError) as refused:
        action(*arguments)
    return str(refused.value)


def run_for(control, model_s):
    until_s = control.status()["time_s"] + model_s
    wait_until(lambda: control.status()["time_s"] > until_s)


def raw_reply(folder, data):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(json.loads((folder / "control.json").read_text())["socket"])
        connection.sendall(data)
        return connection.recv(1000)


@pytest.fixture(scope="module")
def steered(tmp_path_factory):
    """BOINC on two nodes. Its folder and the temporary one are too deep for a socket's path."""
    base = tmp_path_factory.mktemp("steered") / ("deep" * 30)
    base.mkdir()
    volunteers = {"count": 6, "speed": {"uniform": ["1Gf", "3Gf"]}, "latency": "20ms", "bandwidth": "10Mbps"}
    project = {"task": "10min", "deadline": "1h", "input": "1MB"}
    table = {"duration": "300d", "hosts": {"hub": {"latency": "2ms"}, "volunteers": volunteers}}
    table["boinc"] = {"servers": "hub", "clients": "volunteers", "warmup": 0, "projects": {"steady": project}}
    (base / "grid.toml").write_text(tomli_w.dumps(table))
    words = [
        "run",
        "grid.toml",
        "--live",
        "--nodes",
        "2",
        "--speedup",
        "3000",
        "--trace",
        "volunteers-0",
        "--out",
        "run",
    ]
    with subprocess.Popen([*COMMAND, *words], cwd=base, env=os.environ | {"TMPDIR": str(base)}) as process:
        try:
            folder = base / "run"
            wait_until((folder / "control.json").exists)
            yield steer(folder, Control(folder), process)
        finally:
            process.terminate()


def steer(folder, control, process):
    seen = SimpleNamespace(folder=folder, access=json.loads((folder / "control.json").read_text()))
    seen.modes = [
        stat.S_IMODE(os.stat(p).st_mode) for p in (folder / "control.json", Path(seen.access["socket"]).parent)
    ]
    seen.crash = command(folder, "fault", "crash=volunteers-3", "for.exponential=20min", "--json")
    control.fault({"partition": "volunteers-[12]"})
    seen.added = command(folder, "add-hosts", "3", "speed=4Gf", "--json")
    seen.lines = list(islice(control.logs("hub-0", follow=True), 20))
    seen.paused = control.pause()
    text = (folder / "scenario.toml").read_text()
    seen.refusals = [
        refusal(control.fault, {"crash": "nobody"}),
        refusal(control.fault, {"crash": "hub-0", "four": 3}),
        refusal(control.submit, {"task": 5}),
        refusal(control.speedup, 0),
        refusal(control.state, "nobody@hub-0"),
    ]
    stop = b"\0\0\0\x0b\x81\xa4type\xa4Stop"
    token = seen.access["token"].encode()
    seen.raw = [raw_reply(folder, data) for data in (b"0" * 64 + stop, token + b"\x7f\0\0\0", token + b"\0\0\0\1\xc1")]
    seen.unchanged = text == (folder / "scenario.toml").read_text()
    seen.in_pause = control.fault({"pause": "volunteers-[45]"})
    seen.status, seen.status_text = control.status(), command(folder, "status")
    seen.state, seen.where = control.state("added1-0"), command(folder, "where", "added1-*", "--json")
    seen.state_text = command(folder, "state", "hub-0")
    seen.healed = control.heal("volunteers-4")
    control.speedup(1e9)  # Far more than the nodes can do.
    control.resume()
    run_for(control, 3600)
    control.heal()
    run_for(control, 3600)
    seen.stopped = command(folder, "stop", "--json")
    assert process.wait(60) == 0
    seen.result = result_in(folder)
    return seen


def test_the_replay_has_the_very_figures_of_the_live_run(steered):
    live, replay = steered.result.summary, gridloom.run(steered.folder, out="replay", progress=False).summary
    assert live["complete"]
    assert live["speedup"] == 1e9 > live["speedup_achieved"]
    assert live["duration_s"] == live["end_s"] == steered.stopped["time_s"] == replay["duration_s"]
    assert live["boinc"]["projects"]["steady"]["units_per_day"] > 500
    assert (live["messages"], live["messages_lost"]) == (replay["messages"], replay["messages_lost"])
    assert differences(replay, live) == []


def test_actions_are_written_with_their_times(steered):
    scenario = tomllib.loads((steered.folder / "scenario.toml").read_text())
    assert scenario["faults"][0]["at"] == steered.crash["time_s"]
    assert scenario["hosts"]["added1"] == scenario["hosts"]["volunteers"] | {
        "adds_to": "volunteers",
        "count": 3,
        "speed": "4Gf",
        "joins": steered.added["time_s"],
    }
    actions = [row["action"] for row in steered.result.tables["ctl_actions"]]
    assert actions == ["fault", "fault", "add-hosts", "pause", "fault", "heal", "speedup", "resume", "heal", "stop"]


def test_added_hosts_work_and_a_host_that_is_healed_alone_returns_first(steered):
    hosts = {row["host"]: row for row in steered.result.tables["hosts"]}
    assert all(hosts[f"added1-{k}"]["busy_core_s"] > 3600 for k in range(3))
    assert hosts["added1-0"]["on_s"] == pytest.approx(steered.stopped["time_s"] - steered.added["time_s"])
    assert hosts["volunteers-4"]["on_s"] > hosts["volunteers-5"]["on_s"] + 3500
    assert {place["node"] for place in steered.where} == {0, 1}


def test_a_paused_run_stands_still_and_can_be_looked_into(steered):
    assert steered.paused["time_s"] == steered.in_pause["time_s"] == steered.status["time_s"]
    assert (steered.status["state"], steered.status["hosts"]) == ("paused", 10)
    assert "fault partition=volunteers-[12] at=" in steered.status_text
    state = steered.state
    assert (state["agent"], state["host_state"], state["incarnation"]) == ("boinc:client@added1-0", "on", 0)
    assert state["attributes"]
    assert state["store"]
    assert steered.state_text.startswith("boinc:server:steady@hub-0 at ")


def test_followed_hosts_stay_out_of_the_trace(steered):
    assert {"log", "send", "receive"} <= {line["event"] for line in steered.lines}
    assert {line["host"] for line in steered.lines if line["event"] != "lost"} == {"hub-0"}
    assert {line["host"] for line in Control(steered.folder).logs("*") if line["event"] != "lost"} == {"volunteers-0"}


def test_what_is_refused_changes_nothing(steered):
    problems = ["matches no host", "four: unknown key", "takes no further jobs", "speedup: ", "not the address"]
    assert [problem in text for problem, text in zip(problems, steered.refusals, strict=True)] == [True] * 5
    problems = [b"the token is wrong", b"over 1,048,576 bytes", b"malformed"]
    assert [problem in reply for problem, reply in zip(problems, steered.raw, strict=True)] == [True] * 3
    assert steered.unchanged


def test_only_the_owner_has_the_token_and_nothing_keeps_it(steered):
    assert steered.modes == [0o600, 0o700]
    assert not Path(steered.access["socket"]).parent.exists()
    files = [file for file in steered.folder.rglob("*") if file.is_file()]
    assert not any(steered.access["token"].encode() in file.read_bytes() for file in files)
    assert "the run is over: ended at" in refusal(Control(steered.folder).pause)
    assert Control(steered.folder).status() == {"state": "ended", "time_s": steered.stopped["time_s"]}


def test_actions_outlive_a_node(background):
    hosts = {"hub": {"latency": "1ms"}, "desks": {"count": 3, "latency": "5ms"}}
    table = {"duration": "1d", "hosts": hosts, "agents": counters(".", "hub", "desks", 1e9, 5)}
    Path("count.toml").write_text(tomli_w.dumps(table))
    process = background("run", "count.toml", "--fleet", local_fleet(), "--speedup", 20, "--out", "run")
    wait_until(Path("run/control.json").exists)
    control = Control("run")
    control.add_hosts(2)
    off_s = control.fault({"pause": "added1-*"})["time_s"]
    for node in psutil.Process(process.pid).children():
        node.send_signal(signal.SIGKILL)
    wait_until(lambda: process.errors().count("is back") == 2)
    run_for(control, 10)
    assert [control.state(f"added1-{k}")["host_state"] for k in (0, 1)] == ["pause"] * 2
    on_s = control.heal()["time_s"]
    run_for(control, 10)
    assert control.stop()["state"] == "ended"
    result = result_in(Path("run"))
    told = [row for row in result.tables["told"] if "added1" in row["agent"] and row["time_s"] > off_s]
    assert len({row["agent"] for row in told}) == 2
    assert min(row["time_s"] for row in told) >= on_s
    assert_counted_exactly(result)
    assert any("a replay will differ" in text for text in result.summary["warnings"])


def test_a_job_file_is_kept_for_the_replay_and_a_killed_launchers_socket_is_removed(background, monkeypatch):
    with tempfile.TemporaryDirectory() as temporary:
        monkeypatch.setenv("TMPDIR", temporary)
        hosts = {"hub": {}, "desks": {"count": 2, "latency": "20ms"}}
        workload = {"scheduler": "raap", "server": "hub", "workers": "desks", "tasks": 4, "task": "10min"}
        Path("bag.toml").write_text(tomli_w.dumps({"duration": "1d", "hosts": hosts, "workload": workload}))
        killed = background("run", "bag.toml", "--live", "--nodes", 1, "--out", "killed")
        wait_until(Path("killed/control.json").exists)
        process = background("run", "bag.toml", "--live", "--nodes", 2, "--out", "run")
        wait_until(Path("run/control.json").exists)
        assert Control("killed").status()["state"] == "running"
        killed.kill()
        killed.wait()
        monkeypatch.setattr(tempfile, "tempdir", temporary)
        with serving(Path()):
            assert len(list(Path(temporary).glob("gridloom-ctl-*"))) == 2
        Path("jobs.csv").write_text("arrival,tasks,task\n0,2,soon\n")
        assert refusal(Control("run").submit, {"file": "jobs.csv"}).startswith(str(Path("jobs.csv").resolve()))
        Path("jobs.csv").write_text("arrival,tasks,task\n0,2,5min\n1h,1,5min\n")
        assert "in the past" in refusal(Control("run").submit, {"file": "jobs.csv", "at": 0})
        assert "submit file=jobs.csv" in command("run", "submit", "jobs.csv")
        Path("jobs.csv").unlink()
        Control("run").speedup(1e6)
        assert process.wait(120) == 0
    live = result_in(Path("run")).summary
    assert (live["workload"]["jobs_done"], live["workload"]["tasks_done"]) == (3, 7)
    assert 3900 < live["end_s"] < 4200
    assert len(list(Path("run").rglob("jobs.csv"))) == 1
    assert differences(gridloom.run(Path("run").rename("moved"), out="replay", progress=False).summary, live) == []


def test_a_stop_in_the_warm_up_interrupts(background):
    table = {"duration": "2d", "hosts": {"hub": {}, "node": {"count": 3}}}
    table["agents"] = {"node": {"class": f"{EXAMPLES / 'election.py'}:Node", "on": "node"}}
    project = {"task": "1h", "deadline": "1d"}
    table["boinc"] = {"servers": "hub", "clients": "node", "warmup": "1d", "projects": {"steady": project}}
    Path("both.toml").write_text(tomli_w.dumps(table))
    process = background("run", "both.toml", "--live", "--nodes", 1, "--out", "run")
    wait_until(Path("run/control.json").exists)
    assert Control("run").add_hosts(1)["hosts"] == 1
    stopped = Control("run").stop()
    assert (stopped["state"], process.wait(60)) == ("interrupted", 130)
    assert "the warm-up takes the whole run" in stopped["warnings"][0]


def test_a_virtual_run_only_answers_status_and_stop(background):
    process = background("run", "election", "--set", "duration=300d", "--out", "run")
    wait_until(lambda: Path("run/status.json").exists() and Control("run").status()["state"] == "running")
    assert "a run on the virtual clock cannot be steered" in refusal(Control("run").heal)
    assert Control("run").stop()["state"] == "interrupted"
    assert process.wait(60) == 130
