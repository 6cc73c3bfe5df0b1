"""The files that a scenario reads, and the warnings that reading it raises."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, TypeVar

from gridloom.model.errors import InputError
from gridloom.readers.text import MB, beside, read_text

T = TypeVar("T")

_KINDS = {"applications": "jobs.applications:read_applications", "jobs": "jobs.job_file:read_jobs"}
"""The readers that systems ask for by name, since they may not import them. Each is imported on first use."""


class Inputs:
    """Reads a scenario's files, and lists them for the run folder and for fleets."""

    def __init__(self, folder: Path) -> None:
        self.named: dict[str, Path] = {}
        """Each file by the path that the scenario gives for it."""
        self.files: list[Path] = []
        """Those, and the files that they name in turn."""
        self.warnings: list[str] = []
        self._folder = folder
        self._read: dict[tuple[Path, object, object], Any] = {}

    def read(self, written: str, reader: Callable[..., T], *options: object) -> T:
        """Reads a file once, however often the scenario names it."""
        if "\0" in written:
            raise InputError("a path cannot hold a zero byte", "Remove it.")
        path = self.named[written] = Path(os.path.realpath(beside(self._folder, written)))
        if (path, reader, options) not in self._read:
            content = self._read[path, reader, options] = reader(path, *options)
            self.files += getattr(content, "files", [path])
            self.warnings += getattr(content, "warnings", [])
        found: T = self._read[path, reader, options]
        return found

    def read_kind(self, kind: str, written: str, *options: object) -> Any:
        reader = _text if kind == "text" else resolve_name(f"gridloom.readers.{_KINDS[kind]}")
        return self.read(written, reader, *options)


def _text(path: Path) -> str:
    return read_text(path, 200 * MB)
