"""The results folder. A file appears there whole, under its input's name, once it is validated."""

from __future__ import annotations

import asyncio
import os
import shutil
import time
from pathlib import Path

from gridloom.deploy.addresses import cause_of
from gridloom.serve import durable
from gridloom.serve.notices import counted, log, printable
from gridloom.serve.project import Project
from gridloom.serve.uploads import Uploads

OLD = ".old"


class Results:
    def __init__(self, project: Project, uploads: Uploads) -> None:
        self._project = project
        self._uploads = uploads
        self._folder = project.file.results
        self._folder.mkdir(parents=True, exist_ok=True)

    def has(self, name: bytes) -> bool:
        return os.path.lexists(self._folder / os.fsdecode(name))

    def set_aside(self, names: list[bytes]) -> None:
        """What stands under the name of a new unit is not its result, but may be the only copy of an earlier one."""
        stale = [os.fsdecode(name) for name in names if self.has(name)]
        if stale:
            stamp = time.strftime("%Y%m%d-%H%M%S")
            places = (self._folder / OLD / f"{stamp}-{k}" for k in range(1, 1 << 30))
            folder = next(place for place in places if not place.exists())
            for name in stale:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (self._folder / name).rename(folder / name)
            log.info("Moved %s to %s", counted(len(stale), "earlier result"), folder)

    async def publish(self) -> None:
        """One that cannot be written waits in the state folder, and holds up no other."""
        project, trouble = self._project, ""
        for task in project.state.rows(
            "SELECT tasks.id, output, unit, name FROM units JOIN tasks ON unit = units.id "
            "WHERE units.state = 'done' AND NOT published AND tasks.state = 'valid' AND stored GROUP BY units.id"
        ):
            path = self._folder / os.fsdecode(task["name"])
            try:
                await self._write(task["unit"], self._uploads.path(task), path)
            except OSError as error:
                trouble = trouble or f"{printable(str(path))} cannot be written: {cause_of(error)}."
            else:
                with project.transaction():
                    project.state.run("UPDATE units SET published = 1 WHERE id = ?", task["unit"])
        if trouble:
            project.notices.show("results", f"{trouble} The result waits in the state folder until it can.")
        else:
            project.notices.clear("results")

    async def _write(self, unit: int, output: Path, path: Path) -> None:
        """The unit's input may change during any wait, and then its result must not appear."""

        def is_wanted() -> bool:
            return self._project.state.row("SELECT 1 FROM units WHERE id = ? AND state = 'done'", unit) is not None

        if not is_wanted():
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            os.link(output, path)
        except OSError:  # On another disk, or there already from just before a crash.
            draft = self._folder / ".draft"
            try:
                await asyncio.to_thread(_copy, output, draft)
                if is_wanted():
                    draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)
        await asyncio.to_thread(durable.sync, path.parent)


def _copy(source: Path, draft: Path) -> None:
    shutil.copyfile(source, draft)
    durable.sync(draft)
