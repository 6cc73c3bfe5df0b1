# Compiled with mypyc.
"""The methods of `Agent` that are called most often. They are in a base class of their own so that they compile."""

from __future__ import annotations

from collections.abc import Coroutine
from typing import Any

from mypy_extensions import mypyc_attr

from gridloom.protocol.context import AgentContext


@mypyc_attr(allow_interpreted_subclasses=True)
class AgentCore:
    _gridloom_context: AgentContext

    @property
    def now(self) -> float:
        """The model time, as this host's clock shows it."""
        return self._gridloom_context.now

    def compute(self, flop: float) -> Coroutine[Any, Any, None]:
        """Await this to compute on one core: the short form of `await self.start(flop)`."""
        job: Any = self._gridloom_context.compute(float(flop))
        return job  # type: ignore[no-any-return]

    # Compiled, a label would clash with a parameter of its name in spite of the slash; hence the underscores.
    def record(self, _name: object, _value: float, /, **labels: object) -> None:
        """Adds a figure to the count, sum, mean, minimum and maximum kept under its name and labels."""
        self._gridloom_context.record(_name if type(_name) is str else str(_name), float(_value), labels)

    def row(self, _table: object, /, **columns: object) -> None:
        """Appends a row of numbers, strings, booleans or None to `<table>.csv`, after `time_s` and `agent`."""
        self._gridloom_context.row(str(_table), tuple(columns), list(columns.values()))
