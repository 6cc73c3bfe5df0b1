"""The pages of messages. A comment at the margin of a module, such as "# To a worker", begins a section."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from .markdown import page, table
from .source import Undocumented, about, definition, descendants, fields, find, lineage, modules, syntax

PAGES = {
    "boinc": (
        "Messages of BOINC",
        "docs/boinc-model.md",
        {"agents.boinc.messages": "Clients and servers", "agents.boinc.server.agent": "Between servers"},
    ),
    "socket": ("Packets of sockets", "docs/asyncio.md", {"kernel.sockets.packets": "TCP and UDP"}),
    "raap": (
        "Messages of JoiN and RAAP",
        "docs/raap-protocol.md",
        {
            "coordinator.messages.common": "Parts and bases of messages",
            "coordinator.messages.membership": "Joining and leases",
            "coordinator.messages.tasks": "Running and paying for tasks",
            "coordinator.messages.applications": "Submitting an application",
            "coordinator.messages.groups": "Between coordinators",
            "protocol.file_transfer": "Files",
        },
    ),
    "discovery": (
        "Messages of discovery",
        "docs/discovery.md#records-and-messages and docs/discovery-scheduling.md",
        {
            "agents.discovery.messages": "All policies",
            "agents.discovery.policies.tide": "Tide",
            "agents.discovery.serverless.messages": "Scheduling without a server",
        },
    ),
    "grouping": (
        "Messages of group scheduling",
        "docs/grouping-protocol.md#a-tasks-way",
        {
            "agents.grouping.messages": "To the server",
            "agents.grouping.parts": "Parts of messages",
            "protocol.file_transfer": "Files",
        },
    ),
    "workload": (
        "Messages of submitted jobs",
        "docs/workflows.md#submit-jobs-during-a-run",
        {"protocol.scheduling.messages": "Submitting a job"},
    ),
}
_NEVER_SENT = {"coordinator.gateway.agent:MotherRecord"}
"""Values for an agent's `store`."""
_IN_NO_RUN_FOLDER = "runs.calibration."


def pages() -> Iterator[tuple[str, str]]:
    names = {name for name in descendants("Message") - _NEVER_SENT if not name.startswith(_IN_NO_RUN_FOLDER)}
    listed = {module for _, _, sources in PAGES.values() for module in sources}
    if missing := sorted(name for name in names if name.partition(":")[0] not in listed):
        raise Undocumented(f"no page lists {', '.join(missing)}. Add the module in docs/generate/messages.py.")
    for system, (title, topics, sources) in PAGES.items():
        lead = f"See {topics}. `messages.csv` and traces use these names."
        words = ast.get_docstring(syntax(modules()[next(iter(sources))]))
        sections = [section for module, first in sources.items() for section in _sections(module, first, names)]
        yield f"{system}-messages.md", page(title, words or "", lead, *sections)


def _sections(module: str, first: str, names: set[str]) -> Iterator[str]:
    lines = modules()[module].splitlines()
    classes = [find(name) for name in names if name.startswith(f"{module}:")]
    rows: dict[str, list[tuple[str, str, str]]] = {}
    for cls in sorted(classes, key=lambda cls: definition(cls).lineno):
        heading = [first, *re.findall(r"(?m)^# (.*)", "\n".join(lines[: definition(cls).lineno]))][-1]
        rows.setdefault(heading, []).append((f"`{cls.__name__}`", about(cls), "<br>".join(_fields(cls))))
    for heading, own in rows.items():
        yield f"## {heading}\n\n{table(('Message', 'Meaning', 'Fields'), own)}"


def _fields(cls: type) -> Iterator[str]:
    parent = lineage(cls)[1]
    if getattr(parent, "__struct_fields__", ()):
        yield f"those of `{parent.__name__}`"
    for node, text in fields(cls):
        yield f"`{ast.unparse(node.target)}: {ast.unparse(node.annotation)}` {text}".strip()
