"""Keeps the units in step with the inputs folder, as files come, change and go."""

from __future__ import annotations

import asyncio
import hashlib
import os
import stat
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gridloom.deploy.addresses import cause_of
from gridloom.serve.notices import counted, log, printable
from gridloom.serve.project import BATCH, STUCK, Input, Project
from gridloom.serve.results import Results

MAX_INPUTS = 1_000_000
MAX_INPUT_BYTES = 100_000_000_000
GONE = ""
"""The stamp of a name that has no file."""


class Inputs:
    """A change counts once two looks in a row agree on it, so a file that is being written is left for later."""

    def __init__(self, project: Project, results: Results) -> None:
        self.look_s = 0.0
        """How long the last listing took."""
        self._project = project
        self._results = results
        self._folder = project.file.inputs
        known = project.state.run("SELECT name, stamp FROM units WHERE state != 'withdrawn' AND stamp != ''")
        self._known: dict[bytes, str] = dict(known)
        self._changing: dict[bytes, str] | None = None
        self._unusable: dict[bytes, str] = {}
        self._stopped = threading.Event()

    def stop(self) -> None:
        """The thread that reads large files would otherwise keep the process from ending."""
        self._stopped.set()

    async def look(self) -> None:
        notices, began = self._project.notices, time.monotonic()
        try:
            changes = await asyncio.to_thread(self._changes)
        except OSError as error:
            where = printable(error.filename or str(self._folder))
            notices.show("inputs", f"{where} cannot be listed: {cause_of(error)}. No unit is added or withdrawn.")
            return
        self.look_s = time.monotonic() - began
        before, self._changing = self._changing, changes
        steady = sorted(change for change in changes.items() if before is None or before.get(change[0]) == change[1])
        added = withdrawn = 0
        for start in range(0, len(steady), BATCH):
            new, closed = self._enter(await asyncio.to_thread(self._read_all, steady[start : start + BATCH]))
            added, withdrawn = added + new, withdrawn + closed
        if added:
            log.info("Added %s", counted(added, "unit"))
        if withdrawn:
            log.info("Withdrew %s, whose input has changed or gone", counted(withdrawn, "unit"))
        if self._unusable:
            name, why = min(self._unusable.items())
            count = counted(len(self._unusable), "input")
            notices.show("inputs", f"{count} left out, such as {printable(name)}: {why}.")
        else:
            notices.clear("inputs")

    def _changes(self) -> dict[bytes, str]:
        found = _listing(self._folder)
        changes = {name: stamp for name, stamp in found.items() if self._known.get(name) != stamp}
        return changes | dict.fromkeys(self._known.keys() - found.keys(), GONE)

    def _read_all(self, changes: Sequence[tuple[bytes, str]]) -> list[tuple[bytes, str, Input | None]]:
        """Each with its content, if it has any that can be used. One that changed meanwhile is left out."""
        read = []
        for name, stamp in changes:
            path, content = self._folder / os.fsdecode(name), None
            self._unusable.pop(name, None)
            try:
                content = None if stamp == GONE else _read(path, name, self._stopped)
            except OSError as error:
                self._unusable[name] = cause_of(error)
            if content is None or content.stamp == stamp:
                read.append((name, stamp, content))
        return read

    def _enter(self, read: Sequence[tuple[bytes, str, Input | None]]) -> tuple[int, int]:
        """Returns how many units were added, and how many open ones withdrawn."""
        project, state = self._project, self._project.state
        new, closed = [], []
        with project.transaction() as server:
            for name, _, content in read:
                unit = state.row(f"SELECT *, {STUCK} AS stuck FROM units WHERE name = ? AND state != 'withdrawn'", name)
                if unit is not None and self._stands(unit, content):
                    state.run("UPDATE units SET stamp = ? WHERE id = ?", content.stamp if content else GONE, unit["id"])
                    continue
                closed += [] if unit is None else [unit]
                new += [] if content is None else [content]
            self._results.set_aside([content.name for content in new])
            project.close_units(server, closed)
            project.add(server, new)
        for name, stamp, _ in read:
            if stamp == GONE:
                del self._known[name]
            else:
                self._known[name] = stamp
        return len(new), sum(unit["state"] == "open" for unit in closed)

    def _stands(self, unit: Any, content: Input | None) -> bool:
        """Touching an input asks for it again, if it has come to nothing or its result has been deleted."""
        if content is None:
            return bool(unit["state"] == "done")
        touched = unit["stamp"] != GONE and unit["stamp"].split()[0] != content.stamp.split()[0]
        wanting = unit["stuck"] or (unit["published"] and not self._results.has(content.name))
        return (unit["size"], unit["md5"]) == (content.size, content.md5) and not (touched and wanting)


def _listing(folder: Path) -> dict[bytes, str]:
    """The stamp of each file, by its path within the folder. Hidden files and editors' backups are not inputs."""
    found: dict[bytes, str] = {}
    root = os.fsencode(folder) + b"/"
    pending = [root]
    while pending:
        with os.scandir(pending.pop()) as entries:
            for entry in entries:
                if entry.name.startswith(b".") or entry.name.endswith(b"~"):
                    continue
                if entry.is_dir(follow_symlinks=False):
                    pending.append(entry.path)
                    continue
                try:
                    found[entry.path[len(root) :]] = _stamp(entry.stat())
                except OSError:
                    found[entry.path[len(root) :]] = "unknown"
                if len(found) > MAX_INPUTS:
                    raise OSError(f"it has over {MAX_INPUTS:,} files")
    return found


def _stamp(status: os.stat_result) -> str:
    return f"{status.st_mtime_ns} {status.st_ctime_ns} {status.st_size}"


def _read(path: Path, name: bytes, stopped: threading.Event) -> Input:
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise OSError("it is not a plain file")
    if status.st_size > MAX_INPUT_BYTES:
        raise OSError(f"it has over {MAX_INPUT_BYTES:,} bytes")
    md5 = hashlib.md5()
    with path.open("rb") as file:
        while chunk := file.read(1 << 18):
            if stopped.is_set():
                raise InterruptedError
            md5.update(chunk)
    status = path.stat()
    return Input(name, status.st_size, md5.hexdigest(), _stamp(status))
