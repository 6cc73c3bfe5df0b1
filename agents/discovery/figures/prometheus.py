"""Discovery's Prometheus series, and the dashboard's charts and alerts."""

from gridloom.protocol.figures.prometheus import Alert, Chart, Metrics, Series, growth, level, per_time, ratio


def _per_host_minute(series: str) -> str:
    return ratio(per_time(series, seconds=60), level("discovery_peers"))


METRICS = Metrics(
    "Discovery",
    series=(
        Series("gir", "The mean LIR of the peers that are up.", "gir"),
        Series("giv", "The standard deviation of their LIRs.", "giv"),
        Series("lir_min", "The lowest LIR.", "lir_min"),
        Series("lir_max", "The highest LIR.", "lir_max"),
        Series("peers", "The peers that have joined and have not left for good.", "peers"),
        Series("peers_up", "The peers that are up.", "peers_up"),
        Series("peak_load", "The model bytes that the busiest peer has sent a second, over the mean.", "peak_load"),
        Series("messages_total", "Messages sent, lost ones included.", "model_bytes", "count", ("message",)),
        Series("model_bytes_total", "Their size in the cost model.", "model_bytes", "sum", ("message",)),
        Series("polls_failed_total", "Polls without an answer in time.", "polls_failed", "count"),
        Series("tables_dropped_total", "Malformed tables.", "tables_dropped", "count", ("cause",)),
    ),
    charts=(
        Chart("GIR", level("discovery_gir"), "fraction"),
        Chart("GIV", level("discovery_giv")),
        Chart("Peers up", level("discovery_peers_up")),
        Chart("Messages per host and model minute", _per_host_minute("discovery_messages_total")),
        Chart("Model bytes per host and model minute", _per_host_minute("discovery_model_bytes_total"), "bytes"),
        Chart("Peak load", level("discovery_peak_load")),
    ),
    alerts=(
        Alert("DiscoveryDropsTables", f"{growth('discovery_tables_dropped_total')} > 0", "Peers get malformed tables."),
    ),
)
