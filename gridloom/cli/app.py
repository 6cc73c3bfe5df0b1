"""The entry point, and the commands `run`, `node`, `dashboard`, `compare`, `init` and `inspect`."""

import atexit
import gc
import io
import json
import sys
from collections.abc import Mapping, Sequence
from contextlib import nullcontext, redirect_stdout
from pathlib import Path
from typing import Any

import click

from gridloom.cli.options import BAD_INPUT, FAILED, INTERRUPTED, PATH, changes_option, json_option
from gridloom.model.errors import OUT_OF_MEMORY, InputError, describe_os_error, warn_of_unraisable, writing
from gridloom.version import __version__


class _Commands(click.Group):
    """The commands of other modules are added on demand, so that `run` starts without them."""

    def get_command(self, context: click.Context, name: str) -> click.Command | None:
        if name not in self.commands:
            self.all_commands()
        return super().get_command(context, name)

    def list_commands(self, context: click.Context) -> list[str]:
        return sorted(self.all_commands())

    def all_commands(self) -> Mapping[str, click.Command]:
        from gridloom.cli import calibrate, compare, ctl, detached, game, project, report, serve, studies

        for command in (
            *(detached.ps, detached.attach, ctl.ctl, calibrate.calibrate),
            *(compare.compare, studies.sweep, studies.hunt, game.game, studies.reproduce, report.report),
            *(serve.serve, project.project, serve.volunteer),
        ):
            self.add_command(command)
        return self.commands

    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except KeyboardInterrupt:  # click would exit with status 1, as for a failure.
            sys.exit(INTERRUPTED)


@click.group(cls=_Commands, context_settings={"show_default": True, "max_content_width": 120})
@click.version_option(__version__, message="gridloom %(version)s", help="Print the version.")
def app() -> None:
    """Emulate volunteer and desktop grids, on a virtual clock or live.

    To begin, try `gridloom run discovery`. `gridloom init --list` lists the other examples.

    Exit status: 0 done, 1 the run or a check failed, 2 bad input, 130 interrupted.
    """


@app.command()
@click.argument("scenario")
@click.option("--live", is_flag=True, help="Run as real processes on the wall clock, not on the virtual one.")
@click.option("--nodes", metavar="N", type=int, help="The number of processes for --live; by default one per core.")
@click.option("--fleet", metavar="FILE", type=PATH, help="Run live on the machines that this fleet file lists.")
@click.option("--check", is_flag=True, help="Only check that the machines of --fleet are ready.")
@click.option("--detach", is_flag=True, help="Return once the run has started, and leave it going without a terminal.")
@click.option("--speedup", metavar="K", type=float, help="In a live run, let up to K model seconds pass per second.")
@click.option("--seed", metavar="N", type=int, help="Use this seed, not the scenario's.")
@changes_option
@click.option("--out", metavar="DIR", type=PATH, help="The folder for the results; by default a new one in runs/.")
@json_option
@click.option("--trace", metavar="GLOB", multiple=True, help="Log matching hosts' events to trace.jsonl. Repeatable.")
@click.option("--from", "trace_from", metavar="TIME", help="Start the trace at this model time, such as 10min.")
@click.option("--until", "trace_until", metavar="TIME", help="End the trace at this model time.")
@click.option("--encode", is_flag=True, help="Serialise every message, to find fields of the wrong type.")
@click.option("--metrics", metavar="HOST:PORT", help="Serve /metrics for Prometheus at this address.")
def run(scenario: str, check: bool, detach: bool, changes: Sequence[str], as_json: bool, **options: Any) -> None:
    """Run a scenario, and print its summary.

    SCENARIO is a scenario file, a run folder or the name of an example.
    """
    gc.set_threshold(300_000)  # Collecting is wasted on imports and the plan, whose objects live for the whole run.
    from gridloom.deploy.streams import discarding_once_closed
    from gridloom.runs import runner
    from gridloom.runs.result import FleetUnfit, RunFailed, RunInterrupted

    gc.freeze()  # Not later: `find_bound_methods` must see what users' files import.
    if detach:
        from gridloom.cli.detached import continue_detached

        _refuse_with("--check", {"--detach": True if check else None})
        continue_detached(as_json)
    status, message = 0, ""
    try:
        if check:
            return _check_fleet(scenario, options["fleet"], changes, as_json)
        printing = redirect_stdout(sys.stderr) if as_json else nullcontext()  # Agents may print.
        with printing, writing(options["out"] or Path("runs")):
            result = runner.run(scenario, set=changes, **options)
    except FleetUnfit as unfit:
        from gridloom.runs.display import print_machines

        if unfit.machines:
            print(json.dumps(unfit.machines, indent=2)) if check and as_json else print_machines(unfit.machines)
        print(f"error: {unfit}", file=sys.stderr)
        sys.exit(FAILED)
    except RunFailed as failure:
        result, status = failure.result, FAILED
        message = f"error: {failure}\nThe incomplete run is in {result.folder}"
    except RunInterrupted as interruption:
        result, status, message = interruption.result, INTERRUPTED, f"interrupted: {interruption}"
    if detach:  # `attach` reads the summary and the error from the folder.
        sys.exit(status)
    with discarding_once_closed():
        if as_json:
            print(json.dumps(result.summary, indent=2), flush=True)
        elif status != FAILED:
            from gridloom.runs.display import print_summary

            print_summary(result.summary, result.folder)
        if status:
            print(message, file=sys.stderr)
            sys.exit(status)
    return None


def _check_fleet(scenario: str, fleet: Path | None, changes: Sequence[str], as_json: bool) -> None:
    from gridloom.runs.runner import check_fleet

    if fleet is None:
        raise InputError("it checks the machines of a fleet", "Add --fleet FILE.", place="--check")
    with redirect_stdout(sys.stderr):
        machines = check_fleet(scenario, fleet, changes)
    print(json.dumps(machines, indent=2) if as_json else "Every machine is ready.")


@app.command()
@click.option("--join", metavar="ADDRESS", required=True, help="Where `run --fleet` listens: HOST or HOST:PORT.")
@click.option("--secret-file", metavar="FILE", type=PATH, help="The fleet's secret; by default $GRIDLOOM_SECRET.")
@click.option("--code", metavar="DIR", type=PATH, help="A folder with copies of the scenario's Python files.")
@click.option("--name", metavar="NAME", help="This machine's name in the fleet; by default its host name.")
@click.option("--folder", metavar="DIR", type=PATH, default="~/.cache/gridloom", help="Where to keep working files.")
@click.option("--stay", is_flag=True, help="After a run, wait for the next one instead of exiting.")
@click.option("--wait", metavar="TIME", help="Give up after so long in no run: by default 10min, or with --stay off.")
def node(join: str, **options: Any) -> None:
    """Join this machine to a fleet, without SSH."""
    from gridloom.runs.live.join import join_fleet

    if not join_fleet(join, **options):
        sys.exit(FAILED)


@app.command()
@click.argument("folder", type=PATH, required=False)
@click.option("--prometheus", metavar="URL", help="Use this Prometheus server instead of starting one.")
@click.option("--listen", metavar="HOST:PORT", help="Serve the dashboard at this address.")
@click.option("--browser/--no-browser", default=True, help="Open the dashboard in a browser.")
@click.option("--export", metavar="FILE", type=PATH, help="Only write the run's series to this OpenMetrics file.")
@click.option("--write", metavar="DIR", type=PATH, help="Only write config files for Prometheus and Grafana.")
def dashboard(folder: Path | None, export: Path | None, write: Path | None, **page: Any) -> None:
    """Show a run's charts, during the run or after it.

    FOLDER is a run folder, by default the latest in runs/.
    """
    from gridloom.runs import dashboard

    page_options = {"--prometheus": page["prometheus"], "--listen": page["listen"]}
    if write is not None:
        _refuse_with("--write", {"FOLDER": folder, "--export": export, **page_options})
        print("\n".join(map(str, dashboard.write_configs(write))))
    elif export is not None:
        _refuse_with("--export", page_options)
        dashboard.export(folder, export)
    else:
        dashboard.show(folder, **page)


def _refuse_with(flag: str, others: dict[str, object]) -> None:
    for other, value in others.items():
        if value is not None:
            raise InputError(f"it has no effect beside {flag}", "Leave one out.", place=other)


@app.command()
@click.argument("folder", type=PATH, default=".")
@click.option("--example", metavar="NAME", default="own-agents", help="The example to copy.")
@click.option(
    "--from",
    "source",
    metavar="FILE",
    type=PATH,
    help="Write the scenario of a served project's state, a BOINC client_state.xml, a host.gz or a host table.",
)
@click.option("--list", "show", is_flag=True, help="Only list the examples.")
@click.option("--deploy", type=click.Choice(["compose"], False), help="Also write the files to run it in containers.")
def init(folder: Path, example: str, source: Path | None, show: bool, deploy: str | None) -> None:
    """Copy an example scenario for you to edit, or write one from a file.

    It writes scenario.toml and the example's other files to FOLDER, by default the current one.
    """
    from gridloom.cli.init.examples import copy_example, describe_examples

    if show:
        described = describe_examples()
        print("\n".join(f"{name:<{max(map(len, described))}}  {text}" for name, text in described.items()))
        return
    named = click.get_current_context().get_parameter_source("example") is not click.core.ParameterSource.DEFAULT
    if deploy is not None:
        from gridloom.cli.compose import write_compose_project

        if source is not None:
            raise click.UsageError("Run init with --from first, and then with --deploy.")
        print(write_compose_project(folder, example if named else None))
        return
    if source is None:
        files = copy_example(example, folder)
    elif named:
        raise click.UsageError("Give --example or --from, not both.")
    else:
        from gridloom.cli.init.from_file import write_scenario_from

        files, warnings = write_scenario_from(source, folder)
        for text in warnings:
            print(f"warning: {text}", file=sys.stderr)
    print(f"Wrote {', '.join(map(str, files))}. Run it with: gridloom run {files[0]}")


@app.command()
@click.argument("file")
@click.option("--route", metavar="FROM TO", nargs=2, help="Show the route between two hosts.")
@click.option("--size", metavar="BYTES", default="1MB", help="With --route, time one transfer of this size.")
@changes_option
@json_option
def inspect(file: str, route: tuple[str, str] | None, size: str, changes: Sequence[str], as_json: bool) -> None:
    """Describe a scenario or an input file, without running it.

    FILE is a scenario, a run folder, the name of an example, or an input file such as a trace or a platform.
    """
    from gridloom.cli.inspection import inspect_file
    from gridloom.runs.display import print_facts

    with redirect_stdout(sys.stderr):  # Users' files may print as they are imported.
        facts, warnings = inspect_file(file, changes, route, size)
    for text in warnings:
        print(f"warning: {text}", file=sys.stderr)
    if as_json:
        print(json.dumps(facts | {"warnings": warnings}, indent=2))
    else:
        print_facts(facts)


def main() -> None:
    atexit.register(gc.freeze)  # Nothing needs to be collected at exit.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # As standard error does, for names that it cannot encode.
    sys.unraisablehook = warn_of_unraisable
    try:
        app()
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(BAD_INPUT)
    except OSError as error:
        print(f"error: {describe_os_error(error)}", file=sys.stderr)
        sys.exit(FAILED)
    except MemoryError as error:
        error.__traceback__ = error.__context__ = None  # Their frames hold the memory.
        print(f"error: {OUT_OF_MEMORY}", file=sys.stderr)
        sys.exit(FAILED)
