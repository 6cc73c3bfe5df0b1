"""Who may join: the accounts of the project file, and those of people who signed up."""

from __future__ import annotations

import asyncio
import hashlib
import hmac
import re
import secrets

from gridloom.model.errors import InputError
from gridloom.serve import wire
from gridloom.serve.notices import log
from gridloom.serve.project import Project
from gridloom.serve.project_file import ACCOUNT_NAME

MAX_SIGNED_UP = 100_000
TRIES_A_MINUTE = 120
"""Of passwords, by everybody together. Keys are too long to guess, and are not limited."""

_BUSY = wire.Error(-183, "Too many people are joining just now. Try again in a minute.")
_BAD_NAME = wire.Error(-188, "Use up to 100 letters, digits, spaces and _.@+- in a name.")
_BAD_PASSWORD = wire.Error(-206, "The name or the password is wrong.")
_TAKEN = wire.Error(-137, "That name is taken.")
_CLOSED = wire.Error(-208, "This project takes no new accounts. Ask its owner for a key.")


class Accounts:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._state = state = project.state
        file = project.file
        self._listed = {state.seal(key): name for name, key in file.accounts.items()}
        self._keys = {name.lower(): key for name, key in file.accounts.items()}
        self._banned = {name.lower() for name in file.banned}
        self._minute, self._tries = 0.0, 0
        for name in file.accounts:
            if self._signed_up(name.lower()):
                problem = "somebody has signed up under this name"
                raise InputError(problem, "Choose another.", file.path, f"accounts.{name}")

    def owner_of(self, key: str) -> str | None:
        name = self._listed.get(self._state.seal(key))
        if name is None and (found := self._state.row("SELECT name FROM accounts WHERE key = ?", key)):
            name = found["name"]
        return None if name is None or name.lower() in self._banned else name

    async def join(self, name: str, password_hash: str, create: bool) -> wire.AccountOut | wire.Error:
        """BOINC sends the MD5 of the password followed by the name in lower case. A listed key is its own password."""
        name = name.strip().lower()
        if create and not self._project.file.sign_up:
            return _CLOSED
        if not ACCOUNT_NAME.fullmatch(name):
            return _BAD_NAME
        if not re.fullmatch(r"[0-9a-f]{32}", password_hash):
            return _BAD_PASSWORD
        if not self._may_try():
            return _BUSY
        salt = self._state.seal(f"salt {name}").encode()
        password = await asyncio.to_thread(hashlib.scrypt, password_hash.encode(), salt=salt, n=1 << 14, r=8, p=1)
        if key := self._keys.get(name):
            right = hmac.compare_digest(password_hash, hashlib.md5(f"{key}{name}".encode()).hexdigest())
        elif account := self._state.row("SELECT * FROM accounts WHERE name = ?", name):
            key, right = account["key"], hmac.compare_digest(password, account["password"])
        elif create and name not in self._banned:
            return self._create(name, password)
        if key and right and name not in self._banned:
            return wire.AccountOut(key)
        return _TAKEN if create else _BAD_PASSWORD

    def _signed_up(self, name: str) -> bool:
        return self._state.row("SELECT 1 FROM accounts WHERE name = ?", name) is not None

    def _may_try(self) -> bool:
        now = self._project.now()
        if not self._minute <= now < self._minute + 60:
            self._minute, self._tries = now, 0
        self._tries += 1
        return self._tries <= TRIES_A_MINUTE

    def _create(self, name: str, password: bytes) -> wire.AccountOut | wire.Error:
        if self._state.row("SELECT count(*) FROM accounts")[0] >= MAX_SIGNED_UP:
            return _CLOSED
        if self._state.row("SELECT 1 FROM hosts WHERE account = ? COLLATE NOCASE", name):
            return _TAKEN  # It was once listed, and its hosts would pass to a stranger.
        key = secrets.token_hex(16)
        with self._project.transaction():
            self._state.run("INSERT INTO accounts VALUES (?, ?, ?)", name, key, password)
        log.info("%s has signed up", name)
        return wire.AccountOut(key)
