"""Outputs, from their upload until their unit has no more use for them."""

from __future__ import annotations

import asyncio
import hashlib
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from gridloom.serve import durable, wire
from gridloom.serve.notices import STORAGE_ERRORS
from gridloom.serve.project import Project

_NOT_EXPECTED = wire.DataServerReply(wire.GIVE_UP, "no task that was sent is waiting for this file")


class Uploads:
    """A file is named after its task and its content, so nothing that a client writes ever becomes a path."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._state = project.state
        self._arriving: set[int] = set()
        kept = {self.path(task) for task in self._state.rows("SELECT id, output FROM tasks WHERE stored")}
        for path in self._state.uploads.iterdir():
            if path not in kept:
                path.unlink()

    def path(self, task: Any) -> Path:
        return self._state.uploads / f"{task['id']}-{task['output']}"

    def size_held(self, name: str) -> wire.DataServerReply:
        """An upload that was cut off starts again from nothing."""
        return wire.DataServerReply(wire.STORED, file_size=0) if self._expected(name) else _NOT_EXPECTED

    async def receive(self, upload: wire.FileUpload, chunks: AsyncIterator[bytes]) -> wire.DataServerReply:
        name = upload.name if upload.file_info is None else upload.file_info.name
        task, limit = self._expected(name), self._project.file.work.max_output
        if task is None:
            return _NOT_EXPECTED
        if upload.nbytes > limit:
            return wire.DataServerReply(wire.GIVE_UP, f"the file is over the limit of {limit:,.0f} bytes")
        if upload.offset or task["id"] in self._arriving:
            return wire.DataServerReply(wire.TRY_LATER, "send the whole file, and one copy at a time")
        draft = self._state.uploads / f"{task['id']}.draft"
        self._arriving.add(task["id"])
        try:
            return await self._store(name, upload, chunks, draft)
        except (ConnectionError, TimeoutError):
            return wire.DataServerReply(wire.TRY_LATER, "the file stopped arriving")
        except STORAGE_ERRORS as error:
            self._project.cannot_store(error)
            return wire.DataServerReply(wire.TRY_LATER, "the server cannot store it just now")
        finally:
            self._arriving.remove(task["id"])
            draft.unlink(missing_ok=True)

    def tidy(self) -> None:
        spent = self._state.rows(
            "SELECT tasks.id, output FROM tasks JOIN units ON units.id = unit WHERE stored AND "
            "(published OR units.state IN ('failed', 'withdrawn') OR tasks.state IN ('failed', 'dropped', 'invalid'))"
        )
        for task in spent:  # First, so that a full disk gets room for the change.
            self.path(task).unlink(missing_ok=True)
        with self._project.transaction():
            for task in spent:
                self._state.run("UPDATE tasks SET stored = 0 WHERE id = ?", task["id"])

    def _expected(self, name: str) -> Any:
        """A late output is still taken while its unit is open."""
        return self._state.row(
            "SELECT tasks.id, output FROM tasks JOIN units ON units.id = unit WHERE tasks.id = ? "
            "AND reported IS NULL AND (tasks.state = 'live' OR tasks.state = 'timed_out' AND units.state = 'open')",
            self._state.number("out", name),
        )

    async def _store(
        self, name: str, upload: wire.FileUpload, chunks: AsyncIterator[bytes], draft: Path
    ) -> wire.DataServerReply:
        md5, sha256, size = hashlib.md5(), hashlib.sha256(), 0
        with draft.open("wb") as file:
            async for chunk in chunks:
                size += len(chunk)
                if size > upload.nbytes:
                    return wire.DataServerReply(wire.GIVE_UP, "the file is longer than it was said to be")
                md5.update(chunk)
                sha256.update(chunk)
                file.write(chunk)
        if size != upload.nbytes or upload.md5_cksum not in ("", md5.hexdigest()):
            return wire.DataServerReply(wire.TRY_LATER, "the file was damaged on its way")
        await asyncio.to_thread(durable.sync, draft)
        with self._project.transaction():
            task = self._expected(name)
            if task is None:
                return _NOT_EXPECTED
            path = self.path({"id": task["id"], "output": sha256.hexdigest()})
            durable.put(draft, path)
            self._state.run("UPDATE tasks SET output = ?, stored = 1 WHERE id = ?", sha256.hexdigest(), task["id"])
        if self.path(task) != path:
            self.path(task).unlink(missing_ok=True)
        return wire.DataServerReply(wire.STORED)
