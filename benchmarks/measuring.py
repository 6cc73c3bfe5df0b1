"""Runs whole processes, and measures them from outside."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple


class Measure(NamedTuple):
    cpu_s: float
    peak_mb: float
    output: Any


def measure(command: list[str], environment: Mapping[str, str] | None = None) -> Measure:
    """The output is read as JSON if it is an object. What the process leaves in its folder is thrown away."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as errors:
        variables = {**os.environ, **(environment or {})}
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, cwd=folder, env=variables) as process:
            assert process.stdout is not None
            output = process.stdout.read()
            _, process.returncode, usage = os.wait4(process.pid, 0)
        if process.returncode:
            errors.seek(0)
            sys.exit(f"{' '.join(command)} failed:\n{errors.read()[-2000:]}")
    figures = json.loads(output) if output.startswith(b"{") else output
    return Measure(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6, figures)


def gridloom_run(scenario: Path | str, changes: Mapping[str, object] | None = None) -> list[str]:
    sets = [f"--set={key}={value}" for key, value in (changes or {}).items()]
    return [sys.executable, "-m", "gridloom", "run", str(scenario), "--json", *sets]


def heading(*columns: str) -> None:
    print(f"\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|")


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
