"""`gridloom init --from`: writes a scenario from a served project, a BOINC client's state or a file of hosts."""

from __future__ import annotations

import math
import os
import tomllib
from pathlib import Path
from statistics import fmean

import tomli_w

from gridloom.cli.init.from_state import state_scenario
from gridloom.model.errors import InputError
from gridloom.model.units import HOUR, REFERENCE_SPEED, counted, format_amount
from gridloom.readers.boinc import client_state
from gridloom.readers.boinc.markup import root_tag
from gridloom.readers.dates import format_date
from gridloom.readers.hosts.host_list import ACTIVE_S, HostTable
from gridloom.readers.hosts.host_table import read_hosts
from gridloom.runs.folder import write_new_files
from gridloom.scenario.build import built
from gridloom.scenario.document import open_document

MOST_HOSTS = 10_000
"""From a larger file, the scenario draws this many."""


def write_scenario_from(source: Path, folder: Path) -> tuple[list[Path], list[str]]:
    """Returns the files written, and the warnings about the source."""
    if source.is_dir() or source.suffix.lower() in (".toml", ".sqlite"):
        from gridloom.cli.init.from_lab import lab_scenario

        text, warnings = lab_scenario(source)
        _check(text, source)
    elif root_tag(source) in client_state.ROOTS:
        state = client_state.read_client_state(source)
        text, warnings = state_scenario(state), state.warnings
        _check(text, source)
    else:
        table = read_hosts(source)
        text, warnings = _hosts_scenario(table, os.path.relpath(source.resolve(), folder.resolve())), table.warnings
    return write_new_files(folder, {"scenario.toml": text}), warnings


def _check(text: str, source: Path) -> None:
    try:
        with built(open_document(tomllib.loads(text))):
            pass
    except InputError as error:
        problem = f"its values make no valid scenario: {error.place}: {error.problem}"
        raise InputError(problem, "Correct or remove what gives this.", source) from None


def _hosts_scenario(table: HostTable, file: str) -> str:
    if any("\ud800" <= character <= "\udfff" for character in file):
        raise InputError("the file's path is not UTF-8 text, so a scenario cannot name it", "Rename it.")
    keys = [tomli_w.dumps({"file": file}).strip()]
    if table.newest_contact() and len(rows := table.active_rows(ACTIVE_S)) < table.count:
        keys.append(f'active_within = "30d"  # Leaves out {counted(table.count - len(rows), "silent host")}.')
        table = table.take(rows)
    if table.count > MOST_HOSTS:
        keys.append(f"count = {MOST_HOSTS:_}  # Drawn at random. Remove it to run all {table.count:,}.")
    if table.dated:
        dates = [date for key in table.dated for date in table.columns[key] if date is not None and date < math.inf]
        keys.append(f"start = {format_date(min(dates))[:10]}  # The table's first date.")
    if "on_fraction" not in table.columns:
        keys.append(
            "# on_fraction = 0.6  # The file does not say when the hosts are on. Without this, they always are."
        )
    gpus = [own for host in table.gpus or () for own in host or ()]
    if not all(own.speed for own in gpus):
        keys.append('gpu_speed = "1Tf"  # Assumed, for the GPUs whose speed the file does not give.')
    speed = fmean(list(filter(None, table.columns.get("speed", ()))) or [REFERENCE_SPEED])
    lines = [
        f"# A BOINC project on the {counted(table.count, 'host')} of a file. Only the hosts are from the file.",
        "format = 1",
        'duration = "7d"',
        "\n[hosts.server]",
        "\n[hosts.volunteers]",
        *keys,
        '\n[boinc]\nservers = "server"\nclients = "volunteers"',
        "\n[boinc.projects.project]  # Assumed: put yours here.",
        f'task = "{format_amount(speed * 6 * HOUR, "flop")}"  # Six hours on a core of the mean speed.',
        'deadline = "3d"  # Most figures need a run of two deadlines.',
        *["# gpu = { efficiency = 0.1, cpus = 0.1 }  # Adds a version for the GPUs."] * bool(gpus),
    ]
    return "\n".join(lines) + "\n"
