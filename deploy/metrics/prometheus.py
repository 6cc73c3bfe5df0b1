"""Starts a temporary Prometheus, and writes the OpenMetrics text with which one is backfilled."""

from __future__ import annotations

import math
import shutil
import socket
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from prometheus_client.openmetrics.exposition import generate_latest

from gridloom.deploy.addresses import LOOPBACK
from gridloom.deploy.metrics.configs import JOB, alert_rules, prometheus_config
from gridloom.deploy.metrics.exporter import MetricFamilies
from gridloom.deploy.metrics.history import History, RunHeader
from gridloom.deploy.metrics.registry import Key, Values
from gridloom.model.errors import InputError
from gridloom.protocol.figures.prometheus import Metrics

VIRTUAL_STEP_S = 5
_READY_S = 60.0
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def fetch(url: str, timeout_s: float = 2) -> bytes | None:
    with suppress(OSError, ValueError), _DIRECT.open(url, timeout=timeout_s) as answer:
        return bytes(answer.read())
    return None


def export_times(header: RunHeader, times: Sequence[float]) -> Sequence[float]:
    """The samples of a virtual run may be microseconds apart, so they are spread out, up to its end."""
    if header.mode != "virtual" or not times:
        return times
    return [math.floor(times[-1]) - VIRTUAL_STEP_S * (len(times) - 1 - k) for k in range(len(times))]


def export(history: History, file: IO[bytes]) -> None:
    """A gauge has its mean since the sample before, and NaN once it has ended, or it would show for five minutes."""
    times = export_times(history.header, [sample.unix_s for sample in history.samples()])
    prefixes = _Prefixes(history.header)
    values: Values = {}
    for sample, unix_s, next_s in zip(history.samples(), times, [*times[1:], math.inf], strict=False):
        values = {key: value for key, value in values.items() if not math.isnan(value)}
        values |= {(name, labels): math.nan if value is None else value for name, labels, value in sample.changed}
        means = {(name, labels): mean for own in sample.means for name, labels, mean in own.values if mean is not None}
        if unix_s < next_s:
            shown = values | means if next_s < math.inf else values
            file.writelines(prefixes.line(key, value, unix_s) for key, value in shown.items())
    file.write(b"# EOF\n")


class _Prefixes(dict[Key, bytes]):
    """Each series' name and labels, with those that a scrape adds, so that a later scrape continues the series."""

    def __init__(self, header: RunHeader) -> None:
        self._families: Any = MetricFamilies({}, header.run)
        self._target = ("instance", header.address or "backfill"), ("job", JOB)

    def __missing__(self, key: Key) -> bytes:
        self._families.values = {(key[0], (*key[1], *self._target)): 0.0}
        text: bytes = generate_latest(self._families)  # type: ignore[no-untyped-call]
        return self.setdefault(key, text.split(b"\n")[-3].rpartition(b" ")[0])

    def line(self, key: Key, value: float, unix_s: float) -> bytes:
        return b"%b %b %.3f\n" % (self[key], b"NaN" if math.isnan(value) else b"%r" % float(value), unix_s)


@contextmanager
def backfilled_prometheus(
    header: RunHeader, times: Sequence[float], series: Mapping[Key, Iterable[float]]
) -> Iterator[str]:
    """Yields the URL of a Prometheus that holds each series' values at those Unix times. NaN is left out."""
    prefixes = _Prefixes(header)
    with tempfile.TemporaryDirectory(prefix="gridloom-") as scratch:
        folder = Path(scratch)
        with (folder / "past.txt").open("wb") as file:
            for key, values in series.items():
                pairs = zip(values, times, strict=True)
                file.writelines(prefixes.line(key, value, unix_s) for value, unix_s in pairs if not math.isnan(value))
            file.write(b"# EOF\n")
        fill = "tsdb", "create-blocks-from", "openmetrics", "--max-block-duration=1000h", "past.txt", "data"
        with (folder / "log").open("wb") as log:
            if subprocess.call([find_program("promtool"), *fill], cwd=folder, stdout=log, stderr=log):
                raise _failure("promtool", folder)
        with _serving(folder, "") as url:
            yield url


@contextmanager
def alerting_prometheus(target: str, metrics_by_system: Mapping[str, Metrics]) -> Iterator[str]:
    """Yields the URL of a Prometheus that scrapes a run and evaluates its alerts."""
    with tempfile.TemporaryDirectory(prefix="gridloom-") as scratch:
        Path(scratch, "alerts.yml").write_text(alert_rules(metrics_by_system), encoding="utf-8")
        with _serving(Path(scratch), prometheus_config(target, 1)) as url:
            yield url


@contextmanager
def _serving(folder: Path, config: str) -> Iterator[str]:
    """On loopback, until the block ends."""
    (folder / "prometheus.yml").write_text(config)
    with socket.create_server((LOOPBACK, 0)) as probe:
        address = f"{LOOPBACK}:{probe.getsockname()[1]}"
    serve = [find_program("prometheus"), "--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    with (folder / "log").open("wb") as log:
        process = subprocess.Popen(
            [*serve, f"--web.listen-address={address}"], cwd=folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )
    try:
        deadline = time.monotonic() + _READY_S
        while fetch(f"http://{address}/-/ready") is None:
            if process.poll() is not None or time.monotonic() > deadline:
                raise _failure("prometheus", folder)
            time.sleep(0.02)
        yield f"http://{address}"
    finally:
        process.kill()
        process.wait()


def find_program(name: str) -> str:
    path = shutil.which(name)
    if path is None:
        remedy = "Install Prometheus (Debian: apt install prometheus), or name one that runs with --prometheus."
        raise InputError(f"there is no `{name}` on PATH", remedy)
    return path


def _failure(name: str, folder: Path) -> OSError:
    last = (folder / "log").read_text(errors="replace").strip().rpartition("\n")[2]
    return OSError(f"{name} failed: {last}")
