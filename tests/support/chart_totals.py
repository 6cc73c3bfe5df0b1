"""The area under each rate that a dashboard draws, beside the total that the run's summary has."""

import html
import re

from gridloom.model.units import DAY, HOUR
from gridloom.protocol.figures.prometheus import MODEL_TIME
from gridloom.runs.dashboard import metrics_of

_BOINC = {
    "Units done a model day": (DAY, r"units_done"),
    "Tasks sent a model day": (DAY, r"tasks_sent"),
    "Cores busy, by the tasks that ended": (1, r"cpu_s"),
    "GPUs busy, by the tasks that ended": (1, r"gpu_s"),
    "Tasks and units given up a model day": (DAY, r"tasks_(aborted|failed|cancelled)|units_failed"),
    "Scheduler calls a model day": (DAY, r"rpcs"),
    "Requests refused a model day": (DAY, r"refused_\w+"),
    "Failed calls and transfers a model day": (DAY, r"rpc_failures|transfer_retries"),
}
_PLAIN = {
    ("node", "Messages a model second"): (1, "messages"),
    ("node", "Messages lost a model second"): (1, "messages_lost"),
    ("grouping", "Tasks accepted a model hour"): (HOUR, "accepted"),
    ("grouping", "Migrations a model hour"): (HOUR, "migrations"),
}
_DISCOVERY = {
    "Messages per host and model minute": "messages_per_host_minute",
    "Model bytes per host and model minute": "model_bytes_per_host_minute",
}


def rate_totals(plots, result, sections):
    """For every chart that divides by model time: (drawn, total), by its title and line. An unknown one raises."""
    return {
        f"{metrics.title}: {chart.title}{name and ', '}{name}": pair
        for section, metrics in metrics_of(sections, result.folder).items()
        for chart in metrics.charts
        if MODEL_TIME in chart.query
        for name, pair in _pairs(section, chart.title, plots[metrics.title, chart.title], result)
    }


def misses(totals, tolerance=0.01):
    return {name: pair for name, pair in totals.items() if abs(pair[0] - pair[1]) > tolerance * abs(pair[1])}


def _pairs(section, title, plot, result):
    summary = result.summary
    if section == "boinc":  # The summary leaves out the warm-up, which the chart shades.
        unit_s, keys = _BOINC[title]
        warmup_s = max((end for kind, _, end in plot.shapes if kind == "warm-up"), default=0)
        for project, figures in summary["boinc"]["projects"].items():
            lines = [name for name in plot.steps if re.fullmatch(rf"{re.escape(project)}(-\d+)?( .*)?", name)]
            total = sum(value for key, value in figures.items() if re.fullmatch(keys, key))
            yield project, (sum(plot.area(name, warmup_s) for name in lines) / unit_s, total)
    elif section == "raap":
        assert title == "Tasks settled a model second"
        yield "", (plot.area(), summary["raap"]["tasks_settled"])
        for name, figures in summary["raap"]["applications"].items():
            yield name, (plot.area(name), figures["tasks_settled"])
    elif section == "discovery":
        yield "", (plot.area() / summary["end_s"], summary["discovery"][_DISCOVERY[title]])
    elif title == "Records a model second":  # records.csv has those of a user's system too.
        records = [row for row in result.tables["records"] if row["system"] == section]
        for name in dict.fromkeys(row["name"] for row in records):
            total = sum(row["count"] for row in records if row["name"] == name)
            yield name, (plot.area(html.escape(name, quote=False)), total)
    else:
        unit_s, key = _PLAIN[section, title]
        yield "", (plot.area() / unit_s, summary.get(section, summary)[key])
