"""`gridloom dashboard`: a run's charts in a browser, through Prometheus."""

from __future__ import annotations

import asyncio
import signal
import sys
import threading
import webbrowser
from collections.abc import Collection
from contextlib import ExitStack, suppress
from pathlib import Path

from gridloom.deploy.addresses import LOOPBACK, parse_address
from gridloom.deploy.metrics import prometheus as programs
from gridloom.deploy.metrics import runtime
from gridloom.deploy.metrics.charts import Charts
from gridloom.deploy.metrics.configs import config_files
from gridloom.deploy.metrics.history import FILE, History
from gridloom.deploy.metrics.page import DashboardServer, RunState
from gridloom.model.errors import InputError, located
from gridloom.protocol.figures.prometheus import Metrics
from gridloom.runs.folder import write_new_files
from gridloom.runs.status import read_status
from gridloom.runs.stored import saved_systems
from gridloom.scenario.systems import SYSTEMS


def metrics_of(sections: Collection[str], folder: Path) -> dict[str, Metrics]:
    """By section, with the nodes' own last. `folder` has those of the systems that are not built in."""
    metrics = {name: SYSTEMS[name].metrics for name in sections if name in SYSTEMS}
    metrics |= {name: saved.metrics for name, saved in saved_systems(folder, len(metrics) < len(sections)).items()}
    return metrics | {runtime.SECTION: runtime.METRICS}


def write_configs(folder: Path) -> list[Path]:
    return write_new_files(folder, config_files(metrics_of(SYSTEMS, folder)))


def export(folder: Path | None, file: Path) -> None:
    history = History(_run_folder(folder))
    if file.exists():
        raise InputError("the file exists, and nothing is overwritten", "Name a new one.", file)
    with file.open("xb") as opened:
        programs.export(history, opened)


def show(folder: Path | None, prometheus: str | None, listen: str | None, browser: bool) -> None:
    """Serves the page until it is interrupted."""
    folder = _run_folder(folder)
    history = History(folder)
    with located(place="--listen"):
        address = (LOOPBACK, 0) if listen is None else parse_address(listen)
    going = read_status(folder).going
    metrics_by_system = metrics_of(history.header.systems, folder)
    other = prometheus and (prometheus if "://" in prometheus else f"http://{prometheus}").rstrip("/")

    if not other:
        programs.find_program("prometheus")

    def read_state() -> RunState:
        status = read_status(folder)
        text = f"running, {status.progress}" if status.state == "running" else status.describe()
        return RunState(status.state, status.going, text, status.error)

    async def serve(page: DashboardServer) -> None:
        async with page.serving(*address) as url:
            if not (await page.drawing()).sections and other:
                _report_no_data(history, going)
            print(url, flush=True)
            _print_error(f"That is the dashboard of {folder}. Ctrl-C closes it{', but not the run' * going}.")
            if browser:  # A browser in a terminal would hold up the page that it asks for.
                threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
            await asyncio.Event().wait()

    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:
            signal.signal(getattr(signal, name), signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        alerting = other or None
        if going and not other and history.header.address:
            alerting = stack.enter_context(programs.alerting_prometheus(history.header.address, metrics_by_system))
        charts = Charts(history, metrics_by_system, other or None)
        asyncio.run(serve(DashboardServer(history.header, metrics_by_system, charts, read_state, alerting)))


def _run_folder(folder: Path | None) -> Path:
    if folder is not None:
        return folder.parent if folder.is_file() and (folder.parent / FILE).is_file() else folder
    newest = max(Path("runs").glob(f"*/{FILE}"), key=lambda file: file.stat().st_mtime, default=None)
    if newest is None:
        raise InputError("there is no run in runs/", "Start one, or name its folder.")
    return newest.parent


def _report_no_data(history: History, going: bool) -> None:
    problem = f"that Prometheus holds nothing of the run {history.header.run}"
    if not (going and history.header.address):
        remedy = "Leave out --prometheus, or fill it from the file that --export writes."
        raise InputError(problem, remedy, place="--prometheus")
    _print_error(f"warning: {problem} yet. It must scrape {history.header.address}.")


def _print_error(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
