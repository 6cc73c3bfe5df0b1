"""A peer's table: the newest record that it has from each origin, in arrays indexed by origin."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Final

import numpy as np

from gridloom.agents.discovery.messages import Records
from gridloom.agents.discovery.peer.directory import Array, Directory

NO_RECORD: Final = -(2.0**100)
_ORIGIN: Final = np.dtype("<u4")
_VALUE: Final = np.dtype("<f4")


class MalformedRecords(ValueError):
    """Received records that do not fit the table. The text becomes the label `cause` of `tables_dropped`."""


def freshness(stamps: Array, now: float, expiry_s: float) -> Array:
    """1 for a new record, falling linearly to 0 at its expiry. A stamp from the future also gives 1."""
    left: Array = stamps - (now - expiry_s)
    np.minimum(left, expiry_s, out=left)
    np.maximum(left, 0, out=left)
    left /= expiry_s
    return left


class Table:
    """The records of one peer, its `owner`. An expired record stays in the table, but is never sent."""

    def __init__(self, directory: Directory, owner: int, columns: Sequence[str] = ()) -> None:
        self.stamps: Array = np.full(directory.size, NO_RECORD, directory.stamp_type)
        """When each origin issued its record, by its own clock."""
        self.columns: dict[str, Array] = {name: np.zeros(directory.size, _VALUE) for name in columns}
        """The records' other values, by column name. 0 for an origin with no record."""
        self._directory = directory
        self._owner = owner

    def known(self) -> Array:
        """Whether there is a record of each origin, expired or not."""
        return self.stamps > NO_RECORD

    def live(self, now: float, max_age_s: float | None = None) -> Array:
        """Whether each origin's record is younger than the expiry, and than `max_age_s`."""
        expiry_s = self._directory.expiry_s
        return self.stamps > now - (expiry_s if max_age_s is None else min(expiry_s, max_age_s))

    def freshness(self, now: float) -> Array:
        fresh = freshness(self.stamps, now, self._directory.expiry_s)
        fresh[self._owner] = 1
        return fresh

    def info(self, now: float, records: Records | None = None) -> float:
        """The sum of freshness times resources, over this table or over some records."""
        resources = self._directory.resources
        if records is None:
            return float((self.freshness(now) * resources).sum())
        origins, stamps, _ = self.unpack(records)
        return float((freshness(stamps, now, self._directory.expiry_s) * resources[origins]).sum())

    def issue(self, now: float, values: Mapping[str, float]) -> None:
        """Stamps the owner's own record with `now`, and sets its other values."""
        self.stamps[self._owner] = now
        for name, column in self.columns.items():
            if name not in values:
                raise ValueError(f"own_values() gives no {name!r}: add it, or the result of super().own_values()")
            column[self._owner] = values[name]

    def pack_own(self) -> Records:
        own = slice(self._owner, self._owner + 1)
        values = tuple(column[own].tobytes() for column in self.columns.values())
        return Records(1, self._owner.to_bytes(_ORIGIN.itemsize, "little"), self.stamps[own].tobytes(), values)

    def pack(self, chosen: Array) -> Records:
        """Packs the records where the mask `chosen` is true: sparse or dense, whichever is shorter."""
        count, size = int(np.count_nonzero(chosen)), len(chosen)
        width = self.stamps.itemsize + _VALUE.itemsize * len(self.columns)
        if count * (width + _ORIGIN.itemsize) < size * width:
            origins = chosen.nonzero()[0]
            values = tuple(column[origins].tobytes() for column in self.columns.values())
            return Records(count, origins.astype(_ORIGIN).tobytes(), self.stamps[origins].tobytes(), values)
        stamps = self.stamps if count == size else np.where(chosen, self.stamps, NO_RECORD)
        return Records(count, None, stamps.tobytes(), tuple((c * chosen).tobytes() for c in self.columns.values()))

    def unpack(self, records: Records) -> tuple[Array | slice, Array, list[Array]]:
        """The records' origins (as an index into the table), their stamps and their other columns."""
        size = len(self.stamps)
        length = size if records.origins is None else records.count
        if len(records.values) != len(self.columns) or not 0 <= records.count <= size:
            raise MalformedRecords("wrong length")
        origins = slice(None) if records.origins is None else _column(records.origins, _ORIGIN, length).astype(np.intp)
        stamps = _column(records.stamps, self.stamps.dtype, length)
        values = [_column(data, _VALUE, length) for data in records.values]
        if not isinstance(origins, slice) and np.count_nonzero(origins >= size):
            raise MalformedRecords("unknown origin")
        for column in (stamps, *values):
            if np.count_nonzero(np.isfinite(column)) < length:
                raise MalformedRecords("not finite")
        return origins, stamps, values

    def merge(self, records: Records) -> None:
        """Takes each strictly newer record, except the owner's. Malformed records raise, and change nothing."""
        origins, stamps, values = self.unpack(records)
        own = self.stamps[self._owner]
        self.stamps[self._owner] = np.inf
        if not isinstance(origins, slice):
            newer = stamps > self.stamps[origins]
            updated = origins[newer]
            for column, incoming in zip((self.stamps, *self.columns.values()), (stamps, *values), strict=True):
                column[updated] = incoming[newer]
        else:
            for column, incoming in zip(self.columns.values(), values, strict=True):
                np.putmask(column, stamps > self.stamps, incoming)
            np.maximum(self.stamps, stamps, out=self.stamps)
        self.stamps[self._owner] = own


def _column(data: bytes, kind: np.dtype[np.generic], length: int) -> Array:
    if len(data) != length * kind.itemsize:
        raise MalformedRecords("wrong length")
    return np.frombuffer(data, kind)
