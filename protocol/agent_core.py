"""The calls that agents make most often. They are part of `Agent`, and stand apart so that they can be compiled."""

from __future__ import annotations

from collections.abc import Coroutine
from typing import TYPE_CHECKING, Any

from mypy_extensions import mypyc_attr

if TYPE_CHECKING:
    from gridloom.kernel.context import Port


@mypyc_attr(allow_interpreted_subclasses=True)
class AgentCore:
    _gridloom_port: Port

    @property
    def now(self) -> float:
        """The model time, as this host's clock shows it."""
        return self._gridloom_port.now()

    def compute(self, flop: float) -> Coroutine[Any, Any, None]:
        """Await this to compute on one core: the short form of `await self.start(flop)`."""
        job: Any = self._gridloom_port.job(float(flop), 1.0, 1.0)
        return job  # type: ignore[no-any-return]

    # Compiled, a label would clash with a parameter of its name in spite of the slash; hence the underscores.
    def record(self, _name: object, _value: float, /, **labels: object) -> None:
        """Adds a figure to the count, sum, mean, minimum and maximum kept under its name and labels."""
        self._gridloom_port.record(_name, float(_value), labels)

    def row(self, _table: object, /, **columns: object) -> None:
        """Appends a row of numbers, strings, booleans or None to `<table>.csv`, after `time_s` and `agent`."""
        self._gridloom_port.row(str(_table), tuple(columns), list(columns.values()))
