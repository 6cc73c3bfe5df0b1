"""The program that a node runs. It builds the plan from the scenario's text, which `deploy` cannot do."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gridloom.deploy.node.process import serve
from gridloom.protocol.plan import Plan
from gridloom.readers.toml import parse_toml
from gridloom.scenario.build import built
from gridloom.scenario.document import open_document


@contextmanager
def _plan(text: str) -> Iterator[Plan]:
    with built(open_document(parse_toml(text, "scenario")), whole_run=False) as scenario:
        yield scenario.plan


if __name__ == "__main__":
    serve(_plan, stores=Path(sys.argv[1]))
