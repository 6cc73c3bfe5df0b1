"""The options and exit statuses that commands have in common."""

from pathlib import Path

import click

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130

PATH = click.Path(readable=False, path_type=Path)
"""Whatever opens it says what is wrong with it."""

changes_option = click.option(
    "--set", "changes", metavar="KEY=VALUE", multiple=True, help="Change a key. An empty value removes it. Repeatable."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, and nothing else, on standard output.")
only_option = click.option("--only", metavar="GLOB", multiple=True, help="Show only these figures. Repeatable.")
