# Compiled with mypyc.
"""A peer's table: the newest record that it has from each origin, in arrays indexed by origin."""

from __future__ import annotations

import math
import struct
from collections.abc import Mapping, Sequence
from typing import Any, Final, SupportsFloat

import numpy as np

from gridloom.agents.discovery.messages import Records
from gridloom.agents.discovery.peer.directory import Array, Directory

NO_RECORD: Final = -(2.0**100)
_ORIGIN: Final = np.dtype("<u4")
_VALUE: Final = np.dtype("<f4")
_ORIGIN_BYTES: Final = 4
_VALUE_BYTES: Final = 4


class MalformedRecords(ValueError):
    """Received records that do not fit the table. The text becomes the label `cause` of `tables_dropped`."""


def freshness(stamps: Array, now: float, expiry_s: float) -> Array:
    """1 for a new record, falling linearly to 0 at its expiry. A stamp from the future also gives 1."""
    left: Array = stamps - (float(now) - expiry_s)
    left.clip(0.0, expiry_s, left)
    left /= expiry_s
    return left


class Table:
    """The records of one peer, its `owner`. An expired record stays in the table, but is never sent."""

    def __init__(self, directory: Directory, owner: int, columns: Sequence[str] = ()) -> None:
        self.stamps: Array = np.full(directory.size, NO_RECORD, directory.stamp_type)
        """When each origin issued its record, by its own clock."""
        self.columns: dict[str, Array] = {name: np.zeros(directory.size, _VALUE) for name in columns}
        """The records' other values, by column name. 0 for an origin with no record."""
        self._arrays: list[Array] = [self.stamps, *self.columns.values()]
        self._size = directory.size
        self._expiry_s = float(directory.expiry_s)
        self._resources = directory.resources
        self._stamp_bytes: int = directory.stamp_type.itemsize
        self._record_format = f"<I{directory.stamp_type.char}{len(self.columns)}f"
        self._owner = owner
        self._own_origin = owner.to_bytes(_ORIGIN_BYTES, "little")

    def known(self) -> Array:
        """Whether there is a record of each origin, expired or not."""
        return self.stamps > NO_RECORD

    def live(self, now: float, max_age_s: SupportsFloat | None = None) -> Array:
        """Whether each origin's record is younger than the expiry, and than `max_age_s`."""
        limit_s = self._expiry_s if max_age_s is None else min(self._expiry_s, float(max_age_s))
        return self.stamps > float(now) - limit_s

    def freshness(self, now: float) -> Array:
        fresh = freshness(self.stamps, now, self._expiry_s)
        fresh[self._owner] = 1
        return fresh

    def info(self, now: float, records: Records | None = None) -> float:
        """The sum of freshness times resources, over this table or over some records."""
        resources = self._resources
        if records is None:
            return float((self.freshness(now) * resources).sum())
        self._check_lengths(records)
        origins, columns = self._unpack(records)
        weights = resources if origins is None else resources[origins]
        return float((freshness(columns[0], now, self._expiry_s) * weights).sum())

    def issue(self, now: float, values: Mapping[str, Any]) -> None:
        """Stamps the owner's own record with `now`, and sets its other values."""
        self.stamps[self._owner] = now
        for name, column in self.columns.items():
            if name not in values:
                raise ValueError(f"own_values() gives no {name!r}: add it, or the result of super().own_values()")
            column[self._owner] = values[name]

    def pack_own(self) -> Records:
        own = slice(self._owner, self._owner + 1)
        return _records(1, self._own_origin, [array[own] for array in self._arrays])

    def pack(self, chosen: Array) -> Records:
        """Packs the records where the mask `chosen` is true: sparse or dense, whichever is shorter."""
        count = int(np.count_nonzero(chosen))
        width = self._stamp_bytes + _VALUE_BYTES * len(self.columns)
        if count * (width + _ORIGIN_BYTES) < self._size * width:
            if count == 1 and chosen[self._owner]:
                return self.pack_own()
            origins = chosen.nonzero()[0]
            return _records(count, origins.astype(_ORIGIN).tobytes(), [array[origins] for array in self._arrays])
        if count == self._size:
            return _records(count, None, self._arrays)
        values = [column * chosen for column in self.columns.values()]
        return _records(count, None, [np.where(chosen, self.stamps, NO_RECORD), *values])

    def merge(self, records: Records) -> None:
        """Takes each strictly newer record, except the owner's. Malformed records raise, and change nothing."""
        self._check_lengths(records)
        if records.count == 1 and records.origins is not None:
            self._merge_one(records.origins + records.stamps + b"".join(records.values))
            return
        origins, columns = self._unpack(records)
        stamps = self.stamps
        own = stamps.item(self._owner)
        stamps[self._owner] = math.inf
        if origins is not None:
            newer = (columns[0] > stamps[origins]).nonzero()[0]
            updated = origins[newer]
            for k, array in enumerate(self._arrays):
                array[updated] = columns[k][newer]
        else:
            for k in range(1, len(columns)):
                np.putmask(self._arrays[k], columns[0] > stamps, columns[k])
            np.maximum(stamps, columns[0], out=stamps)
        stamps[self._owner] = own

    def _merge_one(self, record: bytes) -> None:
        """Most polls and pushes have one record, for which arrays would take several times as long."""
        fields = struct.unpack(self._record_format, record)
        origin: int = fields[0]
        if origin >= self._size:
            raise MalformedRecords("unknown origin")
        if not all(math.isfinite(field) for field in fields):
            raise MalformedRecords("not finite")
        if origin != self._owner and fields[1] > self.stamps.item(origin):
            for k, array in enumerate(self._arrays):
                array[origin] = fields[k + 1]

    def _check_lengths(self, records: Records) -> None:
        count, origins, values = records.count, records.origins, records.values
        length = self._size if origins is None else count
        if not (
            0 <= count <= self._size
            and (origins is None or len(origins) == length * _ORIGIN_BYTES)
            and len(records.stamps) == length * self._stamp_bytes
            and len(values) == len(self.columns)
            and all(len(data) == length * _VALUE_BYTES for data in values)
        ):
            raise MalformedRecords("wrong length")

    def _unpack(self, records: Records) -> tuple[Array | None, list[Array]]:
        """The records' origins, or None if they are dense; and their stamps followed by their other columns."""
        origins = None
        if records.origins is not None:
            origins = np.frombuffer(records.origins, _ORIGIN).astype(np.intp)
            if np.count_nonzero(origins >= self._size):
                raise MalformedRecords("unknown origin")
        columns: list[Array] = [np.frombuffer(records.stamps, self.stamps.dtype)]
        columns += [np.frombuffer(data, _VALUE) for data in records.values]
        for column in columns:
            if np.count_nonzero(np.isfinite(column)) < len(column):
                raise MalformedRecords("not finite")
        return origins, columns


def _records(count: int, origins: bytes | None, columns: list[Array]) -> Records:
    return Records(count, origins, columns[0].tobytes(), tuple(column.tobytes() for column in columns[1:]))
