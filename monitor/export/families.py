"""Writes one scrape's samples in Prometheus's text format.

`prometheus_client` checks and escapes every label of every sample, which is most of a scrape with many segments.
"""

import math
from collections.abc import Sequence
from itertools import groupby

from monitor.columns import Floats
from monitor.series import Series
from monitor.windows.segments import Segment

Labels = dict[str, str]

_PLACE = "\n"  # for a segment's value among its labels: no escaped text has it
_INFINITE = {math.inf: "+Inf", -math.inf: "-Inf"}


class SegmentLabels:
    """Some segments, escaped once for all the series that they are in."""

    def __init__(self, segments: Sequence[Segment]) -> None:
        by_field = groupby(segments, key=lambda segment: segment.field)
        self.runs = [(field, [_escaped(segment.value) for segment in run]) for field, run in by_field]


class Families:
    """It lives for one scrape, so no series outlasts what it describes. A value of None or NaN is left out."""

    def __init__(self) -> None:
        self._lines: dict[str, list[bytes]] = {}  # by family, after its header

    def add(self, series: Series, value: float | None, labels: Labels | None = None) -> None:
        if value is not None and not math.isnan(value):
            self._family(series).append(_line(series.name, labels or {}, value))

    def add_segments(self, series: Series, values: Floats, labels: Labels, segments: SegmentLabels) -> None:
        """Adds a sample for each segment."""
        remaining = iter(values.tolist())
        for field, names in segments.runs:
            escaped = {name: _escaped(text) for name, text in (labels | {"field": field}).items()}
            before, after = (series.name + _braces(escaped | {"segment": _PLACE})).split(_PLACE)
            pairs = zip(names, remaining, strict=False)
            text = "".join([f"{before}{name}{after} {value!r}\n" for name, value in pairs if not math.isnan(value)])
            if text:
                self._family(series).append(text.encode())

    def add_histogram(self, series: Series, within: dict[float, int], total: float, labels: Labels) -> None:
        """Adds a histogram. `within` counts the observations up to each bound, the last of which is infinite."""
        name = series.name
        lines = self._family(series, "histogram")
        for bound, count in within.items():
            lines.append(_line(f"{name}_bucket", labels | {"le": "+Inf" if bound == math.inf else str(bound)}, count))
        lines.append(_line(f"{name}_count", labels, within[math.inf]))
        lines.append(_line(f"{name}_sum", labels, total))

    def render(self) -> bytes:
        return b"".join(line for lines in self._lines.values() for line in lines)

    def _family(self, series: Series, kind: str | None = None) -> list[bytes]:
        name = series.name
        if name not in self._lines:
            kind = kind or ("counter" if name.endswith("_total") else "gauge")
            help = series.help.replace("\\", r"\\").replace("\n", r"\n")
            self._lines[name] = [f"# HELP {name} {help}\n# TYPE {name} {kind}\n".encode()]
        return self._lines[name]


def _line(name: str, labels: Labels, value: float) -> bytes:
    escaped = {label: _escaped(text) for label, text in labels.items()}
    return f"{name}{_braces(escaped)} {_INFINITE.get(value) or float(value)}\n".encode()


def _braces(escaped: Labels) -> str:
    return "{" + ",".join([f'{name}="{text}"' for name, text in sorted(escaped.items())]) + "}" if escaped else ""


def _escaped(text: str) -> str:
    return text.replace("\\", r"\\").replace("\n", r"\n").replace('"', r"\"")
