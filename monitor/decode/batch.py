"""Decoded events, as the store and the join see them. `monitor.roles` lists their columns."""

import sys
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec
from xxhash import xxh3_64_intdigest

from monitor.columns import Rows

# The bits of an event's `kind`.
PREDICTION = 1
OUTCOME = 2


def segment_column(name: str) -> str:
    return f"segment:{name}"


def segment_hash(value: str) -> int:
    """What stands for a value in a segment's column; 0 for none."""
    return xxh3_64_intdigest(value.encode()) >> 1 | 1 if value else 0


class Texts(msgspec.Struct, array_like=True):
    """The ids and segment names, which only people need. They are stored apart, so that the join handles numbers."""

    ids: list[str | None]
    segments: dict[int, str]  # by hash. The categories of features are among them


class Problem(NamedTuple):
    field: str | None
    reason: str
    error: str


# The values of the `reason` label.
REASONS = ("malformed", "empty", "missing_id", "invalid_value", "unknown_class", "too_long", "future_timestamp")


class Problems(dict[int, Problem]):
    """Why rows are rejected, by position. A row's first problem stands."""

    def add(self, row: int, field: str | None, reason: str, error: str) -> None:
        self.setdefault(row, Problem(field, reason, sys.intern(error)))  # a bad body repeats itself


@dataclass
class Batch:
    rows: Rows  # the good rows only
    texts: Texts
    problems: Problems = field(default_factory=Problems)
