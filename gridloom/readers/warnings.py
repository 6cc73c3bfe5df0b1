"""Warnings about a file."""

from __future__ import annotations

from pathlib import Path

from gridloom.model.errors import InputError


def remark(file: Path, line: int, problem: str, remedy: str = "") -> str:
    """A warning, worded like an error. Line 0 stands for the whole file."""
    return str(InputError(problem, remedy, file, f"line {line}" if line else ""))


class Notes:
    """Warnings, one for each kind of thing however often it occurs."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._cases: dict[tuple[str, str], list[tuple[int, str]]] = {}

    def add(self, line: int, subject: str, problem: str, remedy: str) -> None:
        self._cases.setdefault((problem, remedy), []).append((line, subject))

    def warnings(self) -> list[str]:
        warnings = []
        for (problem, remedy), cases in self._cases.items():
            named = [cases[0][1], *(f"{subject} on line {line}" for line, subject in cases[1:5])]
            more = f" and {len(cases) - 5:,} more" if len(cases) > 5 else ""
            warnings.append(remark(self._file, cases[0][0], f"{problem}: {', '.join(named)}{more}", remedy))
        return warnings
