"""How a project stands: as data, as a page and as Prometheus series."""

from __future__ import annotations

from functools import cache
from importlib import resources
from typing import Any

import jinja2
from msgspec.structs import replace
from prometheus_client import CollectorRegistry, generate_latest

from gridloom.agents.boinc.figures.metrics import METRICS
from gridloom.deploy.metrics.exporter import MetricFamilies
from gridloom.deploy.metrics.registry import Registry
from gridloom.model.units import format_time
from gridloom.protocol.figures.prometheus import Series
from gridloom.protocol.output import Total
from gridloom.serve.notices import printable
from gridloom.serve.project import Project

HOSTS_SHOWN, FAILURES_SHOWN = 50, 10
TASK_STATES = ("live", "pending", "valid", "invalid", "failed", "timed_out", "dropped", "aborted", "needless")

_PROJECT = ("project",)
_REAL_SERIES = (
    Series("tasks_failed_total", "Tasks that a client reported as failed.", "tasks_failed", labels=_PROJECT),
    Series("units_failed", "Work units that were given up.", "units_failed", labels=_PROJECT),
    Series("hosts", "Hosts that have joined.", "hosts", labels=_PROJECT),
    Series("warnings", "Troubles that the status page shows, such as a full disk.", "warnings", labels=_PROJECT),
)
_METRICS = {"boinc": replace(METRICS, series=(*METRICS.series, *_REAL_SERIES))}


def status(project: Project, for_owner: bool) -> dict[str, Any]:
    """Only the owner sees names, and what applications wrote."""
    state, units, tasks = project.state, project.counts("units"), project.counts("tasks")
    (unwritten,) = state.row("SELECT count(*) FROM units WHERE state = 'done' AND NOT published")
    facts = {
        "name": project.file.name,
        "application_version": project.version,
        "quorum": project.file.setup.settings.quorum,
        "deadline_s": project.file.setup.deadline_s,
        "units": {
            "done": units["done"] - unwritten,
            "open": units["open"] + unwritten,
            "failed": units["failed"],
            "stranded": project.stranded(),
        },
        "tasks": {name: tasks[name] for name in TASK_STATES},
        "hosts": state.row("SELECT count(*) FROM hosts")[0],
    }
    return facts | _details(project) if for_owner else facts


def _details(project: Project) -> dict[str, Any]:
    state = project.state
    hosts = state.rows(
        "SELECT id, account, name, client, platform, seen AS seen_unix_s, valid, invalid, failed, credit, "
        "(SELECT count(*) FROM tasks WHERE host = hosts.id AND state = 'live') AS live "
        "FROM hosts WHERE id IN (SELECT id FROM hosts ORDER BY seen DESC LIMIT ?) ORDER BY id",
        HOSTS_SHOWN,
    )
    failures = state.rows(
        "SELECT name, host, reported, error FROM tasks JOIN units ON units.id = unit "
        "WHERE tasks.state = 'failed' AND units.state != 'withdrawn' ORDER BY reported DESC LIMIT ?",
        FAILURES_SHOWN,
    )
    given_up = state.rows("SELECT name FROM units WHERE state = 'failed' ORDER BY id LIMIT ?", HOSTS_SHOWN)
    return {
        "warnings": list(project.notices.standing.values()),
        "recent_hosts": [dict(host) for host in hosts],
        "given_up": [printable(name) for (name,) in given_up],
        "failures": [
            {
                "input": printable(name),
                "host": host,
                "reported_unix_s": reported,
                "error": "\n".join(map(printable, said.splitlines())),
            }
            for name, host, reported, said in failures
        ],
    }


def page(project: Project, for_owner: bool, url: str) -> str:
    return _template().render(status(project, for_owner), url=url, now=project.now(), sign_up=project.file.sign_up)


@cache
def _template() -> jinja2.Template:
    pages = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    pages.filters |= {"time": format_time, "ago": _ago, "number": "{:,.0f}".format}
    return pages.from_string((resources.files(__package__) / "status.html").read_text(encoding="utf-8"))


def _ago(seconds: float) -> str:
    amount, unit = format_time(max(0.0, seconds)).split()
    return "just now" if seconds < 120 else f"{float(amount):.0f} {unit} ago"


def metrics(project: Project) -> bytes:
    """The series of a simulated project, and a few more. Counters go on across restarts."""
    labels = (("project", project.file.name),)
    units, tasks = project.counts("units"), project.counts("tasks")
    totals = {series.source: (0, 0.0) for series in METRICS.series if series.statistic != "figure"} | project.totals()
    figures = {
        "units_open": units["open"],
        "units_failed": units["failed"],
        "tasks_live": tasks["live"],
        "tasks_failed": tasks["failed"],
        "hosts": project.state.row("SELECT count(*) FROM hosts")[0],
        "warnings": len(project.notices.standing),
    }
    board = Registry(_METRICS, lambda name: False)
    board.add_totals(0, [Total("boinc", name, labels, n, total, 0.0, 0.0) for name, (n, total) in totals.items()])
    board.set_figures(0, "boinc", [(name, labels, value) for name, value in figures.items()])
    families = MetricFamilies(_METRICS, project.file.name)
    families.values = board.values()
    registry = CollectorRegistry()
    registry.register(families)
    return generate_latest(registry)
