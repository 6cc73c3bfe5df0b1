"""Files of jobs: logs in the Standard Workload Format, and tables with a bag of tasks on each row."""

from __future__ import annotations

from pathlib import Path

from gridloom.model.errors import InputError
from gridloom.model.workload import JobLog
from gridloom.readers.jobs.job_table import FORM, read_job_table
from gridloom.readers.jobs.swf import is_swf, read_swf
from gridloom.readers.text import MB, read_text

LIMIT_BYTES = 500 * MB


def is_job_file(text: str, path: Path) -> bool:
    return is_swf(text, path) or len(FORM.sheet(text, path).header) > 1


def read_jobs(path: Path) -> JobLog:
    text = read_text(path, LIMIT_BYTES)
    log = read_swf(text, path) if is_swf(text, path) else read_job_table(FORM.sheet(text, path))
    if not log.records:
        raise InputError("the file has no jobs", "Give one job on each line.", path)
    return log
