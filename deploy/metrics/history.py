"""`prometheus.jsonl` in a run folder: a header line, then a line for each sample with the series that changed."""

from __future__ import annotations

import re
import time
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

import msgspec

from gridloom.deploy.metrics.registry import Labels, Values
from gridloom.model.errors import InputError

FILE = "prometheus.jsonl"

Changes = list[tuple[str, Labels, float | None]]
"""None stands for a series that has no value."""


class RunHeader(msgspec.Struct):
    run: str
    """The value of the label `run`."""
    mode: str
    systems: list[str]
    address: str | None
    """Where `/metrics` is served while the run lasts."""


class Mark(msgspec.Struct, frozen=True):
    """A span or an instant of model time that the charts show. It is saved when it begins, and again when it ends."""

    kind: Literal["warm-up", "fault", "ctl"]
    what: str
    """The section of a warm-up, the verb of a fault, or the action."""
    text: str
    start_s: float
    end_s: float | None = None


class Means(msgspec.Struct):
    """The means of some gauges over a span of model time, where their values in the samples would not tell them."""

    start_s: float
    end_s: float
    values: Changes


class Sample(msgspec.Struct, omit_defaults=True):
    unix_s: float
    changed: Changes
    means: list[Means] = []
    marks: list[Mark] = []

    def apply_to(self, values: Values) -> None:
        for name, labels, value in self.changed:
            if value is None:
                values.pop((name, labels), None)
            else:
                values[name, labels] = value


def run_label(folder: Path) -> str:
    return re.sub(r"[^\w.-]", "_", folder.resolve().name)[:100]


class HistoryWriter:
    def __init__(self, folder: Path, header: RunHeader) -> None:
        self._file = (folder / FILE).open("xb", buffering=1 << 18)
        self._last: Values = {}
        self._write(header)
        self.flush()

    def add(self, values: Values, means: Sequence[Means], marks: Sequence[Mark]) -> None:
        last = self._last
        changed: Changes = [(*key, value) for key, value in values.items() if last.get(key) != value]
        changed += [(*key, None) for key in last.keys() - values.keys()]
        self._last = values
        self._write(Sample(round(time.time(), 3), changed, list(means), list(marks)))

    def flush(self) -> None:
        self._file.flush()

    def close(self) -> None:
        self._file.close()

    def _write(self, record: RunHeader | Sample) -> None:
        self._file.write(msgspec.json.encode(record) + b"\n")


class History:
    """Reads the file, even while it is being written."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / FILE
        try:
            with self._path.open("rb") as file:
                first = file.readline()
            self.header = msgspec.json.decode(first, type=RunHeader)
        except (FileNotFoundError, NotADirectoryError):
            remedy = "Name the folder that `gridloom run` printed, such as runs/NAME."
            raise InputError(f"this is not a run folder: it has no {FILE}", remedy, folder) from None
        except ValueError as error:
            raise self._damaged(error) from None
        self._start = self._offset = len(first)

    def new_samples(self) -> Iterator[Sample]:
        """Those that no earlier call has given."""
        for offset, sample in self._samples_from(self._offset):
            self._offset = offset
            yield sample

    def samples(self) -> Iterator[Sample]:
        return (sample for _, sample in self._samples_from(self._start))

    def values(self) -> Iterator[Values]:
        """Yields the values of all series at each sample."""
        values: Values = {}
        for sample in self.samples():
            sample.apply_to(values)
            yield values

    def latest(self) -> Values:
        return next(iter(deque(self.values(), 1)), {})

    def _samples_from(self, offset: int) -> Iterator[tuple[int, Sample]]:
        decode = msgspec.json.Decoder(Sample).decode
        with self._path.open("rb") as file:
            file.seek(offset)
            for line in file:
                if not line.endswith(b"\n"):  # It is still being written.
                    return
                offset += len(line)
                try:
                    yield offset, decode(line)
                except ValueError as error:
                    raise self._damaged(error) from None

    def _damaged(self, error: ValueError) -> InputError:
        return InputError(f"the file is damaged ({error})", "Run the folder again.", self._path)
