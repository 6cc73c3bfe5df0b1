"""The Prometheus series and charts that users' agents and systems get without declaring any."""

from __future__ import annotations

from gridloom.protocol.figures.prometheus import ONE_RUN, PREFIX, Chart, Metrics, Series, growth, per_time, ratio
from gridloom.protocol.system import System

RECORD_SERIES = (
    Series("record_count_total", "How often your agents have recorded each name.", "*", "count", labels=None),
    Series("record_sum", "The sum of what your agents have recorded under each name.", "*", "sum", labels=None),
)
_FIGURE_SERIES = Series("figure", "The figures of the system's summary so far, and its observers'.", "*", labels=None)


def record_charts(section: str) -> list[Chart]:
    counts, sums = f"{section}_record_count_total", f"{section}_record_sum"
    return [
        Chart("Records a model second", per_time(counts, "name")),
        Chart("Mean of recent records", ratio(growth(sums, "name"), growth(counts, "name"))),
    ]


def with_default_metrics(cls: type[System], observed: bool) -> Metrics:
    """What a system declares, and then its figures, its observers' if it is `observed`, and its records."""
    own, series = cls.metrics, f"{PREFIX}{cls.section}_figure"
    labels = [figure.label for figure in cls.figures]
    charts = [
        Chart(
            f"{figure.label if labels.count(figure.label) == 1 else figure.key}, so far",
            f'sum by (run) ({series}{{{ONE_RUN},source="measure",name="{cls.section}.{figure.key}"}})',
            "number" if figure.unit == "count" else figure.unit,
        )
        for figure in cls.figures
    ]
    if observed or not charts:
        shown = f'{ONE_RUN},name!~".*[.](count|sum|min|max)"' + ',source!="measure"' * bool(charts)
        charts.append(Chart("Observed", f"sum without (instance, job, source) ({series}{{{shown}}})"))
    all_charts = [*own.charts, *charts, *record_charts(cls.section)]
    return Metrics(own.title or cls.__name__, [*own.series, _FIGURE_SERIES, *RECORD_SERIES], all_charts, own.alerts)
