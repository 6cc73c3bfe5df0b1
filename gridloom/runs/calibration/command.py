"""The work of `gridloom calibrate`: measures, writes the calibration file and prints the figures."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import tomli_w
from rich.progress import MofNCompleteColumn, Progress

from gridloom.deploy.machines.spec import Fleet
from gridloom.model.errors import InputError, writing
from gridloom.model.units import format_amount, format_time
from gridloom.runs.calibration.fit import Estimate, Fit, format_rate
from gridloom.runs.calibration.measure import measure
from gridloom.runs.calibration.trials import all_trials
from gridloom.runs.display import plain_console, text_table
from gridloom.runs.live.fleet_file import read_fleet
from gridloom.scenario.hosts.calibration import FORMAT


def calibrate(fleet_file: Path, out: Path, trial_s: float) -> Fit:
    _check_out(out)
    fleet, console = read_fleet(fleet_file), plain_console(stderr=True)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("Trials", total=len(all_trials(len(fleet.machines))))
        found = measure(fleet, fleet_file, trial_s, lambda done: progress.update(task, completed=done))
    if fleet.real_compute:
        found.warnings.append('with compute = "real" the hosts of a machine share its cores, which is not modelled.')
    with writing(out), out.open("x", encoding="utf-8") as file:
        file.write("\n".join(_lines(found, fleet)) + "\n")
    return found


def _check_out(out: Path) -> None:
    """Before the measuring, which takes minutes."""
    if out.suffix.lower() != ".toml":
        raise InputError("a scenario knows a calibration by the ending .toml", "Write it like --out lab.toml.", out)
    if os.path.lexists(out):
        raise InputError("the file exists, and nothing is overwritten", "Remove it, or choose another --out.", out)
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        out.touch(exist_ok=False)
        out.unlink()
    except OSError as error:
        raise InputError(f"it cannot be written ({error.strerror})", "Choose another --out.", out) from None


def _format_speed(speed: float) -> str:
    return format_amount(speed, "f")


def _lines(found: Fit, fleet: Fleet) -> Iterator[str]:
    yield f"# Measured by gridloom calibrate on {time.strftime('%Y-%m-%d')}. Name it as file in a scenario's [network]."
    yield "# Each figure is a median. Its comment gives the least and the greatest sample."
    yield tomli_w.dumps({"format": FORMAT} | ({"warnings": found.warnings} if found.warnings else {})).rstrip()
    for (name, own), machine in zip(found.machines.items(), fleet.machines, strict=True):
        yield f'\n[measured."{name}"]'
        figures = {"speed": own.speed_flops, "bandwidth": own.bandwidth_Bps, "upload": own.upload_Bps}
        for key, estimate in figures.items():
            if estimate is not None:
                show = _format_speed if key == "speed" else format_rate
                bound = "; the link may be faster" * estimate.at_least
                yield f'{key} = "{show(estimate.median)}"  # {show(estimate.low)} to {show(estimate.high)}{bound}'
        rest = {"latency": format_time(own.latency_s), "jitter": format_time(own.jitter_s), "cores": own.cores}
        placement = {"nodes": own.nodes, "hosts": machine.pinned, "one_each": machine.one_each}
        yield tomli_w.dumps(rest | {key: value for key, value in placement.items() if value}).rstrip()


def print_fit(found: Fit) -> None:
    def cell(estimate: Estimate | None, show: Callable[[float], str]) -> str:
        if estimate is None:
            return "-"
        spread = f"\N{PLUS-MINUS SIGN} {100 * estimate.spread:.1f} %"
        return f"{'at least ' * estimate.at_least}{show(estimate.median)} {spread}"

    rows = [
        [
            *(name, str(own.cores), cell(own.speed_flops, _format_speed)),
            *(cell(link, format_rate) for link in (own.bandwidth_Bps, own.upload_Bps)),
            *map(format_time, (own.latency_s, own.jitter_s)),
        ]
        for name, own in found.machines.items()
    ]
    heads = "machine", "cores", "speed", "bandwidth", "upload", "latency", "jitter"
    plain_console().print(text_table(heads, rows, left=1, title=None))
    if found.checks:
        print(f"{sum(check.fits for check in found.checks)} of {len(found.checks)} checks fit one switch.")
