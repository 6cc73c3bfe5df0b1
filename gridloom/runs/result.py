"""What a run returns, and what it raises. All of it can be pickled, for users who run in several processes."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gridloom.runs.tables import Tables


@dataclass(frozen=True, kw_only=True)
class Result:
    summary: dict[str, Any]
    """What `summary.json` holds."""
    tables: Tables
    folder: Path


def result_of(folder: Path, summary: dict[str, Any]) -> Result:
    return Result(summary=summary, tables=Tables(folder.absolute(), summary["tables"]), folder=folder.absolute())


class RunFailed(RuntimeError):
    """An agent or a system raised, a node died or an invariant broke. `result` is what the run had by then."""

    def __init__(self, text: str, result: Result) -> None:
        super().__init__(text)
        self.result = result

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.result)


class RunInterrupted(KeyboardInterrupt):
    """Ctrl-C stopped the run. `result` is what it had by then."""

    def __init__(self, result: Result) -> None:
        super().__init__(f"the incomplete run is in {result.folder}")
        self.result = result

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.result,)


class FleetUnfit(RuntimeError):
    """A machine failed the check, and nothing was started. `machines` has what was found on each."""

    def __init__(self, text: str, machines: dict[str, dict[str, Any]]) -> None:
        super().__init__(text)
        self.machines = machines

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.machines)
