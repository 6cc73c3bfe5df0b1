"""Reads a file of jobs in any format: a workflow, a Batsim workload, a log or a table."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from gridloom.kernel.memory import infrequent_gc
from gridloom.model.errors import InputError
from gridloom.model.units import REFERENCE_SPEED
from gridloom.model.workload import JobLog
from gridloom.readers import kinds
from gridloom.readers.diagnostics import warning_at
from gridloom.readers.jobs.batsim import read_batsim
from gridloom.readers.jobs.dax import read_dax
from gridloom.readers.jobs.job_table import is_job_table, read_job_table
from gridloom.readers.jobs.log_layout import is_log
from gridloom.readers.jobs.sacct import read_sacct
from gridloom.readers.jobs.swf import read_log
from gridloom.readers.jobs.wfformat import read_wfformat
from gridloom.readers.text import MB, read_text

LIMIT_BYTES = 500 * MB

_READERS: dict[kinds.Kind | None, Callable[[str, Path, float], JobLog]] = {
    kinds.WFFORMAT: read_wfformat,
    kinds.DAX: read_dax,
    kinds.BATSIM: read_batsim,
    kinds.SACCT: read_sacct,
}


def is_job_file(text: str, path: Path) -> bool:
    """Whether it is a log or a table of jobs."""
    return is_job_table(text, path) or is_log(text, path)


@kinds.reads(kinds.JOBS)
def read_jobs(path: Path, speed: float = REFERENCE_SPEED) -> JobLog:
    """`speed` is that of the cores on which the file's run times were measured."""
    text = read_text(path, LIMIT_BYTES)
    read = _READERS.get(kinds.recognise(path)) or (read_log if is_log(text, path) else read_job_table)
    with infrequent_gc():
        log = read(text, path, speed)
    if not log.records:
        raise InputError("the file has no jobs", "Give at least one.", path)
    if all(isinstance(record, str) for record in log.records):
        log.warnings.append(warning_at(path, 0, "no record is a job that can run", "Check the order of the fields."))
    return log
