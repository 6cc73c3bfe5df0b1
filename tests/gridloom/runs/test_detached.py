"""`run --detach`, `ps` and `attach`, and the states of a run."""

import json
import os
import pty
import signal
import socket
import subprocess
from pathlib import Path

import psutil
import pytest
from shell import COMMAND, gridloom_command, wait_until

from gridloom.runs import status
from gridloom.runs.status import read_status

AGENT = """
import os
import gridloom

class Ticker(gridloom.Agent):
    async def run(self):
        print("hello from", self.host)
        while not os.path.exists(self.params["end"]):
            self.record("tick", 1)
            await self.sleep(1)
        assert not os.path.getsize(self.params["end"]), "told to fail"
"""
RELEASED = Path(__file__).parents[2] / "docs" / "format-1"


@pytest.fixture(autouse=True)
def scenario():
    """Runs until there is a file `end`, and fails if that is not empty."""
    Path("ticker.py").write_text(AGENT)
    agents = f'[agents.t]\nclass = "ticker.py:Ticker"\non = "h"\nparams = {{ end = "{Path("end").absolute()}" }}'
    Path("s.toml").write_text(f'duration = "10y"\nsample = "1d"\n[hosts.h]\n{agents}\n')
    yield
    Path("end").touch()


def state_of(folder):
    return read_status(Path(folder)).state


def test_a_run_outlives_its_terminal_and_an_attach_and_then_ends(background, tmp_path, monkeypatch):
    terminal, own_end = pty.openpty()
    command = ["setsid", "--ctty", "--wait", *COMMAND, "run", "s.toml", "--live", "--nodes", "1", "--speedup", "20"]
    started = subprocess.run([*command, "--detach", "--out", "a/b"], stdin=own_end, capture_output=True, text=True)
    os.close(own_end)
    os.close(terminal)
    assert (started.returncode, started.stdout, state_of("a/b")) == (0, "a/b\n", "running"), started.stderr

    attached = background("attach")
    wait_until(lambda: "model time" in attached.errors())
    attached.send_signal(signal.SIGINT)
    assert (attached.wait(30), "The run goes on" in attached.errors()) == (130, True)
    assert attached.errors().startswith("hello from h-0\n")

    wait_until(lambda: read_status(Path("a/b")).model_s > 50)
    with monkeypatch.context() as elsewhere:
        elsewhere.chdir(tmp_path.parent)
        listed = json.loads(gridloom_command("ps", "--json", "--figures").stdout)
    [run] = [run for run in listed if run["folder"] == str(tmp_path / "a/b")]
    so_far = run["so_far"]
    assert (run["state"], so_far["partial"], so_far["model_s"] > 0) == ("running", True, True)
    assert so_far["series"]["agents_record_count_total"]["name=tick"] == pytest.approx(so_far["model_s"], abs=1)

    attached = background("attach", "a/b", "--json")
    Path("end").touch()
    assert (json.load(attached.stdout)["complete"], attached.wait(30), state_of("a/b")) == (True, 0, "ended")


def detached(out):
    done = gridloom_command("run", "s.toml", "--detach", "--json", "--out", out)
    assert done.returncode == 0, done.stderr
    return psutil.Process(json.loads(done.stdout)["pid"])


def test_each_way_to_stop_has_its_state_and_exit_status(monkeypatch):
    monkeypatch.setattr(status, "STALLED_S", 1.0)
    process = detached("killed")
    process.suspend()
    wait_until(lambda: state_of("killed") == "stalled")
    process.resume()
    wait_until(lambda: state_of("killed") == "running")
    process.kill()
    detached("interrupted").terminate()
    detached("failed")
    Path("fail").write_text("now")
    Path("fail").rename("end")
    ends = {"killed": (1, "was killed at"), "interrupted": (130, "incomplete run"), "failed": (1, "told to fail")}
    for state, (code, text) in ends.items():
        done = gridloom_command("attach", state)
        assert (state_of(state), done.returncode, text in done.stderr) == (state, code, True), done.stderr
    printed = gridloom_command("ps", "--figures").stdout
    assert ("AssertionError: told to fail" in printed, printed.count("PARTIAL figures of killed")) == (True, 1)

    early = gridloom_command("run", "s.toml", "--detach")
    assert (early.returncode, early.stderr.count("AssertionError: told to fail")) == (1, 1)


def test_ctrl_c_before_the_clock_has_moved_stops_the_run(background):
    Path("ticker.py").write_text(AGENT.replace("self.sleep(1)", "self.sleep(0); sum(range(5000))"))
    starting = background("run", "s.toml", "--detach", "--out", "out")
    wait_until(lambda: "hello" in starting.errors())
    assert state_of("out") == "starting"
    starting.send_signal(signal.SIGINT)
    assert (starting.wait(60), state_of("out")) == (130, "interrupted")


def test_bad_input_and_an_unfit_fleet_are_reported_in_the_terminal():
    done = gridloom_command("run", "s.toml", "--detach", "--set", "duraton=1")
    assert (done.returncode, done.stdout, "duration" in done.stderr) == (2, "", True)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        Path("fleet.toml").write_text(f'[machines.m]\naddress = "127.0.0.1"\nport = {deaf.getsockname()[1]}\n')
        done = gridloom_command(
            "run", "s.toml", "--detach", "--fleet", "fleet.toml", HOME=os.getcwd(), SSH_AUTH_SOCK=""
        )
    assert (done.returncode, "machines failed the check" in done.stderr) == (1, True), done.stderr
    assert not Path("runs").exists()
    done = gridloom_command("attach", ".")
    assert (done.returncode, "not a run folder" in done.stderr) == (2, True)


def test_a_folder_without_a_status_has_the_state_of_its_summary():
    stored = read_status(RELEASED)
    assert (stored.state, stored.model_s) == ("ended", json.loads((RELEASED / "summary.json").read_text())["end_s"])
