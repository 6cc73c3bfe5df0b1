"""`/metrics`, served by a thread of the launcher."""

from __future__ import annotations

import socketserver
import threading
from collections.abc import Iterator, Mapping
from typing import Any

from prometheus_client import Metric, MetricsHandler
from prometheus_client.registry import Collector, CollectorRegistry

from gridloom.deploy.addresses import family_of
from gridloom.deploy.metrics.registry import Values
from gridloom.protocol.figures.prometheus import PREFIX, RUN_SERIES, Metrics

MAX_SCRAPERS = 16
_SCRAPE_S = 10
_KINDS = {"total": "counter", "sum": "summary"}
"""By the last word of a name. A sum of records may fall, as that of a summary's observations may."""


class MetricFamilies(Collector):
    """Presents a run's values to prometheus_client."""

    def __init__(self, metrics_by_system: Mapping[str, Metrics], run: str = "") -> None:
        self.run = run
        self.values: Values = {}
        """Replace it whole, so that a scrape sees one moment."""
        self._help = {
            f"{PREFIX}{name}_{s.name}": s.help for name, metrics in metrics_by_system.items() for s in metrics.series
        }
        self._help |= {PREFIX + name: text for name, text in RUN_SERIES.items()}

    def collect(self) -> Iterator[Metric]:
        families: dict[str, Metric] = {}
        for (name, labels), value in self.values.items():
            if name not in families:
                stem, _, suffix = name.rpartition("_")
                family = (stem, _KINDS[suffix]) if suffix in _KINDS else (name, "gauge")
                families[name] = Metric(family[0], self._help.get(name, ""), family[1])
            families[name].add_sample(name, {"run": self.run, **dict(labels)}, value)
        yield from families.values()


class Exporter(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    block_on_close = False

    def __init__(self, host: str, port: int, families: MetricFamilies) -> None:
        registry = CollectorRegistry()
        registry.register(families)
        handler: Any = MetricsHandler.factory(registry)
        handler.timeout = _SCRAPE_S
        self.address_family = family_of(host)
        self._scrapers = threading.Semaphore(MAX_SCRAPERS)
        super().__init__((host, port), handler)
        self.port = int(self.server_address[1])
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._scrapers.acquire(blocking=False)

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            super().finish_request(request, client_address)
        finally:
            self._scrapers.release()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A scraper that hangs up is no concern of the run."""
