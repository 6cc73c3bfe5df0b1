"""Errors and warnings that name a line of an input file."""

from __future__ import annotations

from pathlib import Path

from gridloom.model.errors import InputError


def error_at(file: Path, line: int, problem: str, remedy: str) -> InputError:
    """Line 0 stands for the whole file."""
    return InputError(problem, remedy, file, f"line {line}" if line else "")


def warning_at(file: Path, line: int, problem: str, remedy: str) -> str:
    return str(error_at(file, line, problem, remedy))


def list_cases(cases: list[tuple[int, str]]) -> str:
    """Names the first five of some (line, subject) pairs. The first has no line, as the warning begins with it."""
    named = [cases[0][1], *(f"{subject} on line {line}" if line else subject for line, subject in cases[1:5])]
    return ", ".join(named) + (f" and {len(cases) - 5:,} more" if len(cases) > 5 else "")


class GroupedWarnings:
    """Collects warnings, and gives one for each problem however often it occurs."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._cases: dict[tuple[str, str], list[tuple[int, str]]] = {}

    def add(self, line: int, subject: str, problem: str, remedy: str) -> None:
        self._cases.setdefault((problem, remedy), []).append((line, subject))

    def messages(self) -> list[str]:
        return [
            warning_at(self._file, cases[0][0], f"{problem}: {list_cases(cases)}", remedy)
            for (problem, remedy), cases in self._cases.items()
        ]
