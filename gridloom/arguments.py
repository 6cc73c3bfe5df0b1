"""The arguments and exit statuses that commands have in common."""

from typing import Annotated

import typer

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130

Changes = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a scenario key. An empty value removes it. Repeatable."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else, on standard output.")]
Scenario = Annotated[str, typer.Argument(help="A scenario file, a run folder or the name of an example.")]
