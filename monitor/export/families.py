"""Gathers one scrape's samples into Prometheus metric families."""

import math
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

    def add_histogram(
        self, name: str, help: str, within: dict[float, int], total: float, labels: dict[str, str]
    ) -> None:
        """`within` counts the observations up to each bound, the last of which is infinite."""
        family = self._families.setdefault(name, Metric(name, help, "histogram"))
        for bound, count in within.items():
            family.add_sample(f"{name}_bucket", labels | {"le": "+Inf" if bound == math.inf else str(bound)}, count)
        family.add_sample(f"{name}_count", labels, within[math.inf])
        family.add_sample(f"{name}_sum", labels, total)

    def collect(self) -> Iterable[Metric]:
        return self._families.values()
