"""Writes each validated output to the results folder, whole and under its input's name, and deletes old uploads."""

from __future__ import annotations

import asyncio
import itertools
import os
import shutil
import time
from pathlib import Path

from gridloom.deploy.addresses import cause_of
from gridloom.model.units import DAY, counted
from gridloom.serve.files import fsync, mtime_of
from gridloom.serve.logs import log, printable
from gridloom.serve.project.project import AWAITED, Project

UNWRITTEN = "SELECT 1 FROM units WHERE state = 'done' AND NOT published"


async def assimilate(project: Project) -> None:
    """A result that cannot be written waits in the state folder, and does not block the others."""
    state, problem = project.state, None
    for task, sha256, unit, name in state.rows(
        "SELECT tasks.id, output, unit, name FROM units JOIN tasks ON unit = units.id "
        "WHERE units.state = 'done' AND NOT published AND output = units.answer AND stored GROUP BY units.id"
    ):
        path = project.file.results / os.fsdecode(name)
        try:
            await _write_result(project, unit, state.upload_path(task, sha256), path)
        except OSError as error:
            problem = problem or f"{printable(str(path))} cannot be written: {cause_of(error)}."
        else:
            with project.transaction():
                state.execute("UPDATE units SET published = 1 WHERE id = ?", unit)
    project.warnings.set("results", problem and f"{problem} The result waits in the state folder until it can.")


async def _write_result(project: Project, unit: int, upload: Path, path: Path) -> None:
    """The unit's input may change during any await, and then its result must not appear."""
    still_done = "SELECT 1 FROM units WHERE id = ? AND state = 'done'"
    if not project.state.row(still_done, unit):
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        os.link(upload, path)
    except OSError:  # It is on another disk, or is there already from just before a crash.
        draft = project.file.results / ".draft"
        try:
            await asyncio.to_thread(lambda: fsync(shutil.copyfile(upload, draft)))
            if project.state.row(still_done, unit):
                draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    await asyncio.to_thread(fsync, path.parent)


def archive_results(results: Path, names: list[bytes]) -> None:
    """Moves the files with these new units' names to `.old`: each may be the only copy of an earlier result."""
    if stale := [name for name in map(os.fsdecode, names) if os.path.lexists(results / name)]:
        stamp = time.strftime("%Y%m%d-%H%M%S")
        folders = (results / ".old" / f"{stamp}-{k}" for k in itertools.count(1))
        archive = next(folder for folder in folders if not folder.exists())
        for name in stale:
            (archive / name).parent.mkdir(parents=True, exist_ok=True)
            (results / name).rename(archive / name)
        log.info("Moved %s to %s", counted(len(stale), "earlier result"), archive)


def delete_unneeded_uploads(project: Project) -> None:
    """An output that comes after its unit's result waits for its report, since a validator must read it for credit."""
    state, unneeded = project.state, []
    for task, sha256, is_awaited in state.rows(
        f"SELECT tasks.id, output, {AWAITED} FROM tasks JOIN units ON units.id = unit "
        "WHERE stored AND tasks.state != 'pending' "
        "AND (published OR units.state NOT IN ('open', 'done') OR tasks.state IN ('failed', 'dropped', 'invalid'))"
    ):
        path = state.upload_path(task, sha256)
        if not is_awaited or is_abandoned(path):
            path.unlink(missing_ok=True)  # The files go first, so that a full disk has room for the transaction.
            unneeded.append(task)
    with project.transaction():
        for task in unneeded:
            state.execute("UPDATE tasks SET stored = 0 WHERE id = ?", task)


def is_abandoned(upload: Path) -> bool:
    """For an upload of a unit that is done. Its host may never call again."""
    return (mtime_of(upload) or 0) / 1e9 < time.time() - DAY
