"""BOINC's Prometheus series, dashboard charts and alerts. Unlike the summary, the series include the warm-up."""

from gridloom.model.units import DAY
from gridloom.protocol.figures.prometheus import Alert, Chart, Metrics, Series, growth, level, per_time, ratio

_PROJECT = ("project",)
_WASTE = ratio(level("boinc_tasks_timed_out_total", "project"), level("boinc_tasks_sent_total", "project"))

METRICS = Metrics(
    "BOINC",
    series=(
        Series("units_done_total", "Work units done.", "units_done", "sum", _PROJECT),
        Series("tasks_sent_total", "Tasks sent.", "tasks_sent", "sum", _PROJECT),
        Series("tasks_timed_out_total", "Tasks that missed their deadline.", "tasks_timed_out", "sum", _PROJECT),
        Series("tasks_on_time_total", "Tasks reported by their deadline.", "turnaround_s", "count", _PROJECT),
        Series("turnaround_seconds_total", "Time from sending to report, summed.", "turnaround_s", "sum", _PROJECT),
        Series("empty_replies_total", "Requests for work that got none.", "empty_replies", "sum", _PROJECT),
        Series("results_invalid_total", "Results that were found invalid.", "results_invalid", "sum", _PROJECT),
        Series("cpu_seconds_total", "CPU time that clients have charged.", "cpu_s", "sum", _PROJECT),
        Series("units_open", "Work units that wait for a result.", "units_open", labels=_PROJECT),
        Series("tasks_live", "Tasks that are out with clients.", "tasks_live", labels=_PROJECT),
    ),
    charts=(
        Chart("Units done a model day", per_time("boinc_units_done_total", "project", seconds=DAY)),
        # Live tasks may yet time out. A project has no series of time-outs until its first.
        Chart("Waste so far, at least", f"{_WASTE} or 0 * {level('boinc_tasks_sent_total', 'project')}", "fraction"),
        Chart(
            "Turnaround of the latest reports",
            ratio(growth("boinc_turnaround_seconds_total", "project"), growth("boinc_tasks_on_time_total", "project")),
            "seconds",
        ),
        Chart("Tasks sent a model day", per_time("boinc_tasks_sent_total", "project", seconds=DAY)),
        Chart("Units open", level("boinc_units_open", "project")),
        Chart("Tasks live", level("boinc_tasks_live", "project")),
    ),
    alerts=(Alert("BoincWastesTasks", f"{_WASTE} > 0.5", "Over half of a project's tasks have timed out."),),
)
