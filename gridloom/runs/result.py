"""What a run returns, and what it raises. All of it can be pickled, for users who run in several processes."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gridloom.model.errors import InputError
from gridloom.runs.tables import UNWRITTEN, Tables

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True)
class Result:
    summary: dict[str, Any]
    """What `summary.json` holds."""
    tables: Tables
    folder: Path

    def plot(self, name: str | None = None, *, out: str | os.PathLike[str] | None = None, **options: Any) -> Figure:
        """A plot of its report as a matplotlib figure, by default the first. The options are `gridloom.plot`'s."""
        from gridloom.reports.report import plot

        return plot(self, name=name, out=out, **options)

    def to_latex(self, name: str | None = None, *, only: str | Sequence[str] = ()) -> str:
        """A table of its report as a LaTeX `tabular`, by default the first."""
        from gridloom.reports.report import table_text

        return table_text(self, name, only, "tex")

    def to_markdown(self, name: str | None = None, *, only: str | Sequence[str] = ()) -> str:
        """A table of its report as Markdown, by default the first."""
        from gridloom.reports.report import table_text

        return table_text(self, name, only, "md")

    def contents(self, *, only: str | Sequence[str] = ()) -> dict[str, list[str]]:
        """The names of its report's `plots` and `tables`."""
        from gridloom.reports.contents import read_report

        report = read_report(self, only=only)
        return {"plots": list(report.plots()), "tables": list(report.tables())}

    def __repr__(self) -> str:
        kind = f"{'' if self.summary['complete'] else 'incomplete '}{self.summary.get('study', 'run')}"
        return f"<Result: {kind} of {self.summary['scenario']}, in {self.folder}>"

    def _repr_html_(self) -> str | None:
        """With None a notebook shows the `repr`, as it must if the folder is gone."""
        from gridloom.reports.export.notebook import tables_as_html

        try:
            return tables_as_html(self.folder)
        except InputError:
            return None


def result_of(folder: Path, summary: dict[str, Any]) -> Result:
    tables = Tables(folder.absolute(), summary["tables"], summary.get(UNWRITTEN, ()))
    return Result(summary=summary, tables=tables, folder=folder.absolute())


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
