"""The stores of a node's agents, and the entries of its journal, in SQLite."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gridloom.protocol.codec import pack_value, unpack_value


class SqliteStore:
    """The node commits before it lets any message out, so nothing that others have seen can be lost with it."""

    def __init__(self, path: Path, durable: bool) -> None:
        """A durable store stays readable after a power cut, though it may lose its last commits."""
        self.path = path
        self._durable = durable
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

    def add_entry(self, serial: int, entry: bytes) -> None:
        self._open().execute("INSERT INTO journal VALUES (?, ?)", (serial, entry))

    def entries(self, after: int) -> Iterator[bytes]:
        found = self._open().execute("SELECT entry FROM journal WHERE serial > ? ORDER BY serial", (after,))
        return (entry for (entry,) in found)

    def last_entry(self) -> int:
        return int(self._open().execute("SELECT max(serial) FROM journal").fetchone()[0] or 0)

    def drop_entries(self, before: int) -> None:
        self._open().execute("DELETE FROM journal WHERE serial < ?", (before,))

    def commit(self) -> None:
        if self._database is not None:
            self._database.commit()

    def close(self) -> None:
        if self._database is not None:
            self._database.commit()
            self._database.close()

    def _open(self) -> sqlite3.Connection:
        if self._database is None:
            self.path.parent.mkdir(exist_ok=True)
            self._database = sqlite3.connect(self.path)
            # A commit then survives the death of the process without waiting for the disk, which would be lag.
            self._database.executescript(
                f"""
                PRAGMA synchronous = {"NORMAL" if self._durable else "OFF"};
                PRAGMA journal_mode = WAL;
                CREATE TABLE IF NOT EXISTS store (agent TEXT, key TEXT, value BLOB, UNIQUE (agent, key));
                CREATE TABLE IF NOT EXISTS journal (serial INTEGER PRIMARY KEY, entry BLOB);
                """
            )
        return self._database
