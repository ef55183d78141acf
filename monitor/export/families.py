"""Gathers one scrape's samples into Prometheus metric families."""

from collections.abc import Iterable

from prometheus_client import Metric


class Families:
    """A collector that lives for one scrape, so no series outlasts what it describes."""

    def __init__(self) -> None:
        self._families: dict[str, Metric] = {}

    def add(self, name: str, help: str, value: float, labels: dict[str, str] | None = None) -> None:
        """A name that ends in `_total` is a counter. An undefined value (NaN) is left out."""
        if value != value:
            return
        if name not in self._families:
            kind = "counter" if name.endswith("_total") else "gauge"
            self._families[name] = Metric(name.removesuffix("_total"), help, kind)
        self._families[name].add_sample(name, labels or {}, value)

    def collect(self) -> Iterable[Metric]:
        return self._families.values()
