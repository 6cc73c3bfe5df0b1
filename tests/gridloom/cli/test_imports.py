"""A run imports only what it uses, since imports are much of a short run's time."""

import subprocess
import sys

import pytest

LIBRARIES = "aiohttp", "cryptography", "matplotlib", "networkx", "numpy", "plotly", "psutil", "rich", "scipy", "uvloop"
OWN_PARTS = "agents.own.checked", "cli.serve", "deploy.node", "kernel.sockets", "readers.simgrid", "reports", "studies"
SYSTEMS = "agents.boinc", "agents.discovery", "agents.grouping", "coordinator"


@pytest.mark.parametrize(
    ("example", "change", "used"),
    [("own-agents", "network.topology=exponential", ()), ("workload", "workload.scheduler=raap", ("coordinator",))],
)
def test_a_plain_run_imports_no_heavy_library_and_no_system_that_it_does_not_use(example, change, used):
    program = "import sys; from gridloom.cli.app import app; app.main(standalone_mode=False); print(*sys.modules)"
    command = [sys.executable, "-c", program, "run", example, "--set", change, "--set", "duration=1min", "--json"]
    imported = set(subprocess.check_output(command, text=True).splitlines()[-1].split())
    watched = {*LIBRARIES, *(f"gridloom.{name}" for name in (*OWN_PARTS, *SYSTEMS))}
    assert imported & watched == {f"gridloom.{name}" for name in used}
