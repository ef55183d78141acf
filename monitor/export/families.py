"""Writes samples in Prometheus's text format, a column at a time."""

import math
from collections.abc import Iterable, Mapping
from functools import lru_cache

import msgspec
import numpy as np

from monitor.columns import Column, Floats
from monitor.series import Series

Labels = dict[str, str]

_ESCAPES = str.maketrans({"\\": r"\\", "\n": r"\n", '"': r"\""})


def label_column(texts: Iterable[str]) -> Column:
    """The values of a label that differs from sample to sample, as `Families.add_many` takes them."""
    return np.fromiter(map(_escaped, texts), object)


class Families:
    """The lines of each metric family, which the format wants together. An undefined value is left out."""

    def __init__(self) -> None:
        self._families: dict[str, tuple[bytes, list[bytes]]] = {}  # by name: the header, and the lines

    def add(self, series: Series, value: float | None, labels: Labels | None = None) -> None:
        if value is not None and not math.isnan(value):
            self._lines_of(series).append(_line(series.name, labels or {}, value))

    def add_many(self, series: Series, values: Floats, labels: Labels, varying: Mapping[str, Column]) -> None:
        """Adds a sample for each value. `varying` has a `label_column` for each further label."""
        defined = ~np.isnan(values)
        count = np.count_nonzero(defined)
        if not count:
            return
        which = slice(None) if count == len(values) else defined
        columns: list[list[bytes]] = []
        text = b"%s{" % series.name.encode()
        for name in sorted([*labels, *varying]):
            text += b'%s="' % name.encode()
            if name in varying:
                columns += [[text] * count, varying[name][which].tolist()]
                text = b'",'
            else:
                text += _escaped(labels[name]) + b'",'
        columns += [[text[:-1] + b"} "] * count, _numbers(values[which])]
        pieces = [b"\n"] * (count * (len(columns) + 1))
        for position, column in enumerate(columns):
            pieces[position :: len(columns) + 1] = column
        self._lines_of(series).append(b"".join(pieces))

    def add_histogram(self, series: Series, within: dict[float, int], total: float, labels: Labels) -> None:
        """`within` counts the observations up to each bound, the last of which is infinite."""
        lines = self._lines_of(series, "histogram")
        for bound, count in within.items():
            bucket = labels | {"le": "+Inf" if bound == math.inf else str(bound)}
            lines.append(_line(f"{series.name}_bucket", bucket, count))
        lines.append(_line(f"{series.name}_count", labels, within[math.inf]))
        lines.append(_line(f"{series.name}_sum", labels, total))

    def add_all(self, other: "Families") -> None:
        for name, (header, lines) in other._families.items():
            self._families.setdefault(name, (header, []))[1].extend(lines)

    def render(self, prefix: bytes = b"") -> bytes:
        """The text, after that of other families in `prefix`. Adding that later would copy it all again."""
        return b"".join([prefix, *(piece for header, lines in self._families.values() for piece in (header, *lines))])

    def _lines_of(self, series: Series, kind: str | None = None) -> list[bytes]:
        if series.name not in self._families:
            self._families[series.name] = _header(series, kind), []
        return self._families[series.name][1]


@lru_cache(1024)
def _header(series: Series, kind: str | None) -> bytes:
    kind = kind or ("counter" if series.name.endswith("_total") else "gauge")
    help = series.help.replace("\\", r"\\").replace("\n", r"\n")
    return f"# HELP {series.name} {help}\n# TYPE {series.name} {kind}\n".encode()


@lru_cache(4096)
def _escaped(text: str) -> bytes:
    return text.translate(_ESCAPES).encode()


def _line(name: str, labels: Labels, value: float) -> bytes:
    return b"%s%s %s\n" % (name.encode(), _braced(tuple(labels.items())), _number(value))


@lru_cache(1024)
def _braced(labels: tuple[tuple[str, str], ...]) -> bytes:
    listed = b",".join([b'%s="%s"' % (key.encode(), _escaped(text)) for key, text in sorted(labels)])
    return b"{%s}" % listed if listed else b""


def _number(value: float) -> bytes:
    if math.isinf(value):
        return b"+Inf" if value > 0 else b"-Inf"
    return repr(float(value)).encode()


def _numbers(values: Floats) -> list[bytes]:
    """A JSON encoder writes finite numbers as Prometheus reads them, and far faster than `repr`."""
    numbers = values.astype(float).tolist()
    text = msgspec.json.encode(numbers)
    return list(map(_number, numbers)) if b"null" in text else text[1:-1].split(b",")
