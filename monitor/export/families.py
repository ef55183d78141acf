"""Gathers one scrape's samples into Prometheus metric families."""

import math
from collections.abc import Iterable

from prometheus_client import Metric

from monitor.series import Series

Labels = dict[str, str]


class Families:
    """A collector that lives for one scrape, so no series outlasts what it describes."""

    def __init__(self) -> None:
        self._families: dict[str, Metric] = {}

    def add(self, series: Series, value: float | None, labels: Labels | None = None) -> None:
        """Adds one sample. An undefined value (None or NaN) is left out."""
        if value is None or math.isnan(value):
            return
        name = series.name
        if name not in self._families:
            kind = "counter" if name.endswith("_total") else "gauge"
            self._families[name] = Metric(name.removesuffix("_total"), series.help, kind)
        self._families[name].add_sample(name, labels or {}, value)

    def add_histogram(self, series: Series, within: dict[float, int], total: float, labels: Labels) -> None:
        """Adds a histogram. `within` counts the observations up to each bound, the last of which is infinite."""
        name = series.name
        family = self._families.setdefault(name, Metric(name, series.help, "histogram"))
        for bound, count in within.items():
            family.add_sample(f"{name}_bucket", labels | {"le": "+Inf" if bound == math.inf else str(bound)}, count)
        family.add_sample(f"{name}_count", labels, within[math.inf])
        family.add_sample(f"{name}_sum", labels, total)

    def collect(self) -> Iterable[Metric]:
        return self._families.values()
