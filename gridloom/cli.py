"""The command line. Each command imports what it needs, so that `--help` answers at once."""

import atexit
import gc
import json
import sys
from collections.abc import Sequence
from contextlib import nullcontext, redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from gridloom import __version__
from gridloom.arguments import BAD_INPUT, FAILED, INTERRUPTED, AsJson, Changes, Scenario
from gridloom.model.errors import InputError
from gridloom.serve.commands import serve, volunteer
from gridloom.studies import commands as studies

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"gridloom {__version__}")
        raise typer.Exit


@app.callback()
def gridloom(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Emulates volunteer and desktop grids, on a virtual clock or live.

    Exit status: 0 done, 1 the run or a check failed, 2 bad input, 130 interrupted.
    """


@app.command()
def run(
    scenario: Scenario,
    live: Annotated[bool, typer.Option("--live", help="Run as real processes on the wall clock.")] = False,
    nodes: Annotated[int | None, typer.Option(metavar="N", help="Live processes; by default one a core.")] = None,
    fleet: Annotated[Path | None, typer.Option(metavar="FILE", help="Run live on the machines of this file.")] = None,
    check: Annotated[bool, typer.Option("--check", help="Check the fleet's machines, and start nothing.")] = False,
    speedup: Annotated[float | None, typer.Option(metavar="K", help="Live model seconds in a wall second.")] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="Use this seed, not the scenario's.")] = None,
    changes: Changes = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The run folder; by default a new one in runs/.")
    ] = None,
    as_json: AsJson = False,
    trace: Annotated[list[str] | None, typer.Option(metavar="GLOB", help="Trace these hosts to trace.jsonl.")] = None,
    start: Annotated[str | None, typer.Option("--from", metavar="TIME", help="Trace from this model time.")] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Trace until this model time.")] = None,
    encode: Annotated[bool, typer.Option("--encode", help="Encode and decode every message, as a wire would.")] = False,
    metrics: Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Serve /metrics for Prometheus.")] = None,
) -> None:
    """Run a scenario, and print its summary."""
    from gridloom.runs import runner
    from gridloom.runs.options import FleetUnfit

    status, last_word = 0, ""
    try:
        if check:
            return _check(scenario, fleet, changes or (), as_json)
        with redirect_stdout(sys.stderr) if as_json else nullcontext():  # Agents may print.
            result = runner.run(
                scenario,
                live=live,
                nodes=nodes,
                fleet=fleet,
                speedup=speedup,
                seed=seed,
                set=changes or (),
                out=out,
                trace=trace or (),
                trace_from=start,
                trace_until=until,
                encode=encode,
                metrics=metrics,
            )
    except FleetUnfit as unfit:
        from gridloom.display import print_machines

        if unfit.machines:
            print(json.dumps(unfit.machines, indent=2)) if check and as_json else print_machines(unfit.machines)
        print(f"error: {unfit}", file=sys.stderr)
        raise typer.Exit(FAILED) from None
    except runner.RunFailed as failure:
        result, status = failure.result, FAILED
        last_word = f"error: {failure}\nThe incomplete run is in {result.folder}"
    except runner.RunInterrupted as interruption:
        result, status, last_word = interruption.result, INTERRUPTED, f"interrupted: {interruption}"
    if as_json:
        print(json.dumps(result.summary, indent=2))
    elif status != FAILED:
        from gridloom.display import print_summary

        print_summary(result.summary, result.folder)
    if status:
        print(last_word, file=sys.stderr)
        raise typer.Exit(status)
    return None


def _check(scenario: str, fleet: Path | None, changes: Sequence[str], as_json: bool) -> None:
    from gridloom.runs.runner import check_fleet

    if fleet is None:
        raise InputError("it checks the machines of a fleet", "Add --fleet FILE.", place="--check")
    with redirect_stdout(sys.stderr):
        machines = check_fleet(scenario, fleet, changes)
    print(json.dumps(machines, indent=2) if as_json else "Every machine is ready.")


for _command in (studies.sweep, studies.game, studies.reproduce, studies.report):
    app.command()(_command)


@app.command()
def node(
    join: Annotated[str, typer.Option(metavar="ADDRESS", help="The launcher, as HOST or HOST:PORT.")],
    secret_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Holds the secret; by default $GRIDLOOM_SECRET does.")
    ] = None,
    code: Annotated[Path | None, typer.Option(metavar="DIR", help="Holds copies of your Python files.")] = None,
    name: Annotated[str | None, typer.Option(help="What to call this machine; by default its host name.")] = None,
    folder: Annotated[Path, typer.Option(metavar="DIR", help="Where to keep stores.")] = Path("~/.cache/gridloom"),
    stay: Annotated[bool, typer.Option("--stay", help="After a run, wait for the next.")] = False,
) -> None:
    """Lend this machine to a fleet, without SSH."""
    from gridloom.runs.lending import lend

    if not lend(join, secret_file, code, name, folder, stay):
        raise typer.Exit(FAILED)


@app.command()
def dashboard(
    folder: Annotated[Path | None, typer.Argument(help="A run folder; by default the latest in runs/.")] = None,
    prometheus: Annotated[str | None, typer.Option(metavar="URL", help="Use this Prometheus, and start none.")] = None,
    listen: Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Serve the page here.")] = None,
    browser: Annotated[bool, typer.Option(help="Open the page in a browser.")] = True,
    export: Annotated[Path | None, typer.Option(metavar="FILE", help="Only write the run as OpenMetrics.")] = None,
    write: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Only write files for your own Prometheus and Grafana.")
    ] = None,
) -> None:
    """Show a run's charts, while it goes or afterwards."""
    from gridloom.runs import dashboard

    if write is not None:
        print("\n".join(map(str, dashboard.write_configs(write))))
    elif export is not None:
        dashboard.export(folder, export)
    else:
        dashboard.show(folder, prometheus, listen, browser)


@app.command()
def compare(
    a: Annotated[Path, typer.Argument(help="A run folder, or its summary.json.")],
    b: Annotated[Path, typer.Argument(help="Another.")],
    tolerance: Annotated[
        str | None, typer.Option(metavar="PART", help="Exit 1 if a figure differs by more, such as 5% or 0.05.")
    ] = None,
    margin: Annotated[
        str | None, typer.Option(metavar="X", help="Allow a figure to differ by this amount, in its own unit.")
    ] = None,
    only: Annotated[list[str] | None, typer.Option(metavar="GLOB", help="Compare these figures. Repeatable.")] = None,
    as_json: AsJson = False,
) -> None:
    """Set two runs side by side, figure by figure."""
    from gridloom.display import print_comparison
    from gridloom.runs.compare import compare

    comparison = compare(a, b, tolerance, margin, only or ())
    for text in comparison.warnings:
        print(f"warning: {text}", file=sys.stderr)
    if as_json:
        print(json.dumps(asdict(comparison), indent=2))
    else:
        print_comparison(comparison, (str(a), str(b)))
    if comparison.problems:
        print("\n".join(comparison.problems), file=sys.stderr)
        raise typer.Exit(FAILED)


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(help="Where to write the files.")] = Path(),
    example: Annotated[str, typer.Option(metavar="NAME", help="The example to start from.")] = "own-agents",
    show: Annotated[bool, typer.Option("--list", help="List the examples instead.")] = False,
) -> None:
    """Copy an example to edit, as scenario.toml and its Python files."""
    from gridloom.starter import copy_example, describe_examples

    if show:
        print("\n".join(f"{name:<16}{text}" for name, text in describe_examples().items()))
        return
    files = copy_example(example, folder)
    print(f"Wrote {', '.join(map(str, files))}. Run it with: gridloom run {files[0]}")


@app.command()
def inspect(
    file: Annotated[str, typer.Argument(help="A scenario, an example, a platform, a trace, speeds or a profile.")],
    route: Annotated[
        tuple[str, str] | None, typer.Option(metavar="FROM TO", help="Show the route between two hosts.")
    ] = None,
    size: Annotated[str, typer.Option(metavar="BYTES", help="Time a lone transfer of this size on the route.")] = "1MB",
    changes: Changes = None,
    as_json: AsJson = False,
) -> None:
    """Say what a scenario or an input file holds, without running it."""
    from gridloom.display import print_facts
    from gridloom.inspection import inspect_file

    with redirect_stdout(sys.stderr):  # Users' files may print as they are imported.
        facts, warnings = inspect_file(file, changes or (), route, size)
    for text in warnings:
        print(f"warning: {text}", file=sys.stderr)
    if as_json:
        print(json.dumps(facts | {"warnings": warnings}, indent=2))
    else:
        print_facts(facts)


app.command()(serve)
app.command()(volunteer)


def main() -> None:
    # Imports and scenarios make little garbage, and what is left at the end goes with the process.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    try:
        app()
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(BAD_INPUT)
    except OSError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(FAILED)
