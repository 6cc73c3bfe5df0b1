"""A task as a volunteer holds it: what the project said of it, its folder, and how its run went."""

from __future__ import annotations

import asyncio
import re
import shutil
from pathlib import Path

from gridloom.deploy.addresses import cause_of
from gridloom.serve import wire
from gridloom.serve.markup import Malformed
from gridloom.serve.volunteer import process

MAIN = "main"


class Slot:
    def __init__(self, reply: wire.SchedulerReply, task: wire.Result, folder: Path) -> None:
        """Raises `Malformed` if the reply lacks a part of the task, or names a file outside its folder."""
        files = {file.name: file for file in reply.file_info}
        unit = next((unit for unit in reply.workunit if unit.name == task.wu_name), None)
        if unit is None or reply.app_version is None:
            raise Malformed("a task came without its unit or its application")
        for ref in (*reply.app_version.file_ref, unit.file_ref, task.file_ref):
            names = ref.file_name, ref.open_name or MAIN
            if ref.file_name not in files or not all(re.fullmatch(r"\w[\w.-]{0,199}", name) for name in names):
                raise Malformed("a task came without one of its files, or with an odd name for one")
        self.name = task.name
        self.deadline = task.report_deadline
        self.flop = max(1.0, unit.rsc_fpops_est)
        self.folder = folder
        self.application = [
            (files[ref.file_name], folder / (ref.open_name or MAIN)) for ref in reply.app_version.file_ref
        ]
        self.input = files[unit.file_ref.file_name], folder / (unit.file_ref.open_name or "in")
        self.output = files[task.file_ref.file_name], folder / (task.file_ref.open_name or "out")
        self.running: asyncio.Task[None] | None = None
        self.outcome: tuple[int, str] | None = None
        """Once it has ended: its status, and what there is to say."""
        self.aborted = False
        self._arguments = unit.command_line.split()
        self._limit_s = unit.rsc_fpops_bound / max(1.0, reply.app_version.flops)

    async def run(self, own_limit_s: float) -> None:
        command = [str(self.folder / MAIN), *self._arguments]
        try:
            self.outcome = await process.run(command, self.folder, min(self._limit_s, own_limit_s))
        except OSError as error:
            self.fail(f"the application could not be started: {cause_of(error)}")

    def fail(self, text: str) -> None:
        self.outcome = 1, f"gridloom: {text}"

    def stop(self) -> None:
        if self.running is not None:
            self.running.cancel()
            self.running = None

    def clear(self) -> None:
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)
