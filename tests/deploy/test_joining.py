"""`gridloom node --join`, on loopback."""

import shutil
import stat
import subprocess
from pathlib import Path

import pytest
import tomli_w
from fleets import assert_counted_exactly, counters, free_port, has_started, result_in, wait_for
from outside import program
from shell import COMMAND, gridloom_command


@pytest.fixture
def door():
    """Writes a scenario with code and a data file, and a fleet of this machine and one that joins."""
    address = f"127.0.0.1:{free_port()}"
    Path("speeds.txt").write_text("1\n2\n")
    hosts = {"hub": {}, "edge": {"count": 9, "speed": {"file": "speeds.txt", "unit": "Gf"}}}
    scenario = {"duration": "1h", "hosts": hosts, "agents": counters(".", "hub", "edge", 5e7, 1)}
    Path("s.toml").write_text(tomli_w.dumps(scenario))
    machines = {"desk": {"local": True, "one_each": "edge"}, "room": {"join": 1, "hosts": "hub", "one_each": "edge"}}
    Path("f.toml").write_text(tomli_w.dumps({"join": {"listen": address, "secret_file": "key"}, "machines": machines}))
    Path("code").mkdir()
    return address


def joiner(background, door, *words):
    wait_for(lambda: Path("key").exists() and Path("key").read_text(), 60)
    return background("node", "--join", door, "--secret-file", "key", "--folder", "lent", "--name", "pc1", *words)


def test_a_machine_joins_and_after_a_kill_joins_again_with_its_store(background, door):
    shutil.copy("counters.py", "code/renamed.py")
    run = background("run", "s.toml", "--fleet", "f.toml", "--out", "out")
    first = joiner(background, door, "--code", "code")
    wait_for(lambda: has_started("out") and Path("out/told.csv").exists(), 60)
    stranger = gridloom_command("node", "--join", door, GRIDLOOM_SECRET="not the secret of this run")
    assert (stranger.returncode, "has another secret" in stranger.stderr) == (1, True)
    twin = joiner(background, door)
    wait_for(lambda: "give this one a --name" in twin.errors(), 60)
    twin.kill()
    first.kill()
    second = joiner(background, door, "--code", "code")
    wait_for(lambda: Path("out/starts.csv").read_text().count("\n") == 3, 60)
    run.terminate()
    assert (run.wait(60), second.wait(60)) == (130, 0)
    result = result_in(Path("out"))
    assert_counted_exactly(result)
    assert result.tables["starts"][1]["found"] > 0
    assert {name: m["hosts"] for name, m in result.summary["fleet"]["machines"].items()} == {"desk": 1, "pc1": 2}
    assert stat.S_IMODE(Path("key").stat().st_mode) == 0o600
    secret = Path("key").read_bytes().strip()
    assert [file.name for file in Path().rglob("*") if file.is_file() and secret in file.read_bytes()] == ["key"]


def test_a_machine_that_joins_takes_no_code_from_the_wire(background, door):
    Path("code/counters.py").write_text(Path("counters.py").read_text() + "# An older version.\n")
    run = background("run", "s.toml", "--fleet", "f.toml", "--check")
    joiner(background, door, "--code", "code")
    assert run.wait(60) == 1
    assert "pc1: it has no copy of counters.py as it is now" in run.errors()
    assert not any(b"class Counter" in file.read_bytes() for file in Path("lent").rglob("*") if file.is_file())


def test_a_place_that_nobody_takes_fails_the_check(door):
    Path("f.toml").write_text(Path("f.toml").read_text().replace("[join]", '[join]\nwait = "0.2s"'))
    done = gridloom_command("run", "s.toml", "--fleet", "f.toml")
    assert (done.returncode, f"Run `gridloom node --join {door}`" in done.stderr) == (1, True)


@pytest.mark.parametrize(("secret", "text"), [("", "there is no secret"), ("hunter2", "fewer than 16 characters")])
def test_a_missing_or_short_secret_is_refused_and_not_shown(secret, text):
    done = gridloom_command("node", "--join", "127.0.0.1", GRIDLOOM_SECRET=secret)
    assert (done.returncode, text in done.stderr, "hunter2" in done.stderr) == (2, True, False)


def test_systemd_accepts_the_unit():
    unit = (Path(__file__).parents[2] / "deploy" / "gridloom-node@.service").read_text()
    Path("gridloom-node@desk.service").write_text(unit.replace("/opt/gridloom/bin/gridloom", " ".join(COMMAND)))
    command = [program("systemd-analyze"), "verify", "./gridloom-node@desk.service"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, "gridloom-node" in done.stderr) == (0, False), done.stderr
