"""A run's folder on a machine: its inputs, cached by content between runs, and its nodes' stores."""

from __future__ import annotations

import asyncio
import hashlib
import importlib.machinery
import os
import re
import secrets
import shutil
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import IO

from gridloom.deploy.machines.messages import LEASE_S, FileChunk, InputFile
from gridloom.deploy.machines.spec import MachineError

KEPT_DAYS = 30
_OUR_NAMES = re.compile(r"[0-9a-f]{64}\w*|[0-9a-f]{16}-\d+|(draft-)?(gridloom|libraries)-[0-9a-f]{24}\w*")


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Workdir:
    def __init__(self, folder: Path, run: str, machine: int, code: Path | None, takes_code: bool) -> None:
        """Without `takes_code`, Python files come from the folder `code` and not from the launcher."""
        if not re.fullmatch(r"[0-9a-f]{8,64}", run):
            raise MachineError("the launcher gave the run a name that is not allowed")
        self.path = folder / "runs" / f"{run}-{machine}"
        self.stores = self.path / "stores"
        self.lock: IO[bytes] | None = None
        """Held by the supervisor and by its nodes, so that no two processes ever have one store."""
        self._run = run
        self._cache = folder / "inputs"
        self._code = code
        self._takes_code = takes_code
        self._downloads: dict[str, IO[bytes]] = {}
        self._sources: dict[Path, Path] = {}

    async def open(self) -> None:
        for folder in (self._cache, self.path):
            folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            folder.mkdir(mode=0o700, exist_ok=True)
        os.utime(self.path)
        for folder in (self._cache, self.path.parent, self._cache.parent / "lib"):
            _prune(folder)
        deadline = time.monotonic() + 2 * LEASE_S
        while (lock := _lock(self.path)) is None:
            if time.monotonic() > deadline:
                raise MachineError("the run's earlier processes there have not ended", "End them.")
            await asyncio.sleep(0.1)
        self.lock = lock

    def missing_inputs(self, inputs: Sequence[InputFile]) -> list[str]:
        """Returns the hashes of the inputs that the launcher must send."""
        own: dict[str, Path] | None = None
        for item in inputs:
            path = PurePosixPath(item.path)
            if path.parts[:1] != ("inputs",) or ".." in path.parts or not re.fullmatch(r"[0-9a-f]{64}", item.sha256):
                raise MachineError(f"the launcher named an input that is not allowed: {item.path!r:.100}")
            source = self._cache / item.sha256
            if not self._takes_code and _is_code(path):
                own = self._own_code() if own is None else own
                if item.sha256 not in own:
                    raise MachineError(
                        f"it has no copy of {path.name} as it is now, and a machine that joins takes no code",
                        "Copy the file into the folder that its `gridloom node --code` names.",
                    )
                source = own[item.sha256]
            elif not source.is_file() and item.sha256 not in self._downloads:
                self._downloads[item.sha256] = source.with_name(f"{item.sha256}_{secrets.token_hex(4)}").open("xb")
            self._sources[self.path / path] = source
        return list(self._downloads)

    def add_chunk(self, chunk: FileChunk) -> bool:
        """Returns whether all inputs have come."""
        if chunk.sha256 not in self._downloads:
            raise MachineError("the launcher sent a file that was not asked for")
        if chunk.data:
            self._downloads[chunk.sha256].write(chunk.data)
            return False
        download = self._downloads.pop(chunk.sha256)
        download.close()
        if sha256_of(Path(download.name)) != chunk.sha256:
            raise MachineError("an input file changed while it was being sent", "Start the run again.")
        os.replace(download.name, self._cache / chunk.sha256)
        return not self._downloads

    def copy_inputs(self) -> None:
        for target, source in self._sources.items():
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, target)
            if source.parent == self._cache:
                os.utime(source)

    def prepare_store(self, node: int, generation: int, store_generation: int) -> None:
        """Leaves in `stores` the node's current store or none, and notes which of its processes has it.

        A node that has run elsewhere meanwhile must not go on from the store that it left here. If machines share
        their folder, its current store may be that of a machine that is gone, whose other nodes move at the same time.
        """
        if _generation(self.stores, node) < store_generation:
            self.stores.mkdir(exist_ok=True)
            for file in list(self.stores.glob(f"node-{node}.*")):
                file.unlink()
            for other in self.path.parent.glob(f"{self._run}-*/stores"):
                if _generation(other, node) >= store_generation:
                    if lock := _lock(other.parent, shared=True):
                        with lock:
                            for file in list(other.glob(f"node-{node}.*")):
                                file.rename(self.stores / file.name)
                    break
        (self.stores / f"node-{node}.generation").write_text(str(generation))

    def close(self, remove: bool) -> None:
        for file in (*self._downloads.values(), self.lock):
            if file is not None:
                file.close()
        if remove and self.lock is not None:
            shutil.rmtree(self.path, ignore_errors=True)

    def _own_code(self) -> dict[str, Path]:
        files = () if self._code is None else self._code.rglob("*")
        return {sha256_of(file): file for file in files if _is_code(PurePosixPath(file.name)) and file.is_file()}


def _generation(stores: Path, node: int) -> int:
    """The last of the node's processes that was given the store in this folder. -1 if none was."""
    try:
        return int((stores / f"node-{node}.generation").read_text())
    except (FileNotFoundError, ValueError):
        return -1


def _is_code(path: PurePosixPath) -> bool:
    return path.name.lower().endswith((*importlib.machinery.all_suffixes(), ".pyw", ".pyd", ".zip", ".pth"))


def _lock(folder: Path, shared: bool = False) -> IO[bytes] | None:
    """None if another process holds the lock. That one may remove the folder as it ends."""
    folder.mkdir(mode=0o700, exist_ok=True)
    file = (folder / "lock").open("w+b")
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except BlockingIOError:
            file.close()
            return None
    return file


def _prune(folder: Path) -> None:
    """Removes what gridloom has put there and no run has used for long."""
    for path in folder.glob("*"):
        with suppress(OSError):
            if _OUR_NAMES.fullmatch(path.name) and time.time() - path.stat().st_mtime > KEPT_DAYS * 86400:
                shutil.rmtree(path) if path.is_dir() else path.unlink()
