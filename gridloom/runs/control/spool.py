"""Keeps what a live run's systems have been given, so that those of a changed scenario can be given it too."""

from __future__ import annotations

import tempfile
import zlib
from collections.abc import Iterable
from pathlib import Path

import msgspec

from gridloom.deploy.frames import with_length
from gridloom.model.errors import writing
from gridloom.protocol.output import NodeDown, Observation, Output, Rows, RunListener
from gridloom.runs.collection.samples import SampleMerger
from gridloom.scenario.build import Scenario

_Kept = Rows | Observation | NodeDown
_BATCH_BYTES = 1 << 16


class Spool:
    """A `RunListener` that passes everything on. Its file has no name, so it goes however the process ends."""

    def __init__(self, listener: RunListener, folder: Path) -> None:
        self.stop = False
        """Set it to interrupt the run."""
        self._listener, self._folder = listener, folder
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self._batch: list[msgspec.Raw] = []
        self._batch_bytes = 0

    def take(self, output: Output) -> None:
        if isinstance(output, _Kept):
            self._batch.append(msgspec.Raw(msgspec.msgpack.encode(output)))
            self._batch_bytes += len(self._batch[-1])
            if self._batch_bytes > _BATCH_BYTES:
                self._write_batch()
        self._listener.take(output)

    def warn(self, warnings: Iterable[str]) -> None:
        self._listener.warn(warnings)

    def should_continue(self, now: float) -> bool:
        return self._listener.should_continue(now) and not self.stop

    def replay(self, scenario: Scenario, nodes: int) -> None:
        """Gives the scenario's systems and observers all rows and samples so far."""
        self._write_batch()
        self._file.seek(0)
        samples = SampleMerger(nodes)
        while size := int.from_bytes(self._file.read(4)):
            for output in msgspec.msgpack.decode(zlib.decompress(self._file.read(size)), type=list[_Kept]):
                if isinstance(output, Rows):
                    scenario.give_rows(output)
                else:
                    for parts in samples.completed_by(output):
                        scenario.plan.observers[parts[0].observer].combine([own.part for own in parts])

    def close(self) -> None:
        self._file.close()

    def _write_batch(self) -> None:
        with writing(self._folder):
            self._file.write(with_length(zlib.compress(msgspec.msgpack.encode(self._batch), 1)))
        self._batch, self._batch_bytes = [], 0
