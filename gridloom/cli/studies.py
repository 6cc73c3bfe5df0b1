"""The commands that make studies and reports. Each imports what it needs, so that `--help` answers at once."""

import json
import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import click

from gridloom.cli.options import FAILED, INTERRUPTED, PATH, changes_option, json_option, only_option

_SEEDS = "Run each point with so many seeds, from the scenario's own on."

_out = click.option("--out", metavar="DIR", type=PATH, help="Where to keep it, and to resume it from.")
_jobs = click.option("--jobs", metavar="N", type=int, help="Runs at a time; by default one a core.")
_dask = click.option("--dask", metavar="ADDRESS", help="Run on the Dask cluster of this scheduler.")


@click.command()
@click.argument("scenario")
@click.option("--vary", metavar="KEY=A,B,C", multiple=True, help="Try these values. Repeatable.")
@click.option("--seeds", metavar="N", default=5, help=_SEEDS)
@changes_option
@_out
@_jobs
@_dask
@only_option
@json_option
def sweep(scenario: str, changes: Sequence[str], only: Sequence[str], as_json: bool, **options: Any) -> None:
    """Run a scenario at every combination of some values.

    It gives means with their intervals. SCENARIO is a scenario file, a run folder or the name of an example.
    """
    from gridloom.studies.display import print_sweep
    from gridloom.studies.sweep import sweep

    _study(lambda: sweep(scenario, set=changes, **options), lambda result: print_sweep(result, only), as_json)


@click.command()
@click.argument("scenario")
@click.option("--players", metavar="NAME", help="The project whose copies play.")
@click.option("--key", metavar="KEY", default="slack", help="The setting that each of them chooses.")
@click.option("--grid", metavar="A,B,C", help="The values to choose from.")
@click.option("--start", metavar="A", help="Follow best responses from this value.")
@click.option("--epsilon", metavar="PART", default="2%", help="The gain for which nobody deviates.")
@click.option("--seeds", metavar="N", default=1, help=_SEEDS)
@changes_option
@_out
@_jobs
@_dask
@json_option
def game(scenario: str, changes: Sequence[str], as_json: bool, **options: Any) -> None:
    """Find the equilibria of BOINC projects that share volunteers.

    SCENARIO is a scenario file, a run folder or the name of an example.
    """
    from gridloom.studies.display import print_game
    from gridloom.studies.game import game

    _study(lambda: game(scenario, set=changes, **options), print_game, as_json)


@click.command()
@click.argument("names", metavar="[NAME]...", nargs=-1)
@click.option("--quick", is_flag=True, help="Only some claims of each system, in a minute or two.")
@click.option("--list", "show", is_flag=True, help="List the claims, and run nothing.")
@_out
@_jobs
@_dask
@json_option
def reproduce(names: Sequence[str], quick: bool, show: bool, as_json: bool, **options: Any) -> None:
    """Measure the published claims, and give each its verdict. All of them take over an hour of CPU.

    NAME is a system such as raap, a claim such as raap-R6, or a glob.
    """
    from gridloom.published.display import print_claims
    from gridloom.published.reproduce import list_claims, reproduce

    if show:
        listed = list_claims(names, quick)
        print(json.dumps(listed, indent=2) if as_json else "\n".join(f"{k:<17}{text}" for k, text in listed.items()))
        return
    result = _study(lambda: reproduce(names, quick=quick, **options), print_claims, as_json)
    problems = {"missed": "a figure is outside its band", "unmeasured": "a run cannot tell a figure"}
    errors = [f"error: {text} in {', '.join(own)}." for key, text in problems.items() if (own := result.summary[key])]
    if errors:
        print("\n".join(errors), file=sys.stderr)
        sys.exit(FAILED)


@click.command()
@click.argument("folder", type=PATH)
@click.argument("other", type=PATH, required=False)
@click.option("--out", metavar="FILE", type=PATH, help="The page; by default one in the folder.")
@click.option("--host", metavar="NAME", help="The BOINC host whose tasks are drawn.")
@only_option
def report(folder: Path, other: Path | None, **options: Any) -> None:
    """Write one HTML file with the figures and their plots.

    FOLDER is that of a run or of a study. OTHER is a second run, to set beside the first.
    """
    from gridloom.reports.report import report

    print(f"The report is {report(folder, other, **options)}")


def _study(make: Callable[[], Any], show: Callable[[Any], None], as_json: bool) -> Any:
    from gridloom.studies.display import print_failures

    try:
        with redirect_stdout(sys.stderr):  # Users' files may print as they are imported.
            result = make()
    except KeyboardInterrupt:
        print("interrupted: the same command goes on from here.", file=sys.stderr)
        sys.exit(INTERRUPTED)
    if as_json:
        print(json.dumps(result.summary, indent=2))
    elif result.tables:
        show(result)
    if result.summary["failures"]:
        print_failures(result.summary["failures"])
        sys.exit(FAILED)
    return result
