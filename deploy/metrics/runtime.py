"""The series, charts and alerts of the nodes, which every run has. A virtual run is one node."""

from __future__ import annotations

from gridloom.protocol.figures.prometheus import (
    CLOCK_HELD,
    MODEL_TIME,
    Alert,
    Chart,
    Metrics,
    Series,
    growth,
    level,
    per_time,
)

SECTION = "node"
_HELP = {
    "up": "Whether the node's process is running and within reach.",
    "cpu_cores": "The cores that the node uses, including those of its spinning processes.",
    "memory_bytes": "The resident size of the node's process.",
    "lag_seconds": "How far the node has lately been behind the clock, in wall seconds. A virtual run never is.",
    "queue_events": "The timers, jobs and messages in the node's queue.",
    "unsent_bytes": "Sent to other nodes, and not yet known to have arrived.",
    "peers_cut": "The nodes that are up, but that this one cannot reach.",
    "messages_total": "The messages that the node's agents have sent.",
    "sent_bytes_total": "The size of those messages, as the link model charges it.",
    "messages_lost_total": "The messages lost to faults, to hosts that were off, and to the real network.",
}

METRICS = Metrics(
    "Nodes",
    series=[Series(name, text, name, labels=("machine", "node")) for name, text in _HELP.items()],
    charts=(
        Chart("Nodes up", level("node_up", "machine"), stacked=True),
        Chart("CPU cores in use", level("node_cpu_cores", "machine")),
        Chart("Memory", level("node_memory_bytes", "machine"), "bytes"),
        Chart("Lag behind the clock", level("node_lag_seconds", "machine", how="max"), "seconds"),
        Chart("Messages a model second", per_time("node_messages_total", "machine")),
        Chart("Messages lost a model second", per_time("node_messages_lost_total", "machine")),
        Chart("Events queued", level("node_queue_events", "machine")),
        Chart("On the way to other nodes", level("node_unsent_bytes", "machine"), "bytes"),
        Chart("Peers cut off", level("node_peers_cut", "machine", how="max")),
    ),
    alerts=(
        Alert(
            "ClockStopped",
            f"{growth(MODEL_TIME).replace('$window', '10s')} == 0 unless {level(CLOCK_HELD)} == 1",
            "The run's clock stands still: a node is silent, or an agent is busy or in a loop.",
            20,
        ),
        Alert("NodeDown", f"{level('node_up', 'machine', how='min')} == 0", "A node is down, and its hosts too.", 15),
        Alert("NodesCutOff", f"{level('node_peers_cut', 'machine')} > 0", "Some nodes cannot reach each other.", 15),
        Alert(
            "NodeBehindTheClock",
            f"{level('node_lag_seconds', 'machine', how='max')} > 0.25",
            "A node is behind real time, which fails the run. Lower --speedup, or add machines.",
            15,
        ),
        Alert(
            "MessagesPilingUp",
            f"{level('node_unsent_bytes', 'machine', how='max')} > 64e6",
            "A node sends more than the network or a peer takes, which will soon fail the run.",
            15,
        ),
    ),
)
