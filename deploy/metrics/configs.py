"""Writes the systems' charts and alerts as configuration files for the user's own Prometheus and Grafana."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from gridloom.protocol.figures.prometheus import (
    MARKS,
    MARKS_ACTIVE,
    MODEL_TIME,
    ONE_RUN,
    PREFIX,
    Chart,
    Metrics,
    growth,
    level,
)

JOB = "gridloom"
_UNITS = {"number": "short", "fraction": "percentunit", "bytes": "decbytes", "seconds": "s"}
_SOURCE = {"type": "prometheus", "uid": "gridloom"}
_ANNOTATIONS = ("Warm-up", "warm-up", "#8a94a3"), ("Faults", "fault", "red"), ("ctl", "ctl", "purple")
_ANNOTATION_STEP = "$__interval"
_BANNER = "# Written by `gridloom dashboard --write`.\n"

_DATA_SOURCE = """apiVersion: 1
datasources:
  - name: gridloom
    uid: gridloom
    type: prometheus
    access: proxy
    url: {url}
    jsonData:
      timeInterval: 2s
"""
_PROVIDER = """apiVersion: 1
providers:
  - name: gridloom
    type: file
    options:
      path: /var/lib/grafana/dashboards/gridloom
"""


def config_files(
    metrics_by_system: Mapping[str, Metrics], target: str = "127.0.0.1:9464", prometheus: str = "http://127.0.0.1:9090"
) -> dict[str, str]:
    return {
        "prometheus.yml": _BANNER + prometheus_config(target),
        "alerts.yml": _BANNER + alert_rules(metrics_by_system),
        "grafana/dashboards/gridloom.json": json.dumps(_dashboard(metrics_by_system), indent=1) + "\n",
        "grafana/provisioning/dashboards/gridloom.yaml": _BANNER + _PROVIDER,
        "grafana/provisioning/datasources/gridloom.yaml": _BANNER + _DATA_SOURCE.format(url=prometheus),
    }


def prometheus_config(target: str, every_s: int = 2) -> str:
    text = f"global:\n  scrape_interval: {every_s}s\n  evaluation_interval: {every_s}s\nrule_files:\n  - alerts.yml\n"
    return (
        text + f"scrape_configs:\n  - job_name: {JOB}\n    static_configs:\n      - targets: [{json.dumps(target)}]\n"
    )


def alert_rules(metrics_by_system: Mapping[str, Metrics]) -> str:
    lines = ["groups:"]
    for section, metrics in metrics_by_system.items():
        lines += [f"  - name: gridloom_{section}", "    rules:"] if metrics.alerts else []
        for alert in metrics.alerts:
            query = alert.query.replace(ONE_RUN, 'run!=""').replace("$window", "1m")
            lines += [f"      - alert: {alert.name}", f"        expr: {json.dumps(query)}"]
            lines += [f"        for: {alert.for_s}s", "        annotations:"]
            lines.append(f"          summary: {json.dumps(alert.text)}")
    return "\n".join(lines) + "\n"


def _dashboard(metrics_by_system: Mapping[str, Metrics]) -> dict[str, Any]:
    panels: list[dict[str, Any]] = []
    top = 0
    clock = Metrics("Run", charts=[Chart("Model time", level(MODEL_TIME), "seconds")])
    for metrics in (clock, *(metrics for metrics in metrics_by_system.values() if metrics.charts)):
        panels.append({"type": "row", "title": metrics.title, "gridPos": {"x": 0, "y": top, "w": 24, "h": 1}})
        for k, chart in enumerate(metrics.charts):
            panels.append(_panel(chart) | {"gridPos": {"x": k % 3 * 8, "y": top + 1 + k // 3 * 8, "w": 8, "h": 8}})
        top = panels[-1]["gridPos"]["y"] + 8
    run = {"name": "run", "type": "query", "datasource": _SOURCE, "refresh": 2}
    run["query"] = f"label_values({PREFIX}{MODEL_TIME}, run)"
    window = {"name": "window", "type": "custom", "query": "20s,1m,5m", "current": {"text": "1m", "value": "1m"}}
    return {
        "uid": "gridloom",
        "title": "gridloom",
        "schemaVersion": 39,
        "refresh": "5s",
        "time": {"from": "now-1h", "to": "now"},
        "templating": {"list": [run, window]},
        "annotations": {"list": [_annotation(*own) for own in _ANNOTATIONS]},
        "panels": [{"id": number, **panel} for number, panel in enumerate(panels, start=1)],
    }


def _annotation(name: str, kind: str, colour: str) -> dict[str, Any]:
    """Grafana makes a region of the consecutive points of each line. What began and ended between two still counts."""
    begun = growth(MARKS, "what").replace("$window", _ANNOTATION_STEP)
    query = f"{level(MARKS_ACTIVE, 'what')} > 0 or {begun} > 0".replace(ONE_RUN, f'{ONE_RUN},kind="{kind}"')
    shown = {"name": name, "datasource": _SOURCE, "enable": True, "iconColor": colour}
    return shown | {"expr": query, "step": _ANNOTATION_STEP, "titleFormat": name, "textFormat": "{{what}}"}


def _panel(chart: Chart) -> dict[str, Any]:
    style = {"stacking": {"mode": "normal"}, "fillOpacity": 30} if chart.stacked else {}
    return {
        "type": "timeseries",
        "title": chart.title,
        "datasource": _SOURCE,
        "targets": [{"refId": "A", "expr": chart.query, "legendFormat": "__auto"}],
        "fieldConfig": {"defaults": {"unit": _UNITS[chart.unit], "custom": style}, "overrides": []},
    }
