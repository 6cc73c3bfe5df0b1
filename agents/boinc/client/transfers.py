# Compiled with mypyc.
"""Downloads tasks' inputs and uploads their outputs, in parts, so that a transfer stops with its host and resumes."""

from __future__ import annotations

from typing import Final

from gridloom.agents.boinc.client.holdings import HeldTask, Project
from gridloom.agents.boinc.client.state import ClientState, CpuSchedulerBase, exponential_back_off
from gridloom.agents.boinc.messages import Download, Result, Upload
from gridloom.agents.boinc.settings import ClientSettings
from gridloom.protocol.context import Callback, Request

DOWNLOADS_AT_ONCE: Final = 2
UPLOADS_AT_ONCE: Final = 1
"""Both are for each project. With all at once, a slow host would finish none for long."""

PART_S: Final = 50.0
"""A part is as large as the last one's pace moves in this time. Each costs a round trip, and an outage loses one."""
FIRST_PART_BYTES: Final = 1e6
"""Only outages make a part smaller than this, since a slow pace may be due to latency or losses."""
LEAST_PART_BYTES: Final = 1e4

RETRY_S: Final = 120.0
LONGEST_RETRY_S: Final = 6 * 3600.0


class FileTransfer(Callback):
    """A file that waits or is on its way. It is called when a part has arrived."""

    def __init__(self, queue: TransferQueue, project: Project, task: int, left_bytes: int) -> None:
        self.project = project
        self.task = task
        self.left_bytes = left_bytes
        self.part_bytes = 0
        self.part_began = 0.0
        self.pending: Request | None = None
        self._queue = queue

    def __call__(self) -> object:
        if self.pending is not None:  # It may have been cancelled in the instant in which its part arrived.
            self._queue.part_arrived(self)
        return None

    def message(self) -> object:
        """For the next part."""
        raise NotImplementedError

    def progressed(self, state: ClientState, cpu: CpuSchedulerBase) -> None:
        """Saves what is left, and passes the task on if that is nothing."""
        raise NotImplementedError

    def stalled(self, state: ClientState, cpu: CpuSchedulerBase) -> None:
        """Runs when it starts to back off."""

    def retry_wait_s(self, copies: int) -> float:
        return self._queue.retry_wait_s(self, copies)


class InputDownload(FileTransfer):
    def __init__(self, queue: TransferQueue, task: HeldTask, left_bytes: int) -> None:
        super().__init__(queue, task.project, task.number, left_bytes)
        self._held = task

    def message(self) -> object:
        return Download(self.task, self.part_bytes)

    def progressed(self, state: ClientState, cpu: CpuSchedulerBase) -> None:
        state.file.save_input_left(self._held, self.left_bytes)
        state.needs_review |= self.project._stalled or self.left_bytes == 0
        self.project._stalled = False
        if self.left_bytes == 0:
            self._held.ready = True
            cpu.task_became_ready()

    def stalled(self, state: ClientState, cpu: CpuSchedulerBase) -> None:
        self.project._stalled = state.needs_review = True
        state.context.soon(cpu.wake)


class OutputUpload(FileTransfer):
    def __init__(self, queue: TransferQueue, project: Project, result: Result, due: float, left_bytes: int) -> None:
        super().__init__(queue, project, result.task, left_bytes)
        self._result = result
        self._due = due

    def message(self) -> object:
        return Upload(self.task, self.part_bytes)

    def progressed(self, state: ClientState, cpu: CpuSchedulerBase) -> None:
        state.file.save_result(self.project, self._result, self._due, self.left_bytes)
        if self.left_bytes == 0:
            cpu.output_uploaded(self.project, self._result, self._due)


class TransferQueue:
    """The files that go in one direction, oldest first."""

    def __init__(self, state: ClientState, cpu: CpuSchedulerBase, settings: ClientSettings, at_once: int) -> None:
        self.files: list[FileTransfer] = []
        self._state = state
        self._cpu = cpu
        self._settings = settings
        self._at_once = at_once
        self._part_bytes = FIRST_PART_BYTES

    def add(self, file: FileTransfer) -> None:
        self.files.append(file)
        self.start(file.project)

    def cancel(self, file: FileTransfer) -> None:
        """Under `rec` the next file waits for this instant's other cancellations, or each would send a part in vain."""
        self.files.remove(file)
        if file.pending is not None:
            file.pending.cancel()
            file.pending = None
            if self._state.is_debt:
                self.start(file.project)
            else:
                self._state.context.soon(self.resume)

    def resume(self) -> None:
        if self.files:
            for project in self._state.holdings.projects:
                self.start(project)

    def start(self, project: Project) -> None:
        """Sends a part of each of the project's first files."""
        free = self._at_once
        for file in self.files:
            if file.project is project:
                if file.pending is None:
                    self._send_part(file)
                free -= 1
                if free == 0:
                    return

    def stop(self) -> None:
        for file in self.files:
            if file.pending is not None:
                file.pending.cancel()
                file.pending = None
                self._part_bytes = max(LEAST_PART_BYTES, min(self._part_bytes / 2, FIRST_PART_BYTES))

    def part_arrived(self, file: FileTransfer) -> None:
        paced_bytes = file.part_bytes * PART_S / max(1e-9, self._state.context.now - file.part_began)
        self._part_bytes = max(min(2 * self._part_bytes, FIRST_PART_BYTES), paced_bytes)
        file.pending = None
        file.left_bytes -= file.part_bytes
        if file.left_bytes == 0:
            self.files.remove(file)
            self.start(file.project)
        else:
            self._send_part(file)
        file.progressed(self._state, self._cpu)

    def retry_wait_s(self, file: FileTransfer, copies: int) -> float:
        """A part that is overdue is repeated every `resend` until `timeout`. From then on, a `rec` client backs off."""
        state, settings = self._state, self._settings
        failures = copies - max(1, int(settings.timeout / settings.resend))
        if failures <= 0 or state.is_debt:
            return settings.resend + (PART_S * min(1.0, file.part_bytes / self._part_bytes) if copies == 1 else 0.0)
        wait_s = exponential_back_off(failures, RETRY_S, LONGEST_RETRY_S, state.holdings.draw())
        state.count(file.project, "transfer_retries")
        state.log_back_off(file.project, "transfer", state.context.now + wait_s)
        if not file.project._stalled:
            file.stalled(state, self._cpu)
        return wait_s

    def _send_part(self, file: FileTransfer) -> None:
        state = self._state
        file.part_bytes = int(min(float(file.left_bytes), self._part_bytes))
        file.part_began = state.context.now
        server = state.servers[file.project.index]
        file.pending = state.context.request(server, file.message(), None, file.retry_wait_s)
        file.pending.on_done(file)


class Transfers:
    """A client without files has no queues."""

    def __init__(self, state: ClientState, cpu: CpuSchedulerBase, settings: ClientSettings) -> None:
        self._state = state
        self._cpu = cpu
        self._settings = settings
        self._downloads: TransferQueue | None = None
        self._uploads: TransferQueue | None = None

    def download(self, task: HeldTask, left_bytes: int) -> None:
        if left_bytes:
            if self._downloads is None:
                self._downloads = TransferQueue(self._state, self._cpu, self._settings, DOWNLOADS_AT_ONCE)
            self._downloads.add(InputDownload(self._downloads, task, left_bytes))

    def cancel_download(self, task: HeldTask) -> None:
        if not task.ready and self._downloads is not None:
            files = [file for file in self._downloads.files if file.project is task.project]
            self._downloads.cancel(next(file for file in files if file.task == task.number))
            task.project._stalled &= len(files) > 1

    def upload(self, project: Project, result: Result, due: float, left_bytes: int) -> None:
        if self._uploads is None:
            self._uploads = TransferQueue(self._state, self._cpu, self._settings, UPLOADS_AT_ONCE)
        self._uploads.add(OutputUpload(self._uploads, project, result, due, left_bytes))

    def output_bytes(self) -> float:
        """What is left to upload."""
        return 0.0 if self._uploads is None else float(sum([file.left_bytes for file in self._uploads.files]))

    def stop(self) -> None:
        """The host goes off, and the parts that are on their way are lost."""
        if self._downloads is not None:
            self._downloads.stop()
        if self._uploads is not None:
            self._uploads.stop()

    def resume(self) -> None:
        if self._downloads is not None:
            self._downloads.resume()
        if self._uploads is not None:
            self._uploads.resume()
