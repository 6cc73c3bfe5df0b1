"""The options and exit statuses that commands have in common."""

from pathlib import Path

import click

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130

PATH = click.Path(readable=False, path_type=Path)
"""A path that click does not check, since the code that opens it gives a better error."""

_SET = "Change a key of the scenario, as in hosts.peers.count=20. An empty value removes the key. Repeatable."

changes_option = click.option("--set", "changes", metavar="KEY=VALUE", multiple=True, help=_SET)
json_option = click.option("--json", "as_json", is_flag=True, help="Print only JSON on standard output.")
only_option = click.option("--only", metavar="GLOB", multiple=True, help="Show only matching figures. Repeatable.")
