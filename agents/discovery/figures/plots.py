"""The plots in a discovery run's report: GIR over time, and each peer's load."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from gridloom.protocol.figures.plots import COLOURS, Plot, StoredRun, line


def plots(run: StoredRun) -> Iterator[Plot]:
    gir, giv, low, high = (
        run.series("discovery", name).get("", ([], [])) for name in ("gir", "giv", "lir_min", "lir_max")
    )
    edge: dict[str, Any] = {"line": {"width": 0}, "showlegend": False}
    below, above = ([mean + sign * spread for mean, spread in zip(gir[1], giv[1], strict=True)] for sign in (-1, 1))
    traces = [
        line("lowest LIR", *low, **edge),
        line("lowest to highest LIR", *high, line={"width": 0}, fill="tonexty", fillcolor="rgba(0,114,178,0.12)"),
        line("GIR - GIV", gir[0], below, **edge),
        line("GIR ± GIV", gir[0], above, line={"width": 0}, fill="tonexty", fillcolor="rgba(0,114,178,0.3)"),
        line("GIR", *gir, line={"color": COLOURS[0], "width": 1.5}),
    ]
    yield Plot(
        "GIR and its spread over the peers", run.time_title, "information", traces, layout={"yaxis": {"range": [0, 1]}}
    )
    sent = sorted((row["model_bytes"] for row in run.rows("discovery_peers")), reverse=True)
    yield Plot("Load", "peer, busiest first", "model bytes sent", [line("", range(1, len(sent) + 1), sent)])
