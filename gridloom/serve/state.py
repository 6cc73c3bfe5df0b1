"""A project's state folder: its lock, its signing key and its database."""

from __future__ import annotations

import hmac
import re
import secrets
import sqlite3
from contextlib import ExitStack
from importlib import resources
from pathlib import Path
from typing import Any

import filelock

from gridloom.model.errors import InputError
from gridloom.serve import durable
from gridloom.serve.signing import Signer, new_key

FORMAT = 1
DATABASE, KEY = "project.sqlite", "signing-key.pem"
_APPLICATION_ID = 0x474C5052
_RESTORE = "Restore the folder from a backup, or name a new one as `state`."


class State:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.uploads = folder / "uploads"
        self.application = folder / "application"
        folder.mkdir(0o700, parents=True, exist_ok=True)
        with ExitStack() as stack:
            try:
                stack.enter_context(filelock.FileLock(folder / "lock", timeout=0))
            except filelock.Timeout:
                remedy = "Stop it, or give this project a `state` folder of its own."
                raise InputError("another server is using this state folder", remedy, folder) from None
            path = folder / DATABASE
            path.touch(0o600)
            self._database = sqlite3.connect(path, isolation_level=None)
            stack.callback(self._database.close)
            self._database.row_factory = sqlite3.Row
            is_new = self._check(path)
            self.signer = self._signer(is_new)
            self._database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;")
            if is_new:
                self._create()
            self._secret = bytes.fromhex(self.fact("secret"))
            self.uploads.mkdir(exist_ok=True)
            self.application.mkdir(exist_ok=True)
            self.close = stack.pop_all().close

    @property
    def changes(self) -> int:
        return self._database.total_changes

    def run(self, statement: str, *values: object) -> sqlite3.Cursor:
        return self._database.execute(statement, values)

    def row(self, query: str, *values: object) -> Any:
        """The first, or None."""
        return self.run(query, *values).fetchone()

    def rows(self, query: str, *values: object) -> list[Any]:
        return self.run(query, *values).fetchall()

    def roll_back(self) -> None:
        self._database.rollback()

    def fact(self, name: str, default: Any = None) -> Any:
        found = self.row("SELECT value FROM facts WHERE name = ?", name)
        return default if found is None else found[0]

    def change_fact(self, name: str, value: object) -> bool:
        """Whether it was something else, or nothing."""
        changed: bool = self.fact(name) != value
        if changed:
            self.run("REPLACE INTO facts VALUES (?, ?)", name, value)
        return changed

    def seal(self, text: str) -> str:
        """What only this project can make of a text."""
        return hmac.digest(self._secret, text.encode(), "sha256").hex()[:24]

    def name(self, kind: str, number: int) -> str:
        """Transfers carry no account key, so the name of a file is the proof that the scheduler gave it out."""
        return f"{kind}_{number}_{self.seal(f'{kind} {number}')}"

    def number(self, kind: str, name: str) -> int | None:
        """The inverse of `name`."""
        found = re.fullmatch(r"[a-z]+_([0-9]{1,15})_[0-9a-f]+", name)
        return int(found[1]) if found and hmac.compare_digest(name, self.name(kind, int(found[1]))) else None

    def _check(self, path: Path) -> bool:
        """Whether the database is new."""
        try:
            if not self.row("SELECT count(*) FROM sqlite_schema")[0]:
                return True
        except sqlite3.OperationalError:
            raise
        except sqlite3.DatabaseError as error:
            raise InputError(f"the database is damaged: {error}", _RESTORE, path) from None
        if self.row("PRAGMA application_id")[0] != _APPLICATION_ID:
            raise InputError("this is not the database of a gridloom project", _RESTORE, path)
        if (found := self.row("PRAGMA user_version")[0]) != FORMAT:
            raise InputError(f"this version of gridloom reads format {FORMAT}, not {found}", "Upgrade gridloom.", path)
        return False

    def _create(self) -> None:
        schema = (resources.files(__package__) / "schema.sql").read_text(encoding="utf-8")
        self._database.executescript(
            f"BEGIN; PRAGMA application_id = {_APPLICATION_ID}; PRAGMA user_version = {FORMAT}; {schema}"
        )
        self.change_fact("secret", secrets.token_hex(32))
        self.run("COMMIT")

    def _signer(self, is_new: bool) -> Signer:
        path = self.folder / KEY
        if is_new and not path.exists():
            durable.write_private(path, new_key())
        try:
            return Signer(path.read_bytes())
        except (FileNotFoundError, ValueError):
            problem = "the signing key is missing or damaged, and the volunteers' clients would refuse another"
            raise InputError(problem, _RESTORE, path) from None
