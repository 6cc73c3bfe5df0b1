"""Lowers a large virtual run's peak memory: the systems get its last rows only once the agents are gone."""

from __future__ import annotations

import marshal
from pathlib import Path
from typing import IO

from msgspec.structs import astuple

from gridloom.model.errors import writing
from gridloom.protocol.output import Rows
from gridloom.scenario.build import Scenario

MANY_HOSTS = 20_000


class LastRows:
    """At the end, agents write a row for each task that they hold. Those wait, in order, in a file with no name."""

    def __init__(self, scenario: Scenario, folder: Path, virtual: bool) -> None:
        self._scenario = scenario
        self._folder = folder
        self._file: IO[bytes] | None = None
        self._sizes: list[int] = []
        if virtual and len(scenario.plan.hosts) > MANY_HOSTS:
            import tempfile

            self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115

    def give_or_hold(self, rows: Rows) -> None:
        if self._file is not None and (self._sizes or rows.rows[-1][0] >= self._scenario.plan.horizon_s):
            with writing(self._folder):
                self._sizes.append(self._file.write(marshal.dumps(astuple(rows))))
        else:
            self._scenario.give_rows(rows)

    def give_held(self) -> None:
        if self._file is not None:
            with writing(self._folder):
                self._file.seek(0)
            for size in self._sizes:
                self._scenario.give_rows(Rows(*marshal.loads(self._file.read(size))))

    def close(self) -> None:
        if self._file is not None:
            self._file.close()
