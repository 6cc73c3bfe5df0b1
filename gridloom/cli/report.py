"""The command `report`."""

import sys
import warnings
from pathlib import Path
from typing import Any

import click

from gridloom.cli.options import PATH, only_option

_OUT = (
    "The file to write: a page (.html), a plot (.pdf, .svg, .png) or a table (.tex, .md). By default a page in FOLDER."
)


@click.command()
@click.argument("folder", type=PATH)
@click.argument("other", type=PATH, required=False)
@click.option("--out", metavar="FILE", type=PATH, help=_OUT)
@click.option("--list", "show", is_flag=True, help="Only list the names of the plots and tables.")
@click.option("--plot", metavar="NAME", help="Write this plot, not the first. With all, each gets a file.")
@click.option("--table", metavar="NAME", help="Write this table, not the first. With all, each gets a file.")
@click.option("--width", metavar="LENGTH", help="The plot's width, such as 17cm; by default a column's, 8.4cm.")
@click.option("--height", metavar="LENGTH", help="The plot's height; by default what its contents need.")
@click.option("--bare", is_flag=True, help="Leave out the plot's title and note, for a caption of your own.")
@click.option("--host", metavar="NAME", help="Plot the tasks of this BOINC host; by default a typical one.")
@only_option
def report(folder: Path, other: Path | None, show: bool, **options: Any) -> None:
    """Write an HTML report, or a plot or table for a paper.

    FOLDER is the folder of a run, sweep, hunt, game or reproduction. OTHER is a second run to compare with the first.
    """
    from gridloom.reports.report import write_report

    if show:
        return _list(folder, other, options)
    with warnings.catch_warnings():
        warnings.simplefilter("default", UserWarning)
        warnings.showwarning = lambda message, *_, **__: print(f"warning: {message}", file=sys.stderr)
        paths = write_report(folder, other, **options)
    for path in paths:
        print(f"The report is {path}" if path.suffix.lower().startswith(".htm") else f"Wrote {path}")
    return None


def _list(folder: Path, other: Path | None, options: dict[str, Any]) -> None:
    from gridloom.reports.contents import read_report
    from gridloom.runs.display import plain_console, text_table

    found = read_report(folder, other, options["host"], options["only"])
    for error in found.undrawn.values():
        print(f"warning: {error}", file=sys.stderr)
    plots = [(name, own.title) for name, own in found.plots().items()]
    tables = [(name, ", ".join(filter(None, own.heads))) for name, own in found.tables().items()]
    for heads, rows in ((("--plot", "title"), plots), (("--table", "columns"), tables)):
        if rows:
            plain_console().print(text_table(heads, rows, left=2))
