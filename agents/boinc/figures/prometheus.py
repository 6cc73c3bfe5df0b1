"""BOINC's Prometheus series, dashboard charts and alerts. Unlike the summary, the series include the warm-up."""

from collections.abc import Mapping

from gridloom.agents.boinc.server.refusals import CAUSES
from gridloom.model.units import DAY
from gridloom.protocol.figures.prometheus import Alert, Chart, Metrics, Series, growth, level, per_time, ratio

_PROJECT = ("project",)
_SENT = level("boinc_tasks_sent_total", "project")
_MISSES = (f"({level(f'boinc_tasks_{how}_total', 'project')} or 0 * {_SENT})" for how in ("timed_out", "aborted"))
_WASTE = ratio(f"({' + '.join(_MISSES)})", _SENT)
_GIVEN_UP = ("tasks_aborted", "tasks_failed", "tasks_cancelled", "units_failed")


def _sum(record: str, text: str, name: str = "") -> Series:
    return Series(f"{name or record}_total", text, record, "sum", _PROJECT)


def _or_zero(query: str) -> str:
    """A series appears with its first record. Until then a project's line is at 0."""
    return f"{query} or on (run, project) 0 * {_SENT}"


def _mean(series: str) -> str:
    """The folder of an earlier release has only the values at instants."""
    return f"{level(f'{series}_mean', 'project')} or {level(series, 'project')}"


def _a_day(series_by_label: Mapping[str, str]) -> str:
    """A line for each project and series."""
    rates = {label: per_time(f"boinc_{name}_total", "project", seconds=DAY) for label, name in series_by_label.items()}
    return _or_zero(" or ".join(f'label_replace({rate}, "series", "{label}", "", "")' for label, rate in rates.items()))


METRICS = Metrics(
    "BOINC",
    series=(
        _sum("units_done", "Work units done."),
        _sum("units_failed", "Work units that the server gave up."),
        _sum("tasks_sent", "Tasks sent."),
        _sum("tasks_timed_out", "Tasks that missed their deadline."),
        _sum("tasks_aborted", "Tasks that their client gave up before their deadline."),
        _sum("tasks_failed", "Tasks that a client reported as failed."),
        _sum("tasks_cancelled", "Tasks that their client gave up because the server asked."),
        Series("tasks_on_time_total", "Tasks reported by their deadline.", "turnaround_s", "count", _PROJECT),
        _sum("turnaround_s", "Time from sending to report, summed.", "turnaround_seconds"),
        _sum("rpcs", "Scheduler calls, whether they ask for work, report or both."),
        _sum("rpc_failures", "Scheduler calls that got no answer."),
        _sum("transfer_retries", "File transfers that were tried again."),
        _sum("empty_replies", "Requests for work that got none."),
        *(_sum(f"refused_{cause}", f"The empty replies whose cause is `{cause}`.") for cause in CAUSES),
        _sum("results_invalid", "Results that were found invalid."),
        _sum("credit", "Credit granted."),
        _sum("cpu_s", "CPU time that clients have charged.", "cpu_seconds"),
        _sum("gpu_s", "GPU time that clients have charged.", "gpu_seconds"),
        Series("units_open", "Work units that wait for a result.", "units_open", labels=_PROJECT),
        Series("tasks_live", "Tasks that are out with clients.", "tasks_live", labels=_PROJECT),
        Series("units_open_mean", "`units_open`, as a mean since the last sample.", "units_open_mean", labels=_PROJECT),
        Series("tasks_live_mean", "`tasks_live`, as a mean since the last sample.", "tasks_live_mean", labels=_PROJECT),
    ),
    charts=(
        Chart("Units done a model day", per_time("boinc_units_done_total", "project", seconds=DAY)),
        Chart("Waste so far, at least", _WASTE, "fraction"),  # Live tasks may yet time out.
        Chart(
            "Turnaround of the latest reports",
            ratio(growth("boinc_turnaround_seconds_total", "project"), growth("boinc_tasks_on_time_total", "project")),
            "seconds",
        ),
        Chart("Tasks sent a model day", per_time("boinc_tasks_sent_total", "project", seconds=DAY)),
        Chart("Units open", _mean("boinc_units_open")),
        Chart("Tasks live", _mean("boinc_tasks_live")),
        Chart("Cores busy, by the tasks that ended", _or_zero(per_time("boinc_cpu_seconds_total", "project"))),
        Chart("GPUs busy, by the tasks that ended", _or_zero(per_time("boinc_gpu_seconds_total", "project"))),
        Chart("Tasks and units given up a model day", _a_day({name.replace("_", " "): name for name in _GIVEN_UP})),
        Chart("Scheduler calls a model day", per_time("boinc_rpcs_total", "project", seconds=DAY)),
        Chart(
            "Requests refused a model day", _a_day({cause.replace("_", " "): f"refused_{cause}" for cause in CAUSES})
        ),
        Chart(
            "Failed calls and transfers a model day", _a_day({"calls": "rpc_failures", "transfers": "transfer_retries"})
        ),
    ),
    alerts=(
        Alert("BoincWastesTasks", f"{_WASTE} > 0.5", "Over half of a project's tasks have missed their deadline."),
    ),
)
