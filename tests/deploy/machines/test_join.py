"""`gridloom node --join`, on loopback."""

import asyncio
import shutil
import stat
import subprocess
from pathlib import Path

import pytest
import tomli_w
from fleets import assert_counted_exactly, counters, free_port, has_started, result_in, wait_for
from outside import program
from shell import COMMAND, gridloom_command

from gridloom.deploy import tls
from gridloom.deploy.addresses import LOOPBACK
from gridloom.deploy.certificates import make_credentials
from gridloom.deploy.machines.join import JoinFailed, JoinServer, join
from gridloom.deploy.machines.spec import JoinSpec
from gridloom.deploy.machines.supervisor import SupervisorConfig

SECRET = "the secret of this test"


@pytest.fixture
def address():
    """Where the launcher listens. Writes a scenario with code and data, and a fleet with one machine that joins."""
    listen = f"127.0.0.1:{free_port()}"
    Path("speeds.txt").write_text("1\n2\n")
    hosts = {"hub": {}, "edge": {"count": 9, "speed": {"file": "speeds.txt", "unit": "Gf"}}}
    scenario = {"duration": "1h", "hosts": hosts, "agents": counters(".", "hub", "edge", 5e7, 1)}
    Path("s.toml").write_text(tomli_w.dumps(scenario))
    machines = {"desk": {"local": True, "one_each": "edge"}, "room": {"join": 1, "hosts": "hub", "one_each": "edge"}}
    Path("f.toml").write_text(tomli_w.dumps({"join": {"listen": listen, "secret_file": "key"}, "machines": machines}))
    Path("code").mkdir()
    return listen


def start_joiner(background, address, *words):
    wait_for(lambda: Path("key").exists() and Path("key").read_text(), 60)
    return background("node", "--join", address, "--secret-file", "key", "--folder", "work", "--name", "pc1", *words)


def test_a_machine_joins_and_after_a_kill_joins_again_with_its_store(background, address):
    shutil.copy("counters.py", "code/renamed.py")
    run = background("run", "s.toml", "--fleet", "f.toml", "--out", "out")
    first = start_joiner(background, address, "--code", "code")
    wait_for(lambda: has_started("out") and Path("out/told.csv").exists(), 60)
    stranger = gridloom_command("node", "--join", address, GRIDLOOM_SECRET="not the secret of this run")
    assert (stranger.returncode, "has another secret" in stranger.stderr) == (1, True)
    first.kill()
    second = start_joiner(background, address, "--code", "code")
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
    assert not any(b"PRIVATE KEY" in file.read_bytes() for file in Path().rglob("*") if file.is_file())


def test_a_machine_that_joins_takes_no_code_from_the_wire(background, address):
    Path("code/counters.py").write_text(Path("counters.py").read_text() + "# An older version.\n")
    run = background("run", "s.toml", "--fleet", "f.toml", "--check")
    joiner = start_joiner(background, address, "--code", "code")
    assert (run.wait(60), joiner.wait(60)) == (1, 1)
    assert "refused this machine: it has no copy of counters.py" in joiner.errors()
    assert "pc1: it has no copy of counters.py as it is now" in run.errors()
    assert not any(b"class Counter" in file.read_bytes() for file in Path("work").rglob("*") if file.is_file())


async def test_a_proof_of_the_secret_holds_only_for_the_certificate_that_the_machine_saw():
    """The machine reaches a server with another certificate, which passes its request on to the launcher."""
    port, requests, answers = free_port(), [], []
    launcher = JoinServer(JoinSpec(LOOPBACK, port, SECRET))

    async def pass_on(stream):
        requests.append(await stream.frames(100).receive())
        async with tls.connect(LOOPBACK, port, tls.make_context(None, server=False, verify=False)) as onward:
            await onward.frames(100).send(requests[0])
            answers.append(await onward.frames(100).receive())
        await stream.frames(100).send(requests[0][:32])  # Nor does the machine's own proof do as the launcher's.
        await stream.frames(100).receive()

    middle = tls.TlsServer(tls.make_context(make_credentials(), server=True, verify=False), pass_on)
    await launcher.open()
    posing = JoinSpec(LOOPBACK, await middle.listen(LOOPBACK, 0), SECRET)
    with pytest.raises(JoinFailed, match="has another secret"):
        await join(posing, "pc1", SupervisorConfig("none"), False, print)
    await asyncio.gather(middle.close(), launcher.close())
    assert (requests[0][32:], SECRET.encode() in requests[0], answers) == (b"pc1", False, [b""])


def test_a_place_that_nobody_takes_fails_the_check(address):
    Path("f.toml").write_text(Path("f.toml").read_text().replace("[join]", '[join]\nwait = "0.2s"'))
    done = gridloom_command("run", "s.toml", "--fleet", "f.toml")
    assert (done.returncode, f"Run `gridloom node --join {address}`" in done.stderr) == (1, True)


@pytest.mark.parametrize(("secret", "text"), [("", "there is no secret"), ("hunter2", "fewer than 16 characters")])
def test_a_missing_or_short_secret_is_refused_and_not_shown(secret, text):
    done = gridloom_command("node", "--join", "127.0.0.1", GRIDLOOM_SECRET=secret)
    assert (done.returncode, text in done.stderr, "hunter2" in done.stderr) == (2, True, False)


def test_systemd_accepts_the_unit():
    unit = (Path(__file__).parents[3] / "deploy" / "gridloom-node@.service").read_text()
    Path("gridloom-node@desk.service").write_text(unit.replace("/opt/gridloom/bin/gridloom", " ".join(COMMAND)))
    command = [program("systemd-analyze"), "verify", "./gridloom-node@desk.service"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, "gridloom-node" in done.stderr) == (0, False), done.stderr
