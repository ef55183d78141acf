"""What a column of the sample looks like, by its name and by its values."""

import json
import re
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from monitor.columns import Floats
from monitor.decode.batch import Problems
from monitor.decode.cells import Cells, is_blank
from monitor.decode.files.expected import folded

MOSTLY = 0.9  # real files have some bad rows
_STRAY_SCORES = 0.002  # the share of a column of probabilities that may be such rows, outside 0 to 1


@dataclass(eq=False)
class SampledColumn:
    name: str
    values: list[Any]
    file: int

    @cached_property
    def words(self) -> list[str]:
        """The name's words in lower case, whether it is written `DayAheadForecast`, `elo_prob1` or `y.true`."""
        return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", self.name)]

    @cached_property
    def present(self) -> list[Any]:
        return [_unpacked(value) for value in self.values if value is not None and not is_blank(value)]

    @cached_property
    def numbers(self) -> Floats:
        cells = Cells(self.name, self.values, Problems())
        numbers = cells.numbers()
        numbers[list(cells.problems)] = np.nan
        return numbers

    @cached_property
    def labels(self) -> list[str | None]:
        texts = Cells(self.name, self.values, Problems()).texts()
        return [None if is_blank(label) else label for label in texts]

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(filter(None, self.labels))

    @property
    def is_numeric(self) -> bool:
        return self.mostly(~np.isnan(self.numbers))

    @property
    def is_whole(self) -> bool:
        return self.mostly(self.numbers % 1 == 0)

    @property
    def is_probability(self) -> bool:
        beyond = (self.numbers < 0) | (self.numbers > 1)
        return self.is_numeric and not self.is_whole and bool(beyond.mean() <= _STRAY_SCORES)

    @property
    def is_nested(self) -> bool:
        return self.mostly([isinstance(value, list | dict) for value in self.present])

    def mostly(self, fitting: Any) -> bool:
        return bool(self.present and np.count_nonzero(fitting) >= MOSTLY * len(self.present))

    def is_called(self, name: str) -> bool:
        return folded(self.name) == folded(name)

    def hints_at(self, words: Collection[str]) -> bool:
        return any(word in words for word in self.words)


def _unpacked(value: Any) -> Any:
    if isinstance(value, str) and value.startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value
