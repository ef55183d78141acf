"""What a column of the sample looks like."""

import json
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from monitor.columns import Floats, Mask
from monitor.decode.batch import Problems
from monitor.decode.cells import Cells, Classes, Invalid, is_blank, text
from monitor.decode.files.expected import folded
from monitor.decode.printed import as_json
from monitor.decode.spelling import spelling, spellings
from monitor.starter import names

MOSTLY = 0.9  # real files have some bad rows
_STRAY_SCORES = 0.002  # the share of a column of probabilities that may be such rows, outside 0 to 1
_ZERO_AND_ONE = Classes(["0", "1"])
_SURELY_NEGATIVE = {"0", "-1", "no", "n", "neg", "negative"}
_NEGATIVE = _SURELY_NEGATIVE | {"f", "stay", "ham", "good", "normal", "benign", "legit", "ok"}


@dataclass(eq=False)
class SampledColumn:
    name: str
    values: list[Any]
    table: int

    @cached_property
    def is_present(self) -> Mask:
        return np.array([value is not None and not _is_nothing(value) for value in self.values], bool)

    @cached_property
    def unpacked(self) -> list[Any]:
        """The values, with JSON text parsed."""
        return list(map(_unpacked, self.values))

    @cached_property
    def present(self) -> list[Any]:
        return [self.unpacked[row] for row in np.flatnonzero(self.is_present)]

    @cached_property
    def numbers(self) -> Floats:
        cells = Cells(self.name, self.values, Problems())
        numbers = cells.numbers()
        numbers[list(cells.problems)] = np.nan
        return numbers

    @cached_property
    def labels(self) -> list[str | None]:
        texts = Cells(self.name, self.values, Problems()).texts()
        return [None if _is_nothing(label) else label for label in texts]

    @cached_property
    def ids(self) -> list[str | None]:
        return spellings(Cells(self.name, self.values, Problems()).texts())

    @property
    def holds_days(self) -> bool:
        """Of a column of times: whether they are dates, or else whole hours."""
        return all(len(label) <= len("2027-01-31") or ":00:00" in label for label in self.counts)

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(filter(None, self.labels))

    @cached_property
    def variety(self) -> int:
        """How many distinct values it has."""
        return len(np.unique(self.numbers[~np.isnan(self.numbers)])) if self.has_fractions else len(self.counts)

    @cached_property
    def is_numeric(self) -> bool:
        return self.mostly(~np.isnan(self.numbers))

    @cached_property
    def is_whole(self) -> bool:
        return self.mostly(self.numbers % 1 == 0)

    @cached_property
    def has_fractions(self) -> bool:
        return self.is_numeric and bool((self.numbers % 1 > 0).any())

    @cached_property
    def is_probability(self) -> bool:
        beyond = (self.numbers < 0) | (self.numbers > 1)
        return self.has_fractions and bool(beyond.mean() <= _STRAY_SCORES)

    @cached_property
    def is_nested(self) -> bool:
        return not self.is_numeric and self.mostly([isinstance(value, list | dict) for value in self.present])

    @property
    def is_discrete(self) -> bool:
        """Whether it could hold ids, classes or segments."""
        return not self.is_nested and not self.has_fractions

    @cached_property
    def decimals(self) -> int:
        """The places that its numbers are rounded to, or 6 if they have that many."""
        scaled = (self.numbers * 10**places for places in range(6))
        return next((places for places, one in enumerate(scaled) if self.mostly(np.abs(one - one.round()) < 1e-4)), 6)

    @cached_property
    def classes(self) -> list[str]:
        """The distinct labels, also those in lists and mappings. Numbers go by size, and `1.0` is `1`."""
        found: set[str | None] = set() if self.is_nested else set(self.counts)
        for value in self.present if self.is_nested else []:
            with suppress(Invalid, TypeError):
                found.update(map(text, value))
        return in_order(set(filter(None, found)))

    @cached_property
    def two_classes(self) -> list[str]:
        """The two classes of nearly all values; the negative first, if its name says so, or else the commoner."""
        if self.is_nested or self.variety > 10:
            return []
        usual = (1 + MOSTLY) / 2 * len(self.present)
        if sum(count for label, count in self.counts.items() if _ZERO_AND_ONE.find(label) is not None) >= usual:
            return ["0", "1"]
        common = dict(self.counts.most_common(2))
        if len(common) < 2 or sum(common.values()) < usual:
            return []
        if self.is_numeric:
            return in_order(common) if self.is_whole and len(self.present) > 3 else []
        return sorted(common, key=lambda label: label.lower() not in _NEGATIVE)

    @property
    def has_sure_negative(self) -> bool:
        return self.two_classes[0].lower() in _SURELY_NEGATIVE

    def positions(self, classes: list[str]) -> Floats:
        """Each row's place among the classes, or NaN."""
        known = Classes(classes)
        places = {label: known.find(label) for label in self.counts}
        return np.array([places.get(label or "") for label in self.labels], float)

    def mostly(self, fitting: Any) -> bool:
        return bool(self.present and np.count_nonzero(fitting) >= MOSTLY * len(self.present))

    def is_called(self, name: str) -> bool:
        return folded(self.name) == folded(name)

    def hints_at(self, words: Collection[str]) -> bool:
        return names.hints_at(self.name, words)

    def is_inside(self, other: "SampledColumn") -> bool:
        return self.table == other.table and self.name.startswith(f"{other.name}.")


def in_order(labels: Collection[str]) -> list[str]:
    """Each label once. Numbers go by size; `1.0` is `1`, but `01` is not."""
    try:
        return sorted(set(map(spelling, labels)), key=lambda label: (float(label), label))
    except ValueError:
        return sorted(set(labels))


def correlation(one: Floats, other: Floats) -> float:
    """Pearson's, over the rows that have both; 0 where it is undefined."""
    both = np.isfinite(one) & np.isfinite(other)
    if both.sum() < 3:
        return 0.0
    first = one[both] - one[both].mean()
    second = other[both] - other[both].mean()
    size = np.sqrt(first @ first) * np.sqrt(second @ second)
    return float(first @ second / size) if size > 0 else 0.0


def _is_nothing(value: Any) -> bool:
    return isinstance(value, str) and (is_blank(value) or value.lower() in ("nan", "inf", "-inf"))


def _unpacked(value: Any) -> Any:
    if isinstance(value, str) and value.startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return json.loads(as_json(value))
    return value
