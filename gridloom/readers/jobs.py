"""Files of jobs: logs in the Standard Workload Format, and tables with a bag of tasks on each row."""

from __future__ import annotations

import re
from pathlib import Path

from gridloom.model.errors import InputError
from gridloom.model.workload import JobLog
from gridloom.readers.job_table import FORM, read_job_table
from gridloom.readers.swf import read_swf
from gridloom.readers.text import MB, read_text, suffix

LIMIT_BYTES = 500 * MB


def is_job_file(text: str, path: Path) -> bool:
    return _is_swf(text, path) or len(FORM.sheet(text, path).header) > 1


def read_jobs(path: Path) -> JobLog:
    text = read_text(path, LIMIT_BYTES)
    log = read_swf(text, path) if _is_swf(text, path) else read_job_table(FORM.sheet(text, path))
    if not log.records:
        raise InputError("the file has no jobs", "Give one job on each line.", path)
    return log


def _is_swf(text: str, path: Path) -> bool:
    """By its name, or by a first row of 18 numbers under no header that is a table's own."""
    row = re.search(r"(?m)^[ \t]*\d.*", text)
    if row is None or len(re.findall(r"-?[\d.]+", row[0][:1000])) != 18:
        return suffix(path) == ".swf"
    return suffix(path) == ".swf" or not re.search(r"(?im)^(?!;).*\b(work|tasks)\b", text[: row.start()])
