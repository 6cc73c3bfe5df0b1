"""The command `calibrate`."""

import json
import shlex
import sys
from contextlib import redirect_stdout
from pathlib import Path

import click

from gridloom.cli.options import FAILED, PATH, json_option
from gridloom.model.errors import InputError, located


@click.command()
@click.option("--fleet", metavar="FILE", type=PATH, required=True, help="The fleet file that lists the machines.")
@click.option("--out", metavar="FILE", type=PATH, default="lab.toml", help="The file to write. It must not exist.")
@click.option("--trial", metavar="TIME", default="2s", help="How long each measurement of a bandwidth lasts.")
@json_option
def calibrate(fleet: Path, out: Path, trial: str, as_json: bool) -> None:
    """Measure a fleet's machines and network, for virtual runs.

    It fills the network for about three trials per machine. To predict a run on that fleet, add
    --set network.file=lab.toml to a virtual one.
    """
    import msgspec

    from gridloom.model.units import parse_time
    from gridloom.runs.calibration import command
    from gridloom.runs.calibration.measure import CalibrationFailed
    from gridloom.runs.result import FleetUnfit

    with located(place="--trial"):
        if not 0.1 <= (trial_s := parse_time(trial)) <= 600:
            raise InputError(f"{trial!r:.80} is not allowed", "Give from 0.1s to 10min.")
    try:
        with redirect_stdout(sys.stderr):
            found = command.calibrate(fleet, out, trial_s)
    except (FleetUnfit, CalibrationFailed) as error:
        print(f"error: {error}\nNothing was written.", file=sys.stderr)
        sys.exit(FAILED)
    if as_json:
        print(json.dumps({"file": str(out), **msgspec.to_builtins(found)}, indent=2))
    else:
        command.print_fit(found)
        change = shlex.quote(f"network.file={out}")
        print(f"Wrote {out}. To predict a run on this fleet: gridloom run SCENARIO --set {change}", flush=True)
    for text in found.warnings:
        print(f"warning: {text}", file=sys.stderr)
