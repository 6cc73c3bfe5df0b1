"""Tells what kind of input a file is, and sums it up."""

from __future__ import annotations

import re
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any

from gridloom.model.errors import InputError
from gridloom.readers.graphs import graph
from gridloom.readers.hosts import availability, fta, host_table, speeds
from gridloom.readers.jobs import applications, job_file, job_table
from gridloom.readers.simgrid import profiles
from gridloom.readers.simgrid.platform import read_platform
from gridloom.readers.tables.table import Table
from gridloom.readers.text import read_text, suffix
from gridloom.readers.warnings import remark

PLATFORM = "SimGrid platform"
TOPOLOGY = "topology"
PROFILE = "SimGrid profile"
FAILURE_TRACE = "Failure Trace Archive table"
INTERVALS = "table of intervals"
SPEED_LIST = "speed list"
HOST_TABLE = "host table"
JOB_LOG = "job log"
APPLICATIONS = "RAAP application list"

_READERS: dict[str, Callable[[Path], Any]] = {
    PLATFORM: read_platform,
    TOPOLOGY: graph.read_graph,
    PROFILE: profiles.read_profile,
    FAILURE_TRACE: availability.read_trace,
    INTERVALS: availability.read_trace,
    SPEED_LIST: speeds.read_speeds,
    HOST_TABLE: host_table.read_host_table,
    JOB_LOG: job_file.read_jobs,
    APPLICATIONS: applications.read_applications,
}
_JOB_WORDS = re.compile(r"(?i)\b(arrival|submit|work|run[ _-]?time|task(?!s))")


def describe_file(path: Path) -> tuple[str, dict[str, object], list[str]]:
    """The kind of file, its facts and its warnings."""
    readings, errors = [], []
    for kind in _likely_kinds(path):
        try:
            content = _READERS[kind](path)
            readings.append((kind, content.facts, content.warnings))
        except InputError as error:
            errors.append(error)
    if not readings:
        raise max(errors, key=lambda error: [int(line) for line in re.findall(r"\d+", error.place)])  # The furthest.
    kind, facts, warnings = readings[0]
    remedy = "A header settles it: 'time value', 'count speed' or 'tasks bid'."
    problems = [f"the file is taken for a {kind}, but could be a {other}" for other, _, _ in readings[1:]]
    return kind, facts, [*warnings, *(remark(path, 0, problem, remedy) for problem in problems)]


def _lists_jobs(text: str, path: Path) -> bool:
    """A column of counts does not make a table of jobs: other tables have one too."""
    if not job_file.is_job_file(text, path):
        return False
    header = " ".join(job_table.FORM.sheet(text, path).header)
    return suffix(path) == ".swf" or not header or bool(_JOB_WORDS.search(header))


def _likely_kinds(path: Path) -> list[str]:
    """The likeliest first. Only files of two bare columns can look alike."""
    if graph.is_graph(path):
        return [TOPOLOGY]
    text = read_text(path, availability.LIMIT_BYTES)
    if re.match(r"\s*<", text) or suffix(path) == ".xml":
        return [PLATFORM]
    if _lists_jobs(text, path):
        return [JOB_LOG]
    if host_table.is_host_table(text, path):
        return [HOST_TABLE]
    if availability.lists_intervals(text, path):
        return [INTERVALS]
    table = Table(text, path, keywords=profiles.KEYWORDS)
    rows = [cells for _, cells in islice(table.rows(), 1000)]
    if not rows:
        remedy = f"Give one of these: {', '.join(_READERS)}."
        raise InputError("the file has no rows of numbers", remedy, path)
    if any(map(profiles.KEYWORDS.match, (cells[0] for cells in rows))) or table.columns(profiles.COLUMNS):
        return [PROFILE]
    if table.columns(applications.COLUMNS):
        return [APPLICATIONS]
    if table.columns(fta.COLUMNS) or len(rows[0]) > 3:
        return [FAILURE_TRACE]
    if suffix(path) in (".profile", ".trace") or re.search(r"(?i)loop_?after|periodicity", text[-1000:]):
        return [PROFILE]
    if len(rows[0]) == 1 or table.columns({"speed": speeds.COLUMNS["speed"]}):
        return [SPEED_LIST]
    return [APPLICATIONS, SPEED_LIST, PROFILE] if suffix(path) == ".dat" else [PROFILE, SPEED_LIST]
