"""What the report of a folder holds, and the names by which its plots and tables are picked."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from gridloom.hunting.display import tried_in_words
from gridloom.model.errors import InputError, suggest
from gridloom.model.units import counted, format_time
from gridloom.protocol.figures.plots import Plot, Section, TextTable, sentence_table
from gridloom.reports.comparison import comparison_sections
from gridloom.reports.game import game_sections
from gridloom.reports.hunt_sections import hunt_sections
from gridloom.reports.published import claim_sections
from gridloom.reports.sequence import SequenceDiagram
from gridloom.reports.studies import sweep_sections
from gridloom.runs.display import system_tables
from gridloom.runs.figures import first_few, reasons_in_words
from gridloom.runs.result import Result
from gridloom.runs.stored import StoredFolder

MAX_FAILURES = 10
ALL = "all"
_MAX_NAME = 100

Folder = str | os.PathLike[str] | Result
Part = TypeVar("Part")


@dataclass(frozen=True)
class CaptionedTable:
    """A table with the words that it needs outside its page."""

    title: str
    heads: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str]
    section: Section


@dataclass(frozen=True)
class Report:
    folder: Path
    title: str
    about: str
    warnings: Sequence[str]
    sections: Sequence[Section]
    undrawn: Mapping[str, InputError] = field(default_factory=dict)
    """By title, the plots whose tables were not written. The warnings tell of them too."""

    def plot(self, name: str | None) -> Plot | SequenceDiagram:
        """As `pick` finds it. The name of a plot that is left out picks no other."""
        plots, undrawn = self.plots(), {_slug(title): error for title, error in self.undrawn.items()}
        known: dict[str, Plot | SequenceDiagram | InputError] = {**undrawn, **plots}
        found = pick(plots if plots and name is None else known, name, "plot")
        if isinstance(found, InputError):
            raise found
        return found

    def plots(self) -> dict[str, Plot | SequenceDiagram]:
        plots = [(own, part) for own in self.sections for part in own.parts if not isinstance(part, TextTable)]
        return _named([(part.name or part.title, part.subtitle or own.title, part) for own, part in plots])

    def tables(self) -> dict[str, CaptionedTable]:
        """A table's notes are the sentences of its section, and of a last section that holds nothing else."""
        worded = [own for own in self.sections[-1:] if all(map(_is_sentences, own.parts))]
        found = []
        for section in self.sections:
            parts = [part for own in (section, *worded) for part in own.parts]
            notes = [
                row[0] for part in parts if isinstance(part, TextTable) and _is_sentences(part) for row in part.rows
            ]
            for part in section.parts:
                if isinstance(part, TextTable) and not _is_sentences(part):
                    table = CaptionedTable(section.title, part.heads, part.rows, notes, section)
                    found.append((part.name or section.title, section.title, table))
        return _named(found)


def read_report(
    folder: Folder,
    other: Folder | None = None,
    host: str | None = None,
    only: str | Sequence[str] = (),
    with_plots: bool = True,
) -> Report:
    """A run's plots take a pass over all its tables, which a caller who wants none of them can save."""
    stored = _stored(folder, host)
    kind = "comparison" if other is not None else stored.summary.get("study", "run")
    globs = [only] if isinstance(only, str) else only
    if globs and kind not in ("sweep", "comparison"):
        raise InputError("it picks the figures of a sweep or a comparison", "Leave it out.", place="--only")
    if other is None:
        report = _single(stored, kind, globs, with_plots)
    else:
        report = _comparison(stored, _stored(other, host), globs)
    if host is not None and not stored.host_was_read:
        raise InputError(
            "it picks the host for a plot such as BOINC's timeline, and there is none", "Leave it out.", place="--host"
        )
    return report


def pick(parts: Mapping[str, Part], name: str | None, kind: str) -> Part:
    """The first, or the one of this name, or the one whose name has all its words. `kind` is plot or table."""
    if not parts:
        raise InputError(f"this report has no {kind}", "--list shows what it has.")
    if name is None:
        return next(iter(parts.values()))
    wanted = _slug(name)
    found = [wanted] if wanted in parts else [own for own in parts if set(wanted.split("-")) <= set(own.split("-"))]
    if found and all(own.startswith(f"{found[0]}-") for own in found[1:]):  # Such as a mean, and its difference.
        return parts[found[0]]
    if found:
        raise InputError(f"'{name}' fits several {kind}s", f"Choose from {first_few(found)}.", place=f"--{kind}")
    raise InputError(f"there is no {kind} '{name}'", f"{suggest(wanted, parts)} --list shows all.", place=f"--{kind}")


def _is_sentences(part: object) -> bool:
    return isinstance(part, TextTable) and not any(part.heads)


def _named(parts: Sequence[tuple[str, str, Part]]) -> dict[str, Part]:
    """Each comes with its name and its context. A name that several share gets that context, and else a number."""
    counts = Counter(_slug(words) for words, _, _ in parts)
    named: dict[str, Part] = {}
    for words, context, part in parts:
        apart = counts[_slug(words)] == 1 or words == context
        stem = name = _slug(words if apart else f"{words} {context}") or "untitled"
        number = 1
        while name in named or name == ALL:
            number += 1
            name = f"{stem}-{number}"
        named[name] = part
    return named


def _slug(words: str) -> str:
    """It is safe in a shell and in a file's name."""
    return "-".join(re.findall(r"[^\W_]+", words.lower().replace("'", "")))[:_MAX_NAME]


def _stored(given: Folder, host: str | None) -> StoredFolder:
    return StoredFolder(given.folder if isinstance(given, Result) else Path(given), host)


def _single(stored: StoredFolder, kind: str, only: Sequence[str], with_plots: bool) -> Report:
    summary = stored.summary
    title = f"{summary['scenario']}: {kind}"
    if kind == "run":
        tables = [TextTable(heads, rows, name=heads[0]) for heads, rows in system_tables(summary, stored.folder)]
        reasons = sentence_table(reasons_in_words(summary.get("null_reasons", {})))
        sections = [Section("Figures", [*tables, *reasons]), *(stored.plot_sections() if with_plots else ())]
    elif kind == "hunt":
        sections = list(hunt_sections(stored))
    elif kind == "reproduction":
        title, sections = "The published claims", list(claim_sections(stored))
    else:
        sections = list(sweep_sections(stored, only) if kind == "sweep" else game_sections(stored))
    undrawn = stored.undrawn_plots()
    warnings = [*_warnings(summary), *map(str, undrawn.values())]
    return Report(stored.folder, title, _about(summary), warnings, sections, undrawn)


def _comparison(a: StoredFolder, b: StoredFolder, only: Sequence[str]) -> Report:
    sections, warnings = comparison_sections(a, b, only)
    title = f"{a.folder.name} against {b.folder.name}"
    about = f"{_about(a.summary)} Against: {_about(b.summary)}"
    warnings = [*warnings, *(str(error) for run in (a, b) for error in run.undrawn_plots().values())]
    return Report(a.folder, title, about, warnings, sections, a.undrawn_plots() | b.undrawn_plots())


def _about(summary: Mapping[str, Any]) -> str:
    if "claims" in summary:
        claims, runs = counted(len(summary["claims"]), "claim"), counted(summary["runs"], "run")
        return f"{claims} and {runs}, by gridloom {summary['version']}."
    if summary.get("study") == "hunt":
        found = "" if summary["failures"] else "No failure in "
        return f"{found}{tried_in_words(summary)}, by gridloom {summary['version']}."
    if "study" in summary:
        seeds = summary["seeds"]
        in_a_row = len(seeds) > 2 and seeds == list(range(seeds[0], seeds[0] + len(seeds)))
        which = f"{seeds[0]} to {seeds[-1]}" if in_a_row else first_few(list(map(str, seeds)))
        return f"{counted(len(seeds), 'seed')} ({which}), by gridloom {summary['version']}."
    ran = f"{format_time(summary['end_s'])} on {counted(summary['hosts'], 'host')}"
    return f"{summary['scenario']}, {summary['mode']}, seed {summary['seed']}: {ran}, by gridloom {summary['version']}."


def _warnings(summary: Mapping[str, Any]) -> list[str]:
    failures = summary.get("failures", [])
    errors = [f"Seed {failure['seed']} failed: {failure['error']}" for failure in failures[:MAX_FAILURES]]
    errors += [f"It failed: {summary['error']['text']}"] if "error" in summary else []
    heading = f"{len(failures):,} of its runs failed." if failures else "It is incomplete."
    return [*([] if summary["complete"] else [heading]), *errors, *summary["warnings"]]
