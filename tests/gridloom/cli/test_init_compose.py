"""`gridloom init --deploy compose`. `benchmarks/compose.py` runs these files under Docker."""

import re
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from gridloom import InputError
from gridloom.cli.app import app
from gridloom.deploy.package import source_hash
from gridloom.runs.live.fleet_file import read_fleet


def init(*words):
    app.main(["init", *words, "--deploy", "compose"], standalone_mode=False)


def test_the_secret_is_private_the_ports_are_on_loopback_and_the_wheel_is_this_gridloom():
    init("demo", "--example", "own-agents")
    secret = read_fleet(Path("demo/compose/fleet.toml")).join.secret.encode()
    [holder] = [file for file in Path("demo").rglob("*") if file.is_file() and secret in file.read_bytes()]
    assert (holder, stat.S_IMODE(holder.stat().st_mode)) == (Path("demo/compose/fleet.secret"), 0o600)
    published = re.findall(r"ports:\n((?: +- .*\n)+)", Path("demo/compose.yaml").read_text())
    assert [text.split()[1:] for text in published] == [["127.0.0.1:9090:9090"], ["127.0.0.1:3000:3000"]]
    assert '"launcher:9464"' in Path("demo/compose/monitoring/prometheus.yml").read_text()
    [wheel] = Path("demo/compose/image").glob("*.whl")
    install = "-m", "pip", "install", "--no-index", "--no-deps", "--no-compile", "--quiet", "--target=site", wheel
    subprocess.run([sys.executable, *install], check=True)
    asking = "from gridloom.deploy import package; print(package.PACKAGE.parent.name, package.source_hash())"
    answer = subprocess.run([sys.executable, "-c", asking], cwd="site", capture_output=True, text=True)
    assert answer.stdout.split() == ["site", source_hash()]
    assert all(
        Path(path).is_file() for path in ("site/bin/gridloom", "site/gridloom/examples/raap.toml", "demo/farm.py")
    )


def test_it_keeps_the_folders_scenario_and_overwrites_nothing():
    Path("scenario.toml").write_text("mine")
    Path("Dockerfile").write_text("mine")
    with pytest.raises(InputError, match="Dockerfile: the file exists"):
        init()
    assert sorted(path.name for path in Path().iterdir()) == ["Dockerfile", "scenario.toml"]
    Path("Dockerfile").unlink()
    init()
    assert (Path("scenario.toml").read_text(), Path("compose.yaml").is_file()) == ("mine", True)
