"""What must hold of every run, whatever its scenario. Each law yields its breaches, as text."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

Table = dict[str, Any]
Breaches = Iterator[str]

ROUNDING = 1e-6
BOUND = re.compile("_at_least|_at_most")
"""The part of a key that makes it a bound of the figure whose key lacks it."""
_SHARE = re.compile(r"(.*_fraction|(open_)?waste|miss_rate|monotony|utilisation|fairness|reliability|[gl]i[rv]_\w+)$")
_FIGURE_TABLES = (
    *("hosts", "messages", "records", "boinc_projects", "boinc_batches", "boinc_groups", "boinc_hosts"),
    *("boinc_clients", "raap_applications", "discovery_peers", "workload_jobs"),
)
_ORDERS = (
    *([f"{name}_p{p}_s" for p in (50, 90, 99)] for name in ("turnaround", "unit_turnaround")),
    ["response_p50_s", "response_p90_s", "response_p99_s", "response_max_s", "makespan_s"],
    [f"response_{name}_at_least_s" for name in ("p50", "p90", "p99", "max")],
    ["response_mean_s", "response_max_s"],
    ["placement_mean_s", "completion_mean_s", "makespan_s"],
    ["rounds_min", "rounds_mean", "rounds_max", "rounds_total"],
    ["min", "mean", "max"],
)
_SUBSETS = (
    *(("wrong_accepted", "units_done"), ("units_trusted", "units_done"), ("batches_unfinished", "batches")),
    *(("open_waste", "waste"), ("tasks_on_time", "tasks_sent"), ("tasks_timed_out", "tasks_sent")),
    *(("empty_replies", "requests"), ("wrong_accepted", "accepted"), ("tasks_settled", "tasks")),
    *(("finished", "placed"), ("placed", "count"), ("jobs_done", "jobs"), ("tasks_wrong", "tasks_done")),
)
_BOINC_COUNTS = ("tasks_sent", "tasks_on_time", "tasks_timed_out", "results_invalid", "credit", "cpu_s")
_RAAP_COUNTS = (
    "count",
    "placed",
    "finished",
    "abandoned",
    "rejected",
    "rounds_total",
    "tasks",
    "tasks_settled",
    "spent",
)
_KINDS_OF_WORK = ("useful", "lost", "redundant", "test", "open")


@dataclass
class Run:
    scenario: Table
    summary: Table
    tables: Mapping[str, list[Table]]

    def rows(self, table: str) -> list[Table]:
        return self.tables.get(table, [])

    @cached_property
    def sections(self) -> dict[str, Table]:
        """Every set of figures: the summary and each table within it by its dotted key, and the rows of figures."""
        rows = {f"{name}.csv[{k}].": row for name in _FIGURE_TABLES for k, row in enumerate(self.rows(name))}
        return dict(nested(self.summary)) | rows

    def figures(self) -> Iterator[tuple[str, str, float]]:
        """The section, key and value of each number."""
        for place, section in self.sections.items():
            yield from ((place, key, value) for key, value in section.items() if isinstance(value, int | float))


def nested(table: Table, place: str = "") -> Iterator[tuple[str, Table]]:
    """A summary and the tables of figures within it, each with the prefix of its dotted keys."""
    yield place, table
    for key, value in table.items():
        if isinstance(value, dict) and place + key not in ("timing", "tables", "null_reasons"):
            yield from nested(value, f"{place}{key}.")


def numbers_are_finite_and_not_negative(run: Run) -> Breaches:
    yield from (f"{place}{key} is {value}" for place, key, value in run.figures() if not 0 <= value < math.inf)


def shares_are_parts_of_one(run: Run) -> Breaches:
    for place, key, value in run.figures():
        if limit := 2 if key == "share_violation" else 1 if _SHARE.match(BOUND.sub("", key)) else None:
            yield from _at_most(place + key, value, "its limit", limit)
    for place, section in run.sections.items():
        if "idle_fraction" in section:
            unused = _sum([section], "idle_fraction", "wasted_fraction")
            yield from _at_most(f"{place}idle_fraction + wasted_fraction", unused, "the whole", 1)
    if grouping := run.summary.get("grouping"):
        whole = _sum([grouping], *(f"{kind}_fraction" for kind in _KINDS_OF_WORK))
        yield from _equal("the sum of grouping's fractions", whole, "the whole", 1)


def work_is_within_capacity(run: Run) -> Breaches:
    end_s, hosts = run.summary["end_s"], run.rows("hosts")
    yield from _at_most("end_s", end_s, "duration_s", run.summary["duration_s"])
    for host in hosts:
        yield from _at_most(f"on_s of {host['host']}", host["on_s"], "end_s", end_s)
        yield from _at_most(f"busy_core_s of {host['host']}", host["busy_core_s"], "its cores' time on", _core_s(host))
    possible = math.fsum(host["busy_core_s"] * _top_speed(run, host) for host in hosts)
    if grouping := run.summary.get("grouping"):
        flop = _sum([grouping], *(f"{kind}_flop" for kind in _KINDS_OF_WORK))
        yield from _at_most("the sum of grouping's flop", flop, "what the busy cores could do", possible)
    if workload := run.summary.get("workload"):
        yield from _at_most("workload.useful_flop", workload["useful_flop"], "what the busy cores could do", possible)
    if boinc := run.summary.get("boinc"):
        yield from _at_most("boinc.cpu_s", boinc["cpu_s"], "the hosts' busy_core_s", _sum(hosts, "busy_core_s"))


def cluster_equivalence_is_within_capacity(run: Run) -> Breaches:
    """The continuous projects together get at most `capacity`.

    A burst project is measured only while it has a batch, when more hosts may be on than on average. So its limit is
    the capacity with every client on.
    """
    if not (boinc := run.summary.get("boinc")):
        return
    clients = {row["host"] for row in run.rows("boinc_hosts")}
    peak = math.fsum(h["cores"] * _top_speed(run, h) for h in run.rows("hosts") if h["host"] in clients) / 1e9
    yield from _at_most("boinc.capacity", boinc["capacity"], "the capacity with every client on", peak)
    projects = run.rows("boinc_projects")
    continuous = math.fsum(row["cluster_equivalence"] or 0 for row in projects if row["batches"] is None)
    yield from _at_most("the continuous projects' cluster_equivalence", continuous, "capacity", boinc["capacity"])
    for name, project in boinc["projects"].items():
        key = f"boinc.projects.{name}.cluster_equivalence"
        yield from _at_most(key, project["cluster_equivalence"], "the capacity with every client on", peak)
        if not project["cpu_s"] and not project["units_done"]:
            yield from _at_most(key, project["cluster_equivalence"], "that of no computing", 0)


def totals_equal_their_parts(run: Run) -> Breaches:
    yield from _equal("hosts", run.summary["hosts"], "the rows of hosts.csv", len(run.rows("hosts")))
    for name, record in run.summary["records"].items():
        rows = [row for row in run.rows("records") if row["name"] == name]
        yield from _adds_up(f"records.{name}", record, "records.csv", rows, ("count", "sum"))
    for system, law in _TOTALS.items():
        if system in run.summary:
            yield from law(run, run.summary[system])
    for place, section in run.sections.items():
        for part, whole in _SUBSETS:
            yield from _at_most(place + part, section.get(part), whole, section.get(whole))


def messages_are_accounted_for(run: Run) -> Breaches:
    summary, hosts, types = run.summary, run.rows("hosts"), run.rows("messages")
    yield from _at_most("messages_lost", summary["messages_lost"], "messages", summary["messages"])
    yield from _equal("messages", summary["messages"], "the sum over messages.csv", _sum(types, "count"))
    for column in ("messages", "received_messages"):
        yield from _equal("messages", summary["messages"], f"{column} over hosts.csv", _sum(hosts, column))
    for table, rows, column in (
        ("messages", types, "bytes"),
        ("hosts", hosts, "bytes"),
        ("hosts", hosts, "received_bytes"),
    ):
        rounded = len(rows)  # Each row is rounded to whole bytes.
        yield from _equal("bytes", summary["bytes"], f"{column} over {table}.csv", _sum(rows, column), rounded)
    for key in ("workload.messages", "grouping.server_messages"):
        system, name = key.split(".")
        yield from _at_most(key, summary.get(system, {}).get(name), "messages", summary["messages"])


def percentiles_are_ordered(run: Run) -> Breaches:
    for place, section in run.sections.items():
        for order in _ORDERS:
            known = [key for key in order if section.get(key) is not None]
            for lower, higher in pairwise(known):
                yield from _at_most(place + lower, section[lower], higher, section[higher])


def bounds_equal_known_figures(run: Run) -> Breaches:
    for place, section in run.sections.items():
        for bound in (key for key in section if BOUND.search(key)):
            figure = BOUND.sub("", bound)
            if figure not in section:
                yield f"{place}{bound} is the bound of no figure"
            elif section[figure] is not None and section[bound] is None:
                yield f"{place}{bound} is null, but {figure} is {section[figure]}"
            else:
                yield from _equal(place + bound, section[bound], figure, section[figure])


def null_reasons_name_null_figures(run: Run) -> Breaches:
    values = {place + key: value for place, section in nested(run.summary) for key, value in section.items()}
    for key, reason in run.summary.get("null_reasons", {}).items():
        if values.get(key, "missing") is not None:
            yield f"{key} has a null reason, but is {values.get(key, 'missing')}"
        if not reason.strip():
            yield f"the null reason of {key} is empty"
    for key, value in values.items():
        figure = BOUND.sub("", key)
        if figure != key and value and values.get(figure) is None and figure not in run.summary.get("null_reasons", {}):
            yield f"{figure} is null without a reason, though it has a bound"


def counts_in_text_read_right(run: Run) -> Breaches:
    for text in (*run.summary["warnings"], *run.summary.get("null_reasons", {}).values()):
        if wrong := re.search(r"(?<![\d.,-])\b1 (?!(?:is|was|has|as|does|its|less|times)\b)[a-z]{2,}s\b", text):
            yield f'"{wrong[0]}" in: {text}'


LAWS: tuple[Callable[[Run], Breaches], ...] = (
    numbers_are_finite_and_not_negative,
    shares_are_parts_of_one,
    work_is_within_capacity,
    cluster_equivalence_is_within_capacity,
    totals_equal_their_parts,
    messages_are_accounted_for,
    percentiles_are_ordered,
    bounds_equal_known_figures,
    null_reasons_name_null_figures,
    counts_in_text_read_right,
)


def breaches(run: Run) -> list[str]:
    return [f"{law.__name__}: {breach}" for law in LAWS for breach in law(run)]


def _boinc_totals(run: Run, boinc: Table) -> Breaches:
    parts = {"its projects": list(boinc["projects"].values()), "its groups": list(boinc["groups"].values())}
    parts |= {f"boinc_{name}.csv": run.rows(f"boinc_{name}") for name in ("projects", "groups", "hosts", "clients")}
    for name, rows in parts.items():
        yield from _adds_up("boinc", boinc, name, rows, _BOINC_COUNTS)
    for name in ("its groups", "boinc_groups.csv", "boinc_hosts.csv"):
        yield from _adds_up("boinc", boinc, name, parts[name], ("capacity", "idle_s"))
    yield from _adds_up("boinc", boinc, "its groups", parts["its groups"], ("clients",))
    for name, project in boinc["projects"].items():
        place = f"boinc.projects.{name}"
        copies = [row for row in run.rows("boinc_projects") if row["project"].partition("-")[0] == name]
        yield from _adds_up(place, project, "its copies", copies, (*_BOINC_COUNTS, "units_done", "requests", "batches"))
        yield from _split(place, project, "tasks_sent", ("tasks_on_time", "tasks_timed_out", "tasks_live"))
    if not run.scenario["boinc"].get("warmup"):
        done = _sum(parts["its projects"], "units_done")
        yield from _equal("the projects' units_done", done, "the rows of boinc_units.csv", len(run.rows("boinc_units")))


def _raap_totals(run: Run, raap: Table) -> Breaches:
    yield from _adds_up("raap", raap, "its applications", list(raap["applications"].values()), _RAAP_COUNTS)
    yield from _adds_up(
        "raap", raap, "raap_applications.csv", run.rows("raap_applications"), ("tasks_settled", "spent")
    )
    yield from _split("raap", raap, "count", ("placed", "not_placed"))
    yield from _split("raap", raap, "count", ("finished", "abandoned", "rejected", "unfinished"))
    for key, column in ("tasks_settled", "tasks_paid"), ("spent", "earned"), ("rewards", "rewards"):
        yield from _equal(f"raap.{key}", raap[key], f"the workers' {column}", _sum(run.rows("raap_workers"), column))


def _discovery_totals(run: Run, discovery: Table) -> Breaches:
    peers = run.rows("discovery_peers")
    yield from _equal("discovery.peers", discovery["peers"], "the rows of discovery_peers.csv", len(peers))
    sent = _sum((row for row in run.rows("messages") if row["system"] == "discovery"), "count")
    law = _at_most if run.scenario.get("workload", {}).get("scheduler") == "discovery" else _equal
    yield from law("messages over discovery_peers.csv", _sum(peers, "messages"), "discovery's in messages.csv", sent)


def _grouping_totals(run: Run, grouping: Table) -> Breaches:
    lent = {row["task"] for row in run.rows("grouping_tasks") if row["event"] == "lent"}
    known = _sum([grouping], "accepted", "undecided", "open")
    yield from _equal("grouping.accepted + undecided + open", known, "the tasks lent in grouping_tasks.csv", len(lent))


def _workload_totals(run: Run, workload: Table) -> Breaches:
    jobs = run.rows("workload_jobs")
    yield from _split(
        "workload", workload, "tasks", ("tasks_done", "tasks_failed", "tasks_unfinished", "tasks_to_come")
    )
    yield from _adds_up("workload", workload, "workload_jobs.csv", jobs, ("tasks", "tasks_done", "tasks_failed"))
    yield from _equal("workload.jobs", workload["jobs"], "the rows of workload_jobs.csv", len(jobs))
    law = _at_most if workload["tasks_wrong"] else _equal  # A wrong result is done, but not useful.
    yield from law("workload.useful_flop", workload["useful_flop"], "the jobs' flop_done", _sum(jobs, "flop_done"))
    ended = _sum([workload], "tasks_done", "tasks_failed")
    yield from _equal(
        "workload's ended tasks", ended, "the rows of workload_tasks.csv", len(run.rows("workload_tasks"))
    )
    system, key = _DONE_BY_SCHEDULER.get(workload["scheduler"], ("workload", "tasks_done"))
    own = run.summary[system]["projects"]["workload"] if system == "boinc" else run.summary[system]
    yield from _equal("workload.tasks_done", workload["tasks_done"], f"{system}'s {key}", own[key])


_TOTALS = {
    "boinc": _boinc_totals,
    "raap": _raap_totals,
    "discovery": _discovery_totals,
    "grouping": _grouping_totals,
    "workload": _workload_totals,
}
_DONE_BY_SCHEDULER = {
    "boinc": ("boinc", "units_done"),
    "raap": ("raap", "tasks_settled"),
    "grouping": ("grouping", "accepted"),
    "eager": ("grouping", "accepted"),
}


def _core_s(host: Table) -> float:
    return host["on_s"] * host["cores"]


def _top_speed(run: Run, host: Table) -> float:
    profile = run.scenario["hosts"][host["host"].rpartition("-")[0]].get("speed_profile", {"points": [[0, 1]]})
    return host["speed"] * max(factor for _, factor in profile["points"])


def _sum(rows: Iterable[Table], *keys: str) -> float | None:
    """None if any of the values is."""
    values = [row[key] for row in rows for key in keys]
    return None if None in values else math.fsum(values)


def _at_most(name: str, value: float | None, limit_name: str, limit: float | None) -> Breaches:
    if value is not None and limit is not None and value > limit * (1 + ROUNDING) + ROUNDING:
        yield f"{name} is {value:.9g}, above {limit_name}, {limit:.9g}"


def _equal(name: str, value: float | None, other_name: str, other: float | None, margin: float = ROUNDING) -> Breaches:
    if value is not None and other is not None and not math.isclose(value, other, rel_tol=ROUNDING, abs_tol=margin):
        yield f"{name} is {value:.9g}, but {other_name} is {other:.9g}"


def _adds_up(place: str, whole: Table, parts_name: str, parts: Sequence[Table], keys: Iterable[str]) -> Breaches:
    for key in keys:
        yield from _equal(f"{place}.{key}", whole[key], f"the sum over {parts_name}", _sum(parts, key))


def _split(place: str, section: Table, whole: str, parts: Sequence[str]) -> Breaches:
    yield from _equal(f"{place}.{whole}", section[whole], " + ".join(parts), _sum([section], *parts))
