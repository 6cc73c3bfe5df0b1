"""`prometheus.jsonl` in a run folder: a header line, then a line for each sample with the series that changed."""

from __future__ import annotations

import re
import time
from collections import deque
from collections.abc import Iterator
from pathlib import Path

import msgspec

from gridloom.deploy.metrics.registry import Labels, Values
from gridloom.model.errors import InputError

FILE = "prometheus.jsonl"


class RunHeader(msgspec.Struct):
    run: str
    """The value of the label `run`."""
    mode: str
    systems: list[str]
    address: str | None
    """Where `/metrics` is served while the run lasts."""


class Sample(msgspec.Struct):
    unix_s: float
    changed: list[tuple[str, Labels, float | None]]
    """None ends a series."""


def run_label(folder: Path) -> str:
    return re.sub(r"[^\w.-]", "_", folder.resolve().name)[:100]


class HistoryWriter:
    def __init__(self, folder: Path, header: RunHeader) -> None:
        self._file = (folder / FILE).open("xb")
        self._last: Values = {}
        self._write(header)

    def add(self, values: Values) -> None:
        changed: list[tuple[str, Labels, float | None]] = [(*key, None) for key in self._last if key not in values]
        changed += [(*key, value) for key, value in values.items() if self._last.get(key) != value]
        self._last = values
        self._write(Sample(round(time.time(), 3), changed))

    def close(self) -> None:
        self._file.close()

    def _write(self, record: RunHeader | Sample) -> None:
        self._file.write(msgspec.json.encode(record) + b"\n")
        self._file.flush()


class History:
    """Reads the file, even while it is being written."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / FILE
        try:
            # The last piece is empty, or a line that is still being written.
            first, *self._lines, _ = self._path.read_bytes().split(b"\n")
            self.header = msgspec.json.decode(first, type=RunHeader)
            self.times = [sample.unix_s for sample in self._samples()]
        except (FileNotFoundError, NotADirectoryError):
            remedy = "Name the folder that `gridloom run` printed, such as runs/NAME."
            raise InputError(f"this is not a run folder: it has no {FILE}", remedy, folder) from None
        except ValueError as error:
            raise InputError(f"the file is damaged ({error})", "Run the folder again.", self._path) from None

    def has_ended(self) -> bool:
        """Whether the run has written its final summary. One that was killed never does."""
        summary = self._path.with_name("summary.json")
        return not summary.is_file() or b'"timing"' in summary.read_bytes()

    def values(self) -> Iterator[Values]:
        """Yields the values of all series at each of `times`."""
        values: Values = {}
        for sample in self._samples():
            for name, labels, value in sample.changed:
                if value is None:
                    values.pop((name, labels), None)
                else:
                    values[name, labels] = value
            yield values

    def latest(self) -> Values:
        return next(iter(deque(self.values(), 1)), {})

    def _samples(self) -> Iterator[Sample]:
        return map(msgspec.json.Decoder(Sample).decode, self._lines)
