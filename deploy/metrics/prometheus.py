"""Starts a temporary Prometheus for one run, backfills it, and has it scrape the run if that is still running."""

from __future__ import annotations

import math
import shutil
import socket
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from prometheus_client.openmetrics.exposition import generate_latest

from gridloom.deploy.addresses import LOOPBACK
from gridloom.deploy.metrics.configs import JOB, alert_rules, prometheus_config
from gridloom.deploy.metrics.exporter import MetricFamilies
from gridloom.deploy.metrics.history import History
from gridloom.deploy.metrics.registry import Key
from gridloom.model.errors import InputError
from gridloom.protocol.figures.prometheus import Metrics

VIRTUAL_STEP_S = 5.0
_READY_S = 60.0
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def fetch(url: str) -> bytes | None:
    with suppress(OSError, ValueError), _DIRECT.open(url, timeout=2) as answer:
        return bytes(answer.read())
    return None


def sample_times(history: History, running: bool) -> list[float]:
    """The samples of a finished virtual run may be microseconds apart, so they are spread out, up to its end."""
    times = history.times
    if history.header.mode != "virtual" or running or not times:
        return times
    return [math.floor(times[-1]) - VIRTUAL_STEP_S * (len(times) - 1 - k) for k in range(len(times))]


def write_openmetrics(history: History, times: Sequence[float], file: IO[bytes]) -> None:
    """With the labels that a scrape adds, so that what is scraped later continues the same series."""
    families: Any = MetricFamilies({}, history.header.run)
    target = ("instance", history.header.address or "backfill"), ("job", JOB)
    before: set[Key] = set()
    for k, values in enumerate(history.values()):
        if k + 1 < len(times) and times[k + 1] <= times[k]:
            continue
        ended = dict.fromkeys(before - values.keys(), math.nan)  # Or its last value would show for five minutes.
        before = set(values)
        families.values = {(name, (*labels, *target)): value for (name, labels), value in (values | ended).items()}
        families.unix_s = times[k]
        text = generate_latest(families)  # type: ignore[no-untyped-call]
        file.writelines(line for line in text.splitlines(keepends=True) if not line.startswith(b"#"))
    file.write(b"# EOF\n")


@contextmanager
def temporary_prometheus(history: History, running: bool, metrics_by_system: Mapping[str, Metrics]) -> Iterator[str]:
    """Yields its URL, which is on loopback. The process and its data are removed when the block ends."""
    prometheus, promtool = _program("prometheus"), _program("promtool")
    with tempfile.TemporaryDirectory(prefix="gridloom-") as scratch:
        folder = Path(scratch)
        (folder / "prometheus.yml").write_text(prometheus_config(history.header.address if running else None, 1))
        (folder / "alerts.yml").write_text(alert_rules(metrics_by_system), encoding="utf-8")
        with (folder / "past.txt").open("wb") as file:
            write_openmetrics(history, sample_times(history, running), file)
        with socket.create_server((LOOPBACK, 0)) as probe:
            address = f"{LOOPBACK}:{probe.getsockname()[1]}"
        fill = [promtool, "tsdb", "create-blocks-from", "openmetrics", "--max-block-duration=1000h", "past.txt", "data"]
        serve = [prometheus, "--config.file=prometheus.yml", "--storage.tsdb.path=data"]
        serve += ["--storage.tsdb.retention.time=100y", f"--web.listen-address={address}"]
        with (folder / "log").open("wb") as log:
            if history.times and subprocess.call(fill, cwd=folder, stdout=log, stderr=log):
                raise _failure("promtool", folder)
            process = subprocess.Popen(serve, cwd=folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        try:
            deadline = time.monotonic() + _READY_S
            while fetch(f"http://{address}/-/ready") is None:
                if process.poll() is not None or time.monotonic() > deadline:
                    raise _failure("prometheus", folder)
                time.sleep(0.05)
            yield f"http://{address}"
        finally:
            process.kill()
            process.wait()


def _program(name: str) -> str:
    path = shutil.which(name)
    if path is None:
        remedy = "Install Prometheus (Debian: apt install prometheus), or name one that runs with --prometheus."
        raise InputError(f"there is no `{name}` on PATH", remedy)
    return path


def _failure(name: str, folder: Path) -> OSError:
    last = (folder / "log").read_text(errors="replace").strip().rpartition("\n")[2]
    return OSError(f"{name} failed: {last}")
