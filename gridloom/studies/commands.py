"""The commands that make studies and reports. Each imports what it needs, so that `--help` answers at once."""

import json
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer

from gridloom.arguments import FAILED, INTERRUPTED, AsJson, Changes, Scenario

Seeds = Annotated[int, typer.Option(metavar="N", help="Run each point with so many seeds, from the scenario's own on.")]
StudyFolder = Annotated[Path | None, typer.Option(metavar="DIR", help="Where to keep it, and to resume it from.")]
Jobs = Annotated[int | None, typer.Option(metavar="N", help="Runs at a time; by default one a core.")]
Dask = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on the Dask cluster of this scheduler.")]


def sweep(
    scenario: Scenario,
    vary: Annotated[list[str] | None, typer.Option(metavar="KEY=A,B,C", help="Try these values. Repeatable.")] = None,
    seeds: Seeds = 5,
    changes: Changes = None,
    out: StudyFolder = None,
    jobs: Jobs = None,
    dask: Dask = None,
    only: Annotated[list[str] | None, typer.Option(metavar="GLOB", help="Print these figures. Repeatable.")] = None,
    as_json: AsJson = False,
) -> None:
    """Run a scenario at every combination of some values, and give means with their intervals."""
    from gridloom.studies.display import print_sweep
    from gridloom.studies.sweep import sweep

    options: dict[str, Any] = {"seeds": seeds, "set": changes or (), "out": out, "jobs": jobs, "dask": dask}
    _study(lambda: sweep(scenario, vary or (), **options), lambda result: print_sweep(result, only or ()), as_json)


def game(
    scenario: Scenario,
    players: Annotated[str | None, typer.Option(metavar="NAME", help="The project whose copies play.")] = None,
    key: Annotated[str, typer.Option(help="The setting that each of them chooses.")] = "slack",
    grid: Annotated[str | None, typer.Option(metavar="A,B,C", help="The values to choose from.")] = None,
    start: Annotated[str | None, typer.Option(metavar="A", help="Follow best responses from this value.")] = None,
    epsilon: Annotated[str, typer.Option(metavar="PART", help="The gain for which nobody deviates.")] = "2%",
    seeds: Seeds = 1,
    changes: Changes = None,
    out: StudyFolder = None,
    jobs: Jobs = None,
    dask: Dask = None,
    as_json: AsJson = False,
) -> None:
    """Find the best responses and equilibria of BOINC projects that share volunteers."""
    from gridloom.studies.display import print_game
    from gridloom.studies.game import game

    rules: dict[str, Any] = {"players": players, "key": key, "grid": grid, "start": start, "epsilon": epsilon}
    options: dict[str, Any] = {"seeds": seeds, "set": changes or (), "out": out, "jobs": jobs, "dask": dask}
    _study(lambda: game(scenario, **rules, **options), print_game, as_json)


def reproduce(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NAME]...", help="A system such as raap, a claim such as raap-R6, or a glob."),
    ] = None,
    quick: Annotated[
        bool, typer.Option("--quick", help="Only some claims of each system, in a minute or two.")
    ] = False,
    show: Annotated[bool, typer.Option("--list", help="List the claims, and run nothing.")] = False,
    out: StudyFolder = None,
    jobs: Jobs = None,
    dask: Dask = None,
    as_json: AsJson = False,
) -> None:
    """Measure the published claims, and give each its verdict. All of them take over an hour of CPU."""
    from gridloom.published.display import print_claims
    from gridloom.published.reproduce import list_claims, reproduce

    if show:
        listed = list_claims(names or (), quick)
        print(json.dumps(listed, indent=2) if as_json else "\n".join(f"{k:<17}{text}" for k, text in listed.items()))
        return
    result = _study(lambda: reproduce(names or (), quick=quick, out=out, jobs=jobs, dask=dask), print_claims, as_json)
    if missed := result.summary["missed"]:
        print(f"error: a figure is outside its band in {', '.join(missed)}.", file=sys.stderr)
        raise typer.Exit(FAILED)


def report(
    folder: Annotated[Path, typer.Argument(help="The folder of a run or of a study.")],
    other: Annotated[Path | None, typer.Argument(help="A second run, to set beside the first.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="The page; by default one in the folder.")] = None,
    host: Annotated[str | None, typer.Option(metavar="NAME", help="The BOINC host whose tasks are drawn.")] = None,
    only: Annotated[list[str] | None, typer.Option(metavar="GLOB", help="Show these figures. Repeatable.")] = None,
) -> None:
    """Write one HTML file with the figures and their plots."""
    from gridloom.reports.report import report

    print(f"The report is {report(folder, other, out=out, host=host, only=only or ())}")


def _study(make: Callable[[], Any], show: Callable[[Any], None], as_json: bool) -> Any:
    from gridloom.studies.display import print_failures

    try:
        with redirect_stdout(sys.stderr):  # Users' files may print as they are imported.
            result = make()
    except KeyboardInterrupt:
        print("interrupted: the same command goes on from here.", file=sys.stderr)
        raise typer.Exit(INTERRUPTED) from None
    if as_json:
        print(json.dumps(result.summary, indent=2))
    elif result.tables:
        show(result)
    if result.summary["failures"]:
        print_failures(result.summary["failures"])
        raise typer.Exit(FAILED)
    return result
