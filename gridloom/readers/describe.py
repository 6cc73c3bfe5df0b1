"""Works out which kind of input a file is, and summarises it for `gridloom inspect`."""

from __future__ import annotations

import re
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any

from gridloom.model.errors import InputError
from gridloom.readers import kinds
from gridloom.readers.boinc import client_state
from gridloom.readers.diagnostics import warning_at
from gridloom.readers.graphs import graph
from gridloom.readers.hosts import availability, fta, host_table, speeds
from gridloom.readers.jobs import applications, job_file
from gridloom.readers.simgrid import profiles
from gridloom.readers.simgrid.platform import read_platform
from gridloom.readers.tables.table import Table
from gridloom.readers.text import read_text, suffix

_READERS: dict[str, Callable[[Path], Any]] = {
    "SimGrid platform": read_platform,
    "topology": graph.read_graph,
    "SimGrid profile": profiles.read_profile,
    "Failure Trace Archive table": availability.read_trace,
    "table of intervals": availability.read_trace,
    "speed list": speeds.read_speeds,
    "host table": host_table.read_host_table,
    "BOINC host export": host_table.read_hosts,
    "BOINC client state": client_state.read_client_state,
    "job log": job_file.read_jobs,
    **dict.fromkeys(("WfFormat workflow", "DAX workflow", "Batsim workload", "sacct listing"), job_file.read_jobs),
    "RAAP application list": applications.read_applications,
}
_RECOGNISED = {
    kinds.PLATFORM: "SimGrid platform",
    kinds.TOPOLOGY: "topology",
    kinds.WFFORMAT: "WfFormat workflow",
    kinds.DAX: "DAX workflow",
    kinds.BATSIM: "Batsim workload",
    kinds.SACCT: "sacct listing",
}
_USES = {kinds.JOBS: "job log", kinds.HOSTS: "BOINC host export", kinds.CLIENT_STATE: "BOINC client state"}


def describe_file(path: Path) -> tuple[str, dict[str, object], list[str]]:
    """The kind of file, its facts and its warnings."""
    readings, errors = [], []
    for kind in _likely_kinds(path):
        try:
            readings.append((kind, _READERS[kind](path)))
        except InputError as error:
            errors.append(error)
    if not readings:  # The reader that got furthest is most likely the right one.
        raise max(errors, key=lambda error: [int(line) for line in re.findall(r"\d+", error.place)])
    kind, content = readings[0]
    remedy = "A header settles it: 'time value', 'count speed' or 'tasks bid'."
    problems = [f"the file is taken for a {kind}, but could be a {other}" for other, _ in readings[1:]]
    return kind, content.facts, [*content.warnings, *(warning_at(path, 0, problem, remedy) for problem in problems)]


def _likely_kinds(path: Path) -> list[str]:
    """The likeliest first. There are several only for columns of numbers without a header."""
    if kind := kinds.recognise(path):
        if kind not in _RECOGNISED and kind.use not in _USES:
            raise kinds.misplaced(path, kind, "an input file")
        return [_RECOGNISED.get(kind) or _USES[kind.use]]
    if graph.is_graph(path):
        return ["topology"]
    text = read_text(path, availability.LIMIT_BYTES)
    if not text.strip():
        raise InputError("the file is empty", "Fetch or save it again.", path)
    if re.match(r"\s*<", text) or suffix(path) == ".xml":
        return ["SimGrid platform"]
    if job_file.is_job_file(text, path):
        return ["job log"]
    if host_table.is_host_table(text, path):
        return ["host table"]
    if availability.is_interval_table(text, path):
        return ["table of intervals"]
    table = Table(text, path, profiles.SCHEMA)
    rows = [cells for _, cells in islice(table.rows(), 1000)]
    if not rows:
        raise InputError("the file has no rows of numbers", f"Give one of these: {', '.join(_READERS)}.", path)
    if any(profiles.DIRECTIVE.match(cells[0]) for cells in rows) or table.has("time", "value"):
        return ["SimGrid profile"]
    if Table(text, path, applications.SCHEMA).has("tasks", "bid"):
        return ["RAAP application list"]
    if len(rows[0]) == 9 or fta.has_event_header(Table(text, path, fta.SCHEMA)):
        return ["Failure Trace Archive table"]
    if len(rows[0]) > 3:
        problem = f"the first row has {len(rows[0])} values, and no header names columns that are known"
        remedy = "Without a header, a failure trace has 9 values in a row, an SWF log 18 and a GWF log 29."
        raise InputError(problem, remedy, path)
    if suffix(path) in (".profile", ".trace") or re.search(r"(?i)loop_?after|periodicity", text[-1000:]):
        return ["SimGrid profile"]
    if len(rows[0]) == 1 or Table(text, path, speeds.SCHEMA).has("speed"):
        return ["speed list"]
    if suffix(path) == ".dat" or any(len(cells) == 3 for cells in rows):
        return ["RAAP application list", "speed list", "SimGrid profile"]
    return ["SimGrid profile", "speed list"]
