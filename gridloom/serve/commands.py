"""The options of `gridloom serve` and `gridloom volunteer`. Each imports what it needs only when it runs."""

from pathlib import Path
from typing import Annotated

import typer

from gridloom.model.errors import InputError


def serve(
    project: Annotated[Path, typer.Argument(help="A project file, or the folder of its project.toml.")],
    listen: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Listen here, not where the file says.")
    ] = None,
) -> None:
    """Run a BOINC project that gives real work to real clients."""
    from gridloom.serve.service import serve

    serve(project, listen)


def volunteer(
    url: Annotated[str, typer.Argument(help="The project's address.")],
    key: Annotated[str, typer.Option("--key", metavar="KEY", envvar="GRIDLOOM_KEY", help="Your account key.")],
    run_application: Annotated[
        bool, typer.Option("--run-application", help="Agree to run the project's program, with your rights.")
    ] = False,
    hosts: Annotated[int, typer.Option(metavar="N", min=1, max=200, help="Join as so many hosts.")] = 1,
    cores: Annotated[int, typer.Option(metavar="N", min=1, max=1000, help="The tasks that a host runs at once.")] = 1,
    time_limit: Annotated[
        str | None, typer.Option(metavar="TIME", help="End a task after so long, whatever the project allows.")
    ] = None,
    until_idle: Annotated[bool, typer.Option("--until-idle", help="Leave once there is no work for you.")] = False,
    folder: Annotated[Path, typer.Option(metavar="DIR", help="Where to work.")] = Path("~/.cache/gridloom/volunteer"),
    changes: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Set a key of the client. Repeatable.")
    ] = None,
) -> None:
    """Compute for a project that `gridloom serve` runs."""
    if not run_application:
        problem = "a volunteer runs the project's program, which can do all that you can on this machine"
        raise InputError(problem, "If you trust the project's owner, add --run-application.")
    from gridloom.serve.volunteer import session, wishes

    address, limit_s = wishes.read_url(url), wishes.read_time_limit(time_limit)
    clients = wishes.read_clients(hosts, cores, changes or ())
    session.volunteer(wishes.Wishes(address, key.strip(), *clients, limit_s, until_idle, folder))
