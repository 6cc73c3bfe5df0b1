"""The plots in a RAAP run's report."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from gridloom.coordinator.group.hypercube import dimension
from gridloom.protocol.figures.plots import COLOURS, Plot, StoredRun, line, spans, truncation_note

MAX_GROUPS = 10
MAX_APPLICATIONS = 200
MAX_CUBE = 256
_CUBE = "The hypercube at the end"


def plots(run: StoredRun) -> Iterator[Plot]:
    for name, title in (("market_price", "Market price"), ("load_price", "Load price")):
        series = run.series("raap", name)
        labels = sorted(series, key=lambda label: int(label.partition("=")[2]))
        traces = [line(label.replace("=", " "), *series[label]) for label in labels[:MAX_GROUPS]]
        note = truncation_note(MAX_GROUPS, len(labels), "groups")
        yield Plot(title, run.time_title, "credits, mean over a group's workers", traces, note)
    yield _applications(run)
    if run.summary["raap"]["groups"] <= MAX_CUBE and run.can_plot(_CUBE, "raap_events", "raap_ledger"):
        yield _hypercube(run)


def _applications(run: StoredRun) -> Plot:
    rows = list(islice(run.rows("raap_applications"), MAX_APPLICATIONS))
    end_s = run.summary["end_s"]
    arrived = [row for row in rows if row["arrival_s"] <= end_s]
    unfinished = [row for row in arrived if row["state"] in ("waiting", "running")]
    lost = [row for row in arrived if row["state"] != "finished" and row.get("ended_s") is not None]
    bars = (
        ("until settled", COLOURS[0], [(row, row["completion_s"]) for row in arrived]),
        ("not ended when the run did", "#bbb", [(row, end_s - row["arrival_s"]) for row in unfinished]),
        ("until abandoned or rejected", COLOURS[3], [(row, row["ended_s"] - row["arrival_s"]) for row in lost]),
        ("until placed", COLOURS[1], [(row, row["placement_s"]) for row in arrived]),
    )
    traces = []
    for name, colour, own in bars:
        if drawn := [(row["application"], row["arrival_s"], length_s) for row, length_s in own if length_s is not None]:
            starts = [start_s / run.unit_s for _, start_s, _ in drawn]
            ends = [(start_s + length_s) / run.unit_s for _, start_s, length_s in drawn]
            traces.append(spans(name, starts, ends, [number for number, _, _ in drawn], marker={"color": colour}))
    layout = {"barmode": "overlay", "yaxis": {"autorange": "reversed"}}
    note = truncation_note(MAX_APPLICATIONS, run.summary["tables"]["raap_applications"]["rows"], "applications")
    return Plot("Applications", run.time_title, "application", traces, note, layout)


def _hypercube(run: StoredRun) -> Plot:
    groups = _positions(run)
    bits = dimension(len(groups))
    # Each bit is a step in a direction of its own. Their lengths differ, so that no two corners meet.
    steps = [(1 + 0.27 * bit, math.pi * bit / max(bits, 1)) for bit in range(bits)]
    places = [
        [sum(size * part(angle) for bit, (size, angle) in enumerate(steps) if k >> bit & 1) for k in range(len(groups))]
        for part in (math.cos, math.sin)
    ]
    pairs = [(k, k ^ 1 << bit) for k in range(len(groups)) for bit in range(bits) if k >> bit & 1]
    edges = [[value for a, b in pairs for value in (axis[a], axis[b], None)] for axis in places]
    paid = Counter(row["group"] for row in run.rows("raap_ledger") if row["kind"] == "payment")
    marker = {
        "color": [paid[group] for group in groups],
        "cmin": 0,
        "cmax": max(paid.values(), default=1),
        "colorscale": [[0, "#f2f6fa"], [1, "#56b4e9"]],
        "colorbar": {"title": {"text": "tasks paid"}},
        "size": 26 if bits < 6 else 10,
        "line": {"width": 1},
    }
    traces = [
        line("", *edges, mode="lines", line={"color": "#aaa"}, hoverinfo="skip"),
        line("", *places, mode="markers+text" if bits < 6 else "markers", text=groups, marker=marker, hoverinfo="text"),
    ]
    hidden = {"visible": False, "rangemode": "normal"}
    note = "The groups by their numbers. Neighbours' positions differ in one bit."
    return Plot(_CUBE, "", "", traces, note, {"xaxis": hidden, "yaxis": hidden})


def _positions(run: StoredRun) -> list[int]:
    """The groups in the order of their final positions, from replaying the splits and dissolutions."""
    figures = run.summary["raap"]
    groups = list(range(figures["groups"] - figures["splits"] + figures["dissolutions"]))
    for row in run.rows("raap_events"):
        if row["event"] == "split":
            groups.append(int(row["value"]))
        elif row["event"] == "dissolved":
            groups[groups.index(row["group"])] = groups[-1]
            groups.pop()
    return groups
