"""`gridloom.report` and `gridloom.plot`: a page, a plot or a table, in the format that a file's suffix names."""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gridloom.model.errors import InputError
from gridloom.reports.contents import ALL, CaptionedTable, Folder, Report, pick, read_report
from gridloom.reports.export import files, tables
from gridloom.reports.export.lengths import COLUMN, points
from gridloom.reports.page import render

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_KINDS = {"html": "page", "htm": "page", "pdf": "plot", "svg": "plot", "png": "plot", "tex": "table", "md": "table"}
_SUFFIXES = {"page": ".html", "plot": ".pdf, .svg or .png", "table": ".tex or .md"}
_TABLE_FORMS = {"tex": (tables.latex, "% {}\n"), "md": (tables.markdown, "<!-- {} -->\n\n")}
"""How each writes a table, and a comment."""


def report(
    folder: Folder,
    other: Folder | None = None,
    *,
    out: str | os.PathLike[str] | None = None,
    host: str | None = None,
    only: str | Sequence[str] = (),
    plot: str | None = None,
    table: str | None = None,
    width: str | None = None,
    height: str | None = None,
    bare: bool = False,
) -> Path:
    """Writes the report of a run or a study, or of two runs, with the options of `gridloom report`. Returns where.

    The suffix of `out` says what to write: the whole page, a plot or a table. With "all" for `plot` or `table`, each
    gets a file whose name is that of `out` and its own, and their folder is returned.
    """
    paths = write_report(folder, other, out, host, only, plot, table, width, height, bare)
    return paths[0].parent if _is_all(plot or table) else paths[0]


def plot(
    folder: Folder,
    other: Folder | None = None,
    *,
    name: str | None = None,
    out: str | os.PathLike[str] | None = None,
    host: str | None = None,
    only: str | Sequence[str] = (),
    width: str | None = None,
    height: str | None = None,
    bare: bool = False,
) -> Figure:
    """A plot of a report as a matplotlib figure, by default the first. With `out` it is also written there."""
    from gridloom.reports.drawing.draw import draw

    if out is not None and _KINDS[_form(Path(out))] != "plot":
        raise InputError("a plot cannot be written in this format", f"End it in {_SUFFIXES['plot']}.", Path(out))
    size, found = _size(width, height), read_report(folder, other, host, only)
    _repeat_warnings(found)
    figure = draw(found.plot(name), *size, bare)
    if out is not None:
        files.write(Path(out), figure.to_bytes(_form(Path(out)), files.MARK))
    return figure


def table_text(folder: Folder, name: str | None, only: str | Sequence[str], form: str) -> str:
    found = read_report(folder, only=only, with_plots=False)
    _repeat_warnings(found)
    return _TABLE_FORMS[form][0](pick(found.tables(), name, "table"))


def write_report(
    folder: Folder,
    other: Folder | None,
    out: str | os.PathLike[str] | None,
    host: str | None,
    only: str | Sequence[str],
    plot: str | None,
    table: str | None,
    width: str | None,
    height: str | None,
    bare: bool,
) -> list[Path]:
    """Returns the files that it wrote."""
    form = "html" if out is None else _form(Path(out))
    kind = _KINDS[form]
    options: dict[str, dict[str, Any]] = {
        "plot": {"plot": plot, "width": width, "height": height, "bare": bare or None},
        "table": {"table": table},
    }
    for own, given in options.items():
        for option in (option for option, value in given.items() if value is not None and own != kind):
            raise InputError(f"it is for a {own}", f"Give an --out that ends in {_SUFFIXES[own]}.", place=f"--{option}")
    size, found = _size(width, height), read_report(folder, other, host, only, with_plots=kind != "table")
    path = found.folder / ("report.html" if other is None else "comparison.html") if out is None else Path(out)
    if kind == "page":
        files.write(path, render(found).encode(errors="replace"))
        return [path]
    _repeat_warnings(found)
    parts: Mapping[str, Any] = found.plots() if kind == "plot" else found.tables()
    name = plot if kind == "plot" else table
    if _is_all(name) and parts:
        wanted = {path.with_stem(f"{path.stem}-{own}"): part for own, part in parts.items()}
    else:
        wanted = {path: found.plot(name) if kind == "plot" else pick(parts, name, kind)}
    problems = []
    for target, part in wanted.items():
        try:
            files.write(target, _plot_bytes(part, form, size, bare) if kind == "plot" else _table_bytes(part, form))
        except InputError as error:
            problems.append(error)
    if problems and len(wanted) == 1:
        raise problems[0]
    if problems:
        written = f"{len(wanted) - len(problems):,} of the {len(wanted):,} files were written."
        raise InputError("\n".join(map(str, problems)).removesuffix("."), written)
    return list(wanted)


def _is_all(name: str | None) -> bool:
    return name is not None and name.strip().lower() == ALL


def _form(path: Path) -> str:
    form = path.suffix.lower().removeprefix(".")
    if form not in _KINDS:
        remedy = "; ".join(f"{suffixes} for a {kind}" for kind, suffixes in _SUFFIXES.items())
        raise InputError("its suffix names no format that a report has", f"End it in {remedy}.", path)
    return form


def _size(width: str | None, height: str | None) -> tuple[float, float | None]:
    return points(COLUMN if width is None else width, "--width"), None if height is None else points(height, "--height")


def _plot_bytes(part: Any, form: str, size: tuple[float, float | None], bare: bool) -> bytes:
    from gridloom.reports.drawing.draw import draw

    return draw(part, *size, bare).to_bytes(form, files.MARK)


def _table_bytes(table: CaptionedTable, form: str) -> bytes:
    text, comment = _TABLE_FORMS[form]
    return (comment.format(files.MARK) + text(table)).encode(errors="replace")


def _repeat_warnings(found: Report) -> None:
    """The page has them at its top, and a plot or a table has no place for them."""
    for text in found.warnings:
        warnings.warn(text, stacklevel=1)
