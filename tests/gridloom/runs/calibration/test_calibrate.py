"""`gridloom calibrate`, from the command line to the prediction."""

import json
import tomllib
from pathlib import Path

import pytest
from click.testing import CliRunner
from fleets import result_in
from lan import LAUNCHER, Lan
from real_network import SCENARIO, limit

import gridloom
from gridloom import InputError
from gridloom.cli.calibrate import calibrate

SECRET = "the secret of this test"


def test_a_virtual_run_on_the_calibration_predicts_a_fleet_whose_server_is_limited(tmp_path):
    """The small form of benchmarks/calibration.py. Rounds of six units end near 31, 61, 92 and 122 s."""
    with Lan(tmp_path / "lan", size=1) as lan:
        limit(lan.hub, "br0", 10)
        (lan.work / "s.toml").write_text(SCENARIO.replace('"200s"', '"115s"'))
        machines = {"desk": {"local": True, "nodes": 1, "hosts": "server"}}
        machines["room"] = {"join": 1, "nodes": 1, "hosts": "volunteers"}
        lan.fleet(machines=machines, shaping=False, join={"listen": LAUNCHER})
        words = "--join", LAUNCHER, "--name", "pc1", "--folder", lan.home(0), "--stay"
        lan.gridloom("node", *words, on=0, GRIDLOOM_SECRET=SECRET)
        run = lan.gridloom("calibrate", "--fleet", "fleet.toml", "--trial", "0.5s", "--json", GRIDLOOM_SECRET=SECRET)
        assert run.wait(120) == 0, run.errors()
        found = json.loads(run.stdout.read())
        words = "--fleet", "fleet.toml", "--speedup", 30, "--out", "real"
        lan.gridloom("run", "s.toml", *words, GRIDLOOM_SECRET=SECRET).wait(120)  # On a busy machine it may lag.
    desk = found["machines"]["desk"]
    assert 7.5e6 < 8 * desk["upload_Bps"]["median"] < 10.5e6 < 8 * desk["bandwidth_Bps"]["median"]
    written = tomllib.loads((lan.work / "lab.toml").read_text())
    assert [(name, own["hosts"]) for name, own in written["measured"].items()] == [
        ("desk", ["server"]),
        ("pc1", ["volunteers"]),
    ]
    assert written.get("warnings", []) == found["warnings"]
    results = gridloom.run(lan.work / "s.toml", set=["network.file=lab.toml"]), result_in(lan.work / "real")
    predicted, real = (result.summary["boinc"]["projects"]["p"]["units_done"] for result in results)
    assert predicted == pytest.approx(18, abs=2)
    assert real == pytest.approx(18, abs=2)


@pytest.mark.parametrize(
    ("words", "problem"),
    [
        (["--out", "taken.toml"], "taken.toml: the file exists"),
        (["--out", "lab.xml"], "by the ending .toml"),
        (["--out", "taken.toml/lab.toml"], "cannot be written"),
        (["--trial", "1ms"], "--trial: '1ms' is not allowed"),
        ([], "machines.room: a calibration is of a fixed number of machines"),
    ],
)
def test_bad_input_is_refused_before_anything_is_measured_or_written(words, problem):
    Path("taken.toml").write_text("mine")
    Path("fleet.toml").write_text('[join]\nlisten = "127.0.0.1"\n[machines.room]\njoin = "2-3"')
    run = CliRunner(env={"GRIDLOOM_SECRET": SECRET}).invoke(calibrate, ["--fleet", "fleet.toml", *words])
    assert isinstance(run.exception, InputError)
    assert problem in str(run.exception)
    assert (sorted(map(str, Path().iterdir())), Path("taken.toml").read_text()) == (
        ["fleet.toml", "taken.toml"],
        "mine",
    )
