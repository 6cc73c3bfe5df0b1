"""The folder of one host: who it is to the project, and its scratch space."""

from __future__ import annotations

import hashlib
import itertools
import secrets
import shutil
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import filelock

from gridloom.deploy.addresses import is_loopback
from gridloom.model.errors import InputError
from gridloom.serve import durable

FORMAT = 1


class Home:
    """It takes the first folder that no running volunteer holds. So one that is started again is the same host, and
    gets the tasks that it held again, while two that run at once are two."""

    def __init__(self, base: Path, url: str) -> None:
        project = base.expanduser().absolute() / hashlib.sha256(url.encode()).hexdigest()[:12]
        for k in itertools.count():
            self.folder = project / f"host-{k}"
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
            self._lock = filelock.FileLock(self.folder / "lock", timeout=0)
            with suppress(filelock.Timeout):
                self._lock.acquire()
                break
        try:
            _settle_format(self.folder / "format")
        except InputError:
            self._lock.release()
            raise
        if not (self.folder / "id").exists():
            durable.write_private(self.folder / "id", secrets.token_hex(16).encode())
        self.cpid = (self.folder / "id").read_text()
        self._key = self.folder / "project-key"
        if is_loopback(urlsplit(url).netloc):  # There, one trial project follows another at the same address.
            self._key.unlink(missing_ok=True)
        self.scratch = self.folder / "scratch"
        shutil.rmtree(self.scratch, ignore_errors=True)
        self.scratch.mkdir(exist_ok=True)

    @property
    def project_key(self) -> str:
        """The first that the project gave. Only applications signed with it are run."""
        return self._key.read_text() if self._key.exists() else ""

    def meet(self, key: str) -> None:
        if not self._key.exists():
            durable.write_private(self._key, key.encode())

    def close(self) -> None:
        shutil.rmtree(self.scratch, ignore_errors=True)
        self._lock.release()


def _settle_format(path: Path) -> None:
    if not path.exists():
        durable.write_private(path, f"{FORMAT}\n".encode())
    found = path.read_text(errors="replace").strip()
    if found != str(FORMAT):
        problem = f"this version of gridloom reads format {FORMAT}, not {found or 'an empty one':.20}"
        raise InputError(problem, "Upgrade gridloom, or choose another --folder.", path)
