"""The stores of a node's agents, in SQLite."""

from __future__ import annotations

import sqlite3
from pathlib import Path
from typing import Any

from gridloom.protocol.codec import pack_value, unpack_value

FORMAT = 1


class SqliteDisk:
    """The node commits before it lets any message out, so nothing that others have seen can be lost with it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._database: sqlite3.Connection | None = None

    def load(self, address: str) -> dict[str, Any]:
        rows = self._open().execute("SELECT key, value FROM store WHERE agent = ? ORDER BY rowid", (address,))
        return {key: unpack_value(value) for key, value in rows}

    def save(self, address: str, key: str, value: object) -> None:
        self._open().execute(
            "INSERT INTO store VALUES (?, ?, ?) ON CONFLICT (agent, key) DO UPDATE SET value = excluded.value",
            (address, key, pack_value(value)),
        )

    def delete(self, address: str, key: str) -> None:
        self._open().execute("DELETE FROM store WHERE agent = ? AND key = ?", (address, key))

    def commit(self) -> None:
        if self._database is not None:
            self._database.commit()

    def close(self) -> None:
        if self._database is not None:
            self._database.commit()
            self._database.close()

    def _open(self) -> sqlite3.Connection:
        if self._database is None:
            self._path.parent.mkdir(exist_ok=True)
            self._database = sqlite3.connect(self._path)
            # A commit then survives the death of the process without waiting for the disk, which would be lag.
            self._database.executescript(
                f"""
                PRAGMA synchronous = OFF;
                PRAGMA journal_mode = WAL;
                PRAGMA user_version = {FORMAT};
                CREATE TABLE IF NOT EXISTS store (agent TEXT, key TEXT, value BLOB, UNIQUE (agent, key));
                """
            )
        return self._database
