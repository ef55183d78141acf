"""Decoded events, as the store and the join see them. `monitor.roles` lists their columns."""

import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec
import numpy as np
from xxhash import xxh3_64_intdigest, xxh3_128_digest

from monitor.columns import Column, Mask, Rows, column

# The bits of an event's `kind`. The join adds all but the first two.
PREDICTION = 1
OUTCOME = 2
MARKER = 4  # no event of the user's: a prediction is due to settle
DEFAULTED = 8  # a marker whose `outcome` stands in until a real one comes
ANSWERED = 16  # a prediction whose outcome was there first: it stays paired after that outcome expires
STALE = 32  # an outcome that was no news when it came. It can still answer an id that is predicted again
AGAIN = 64  # a prediction of an id that is predicted again
REPEAT = 128  # a prediction that counted as a duplicate. An outcome stamped before it can still make it a new one

SHOWN_IDS = 3  # of each kind, where none pair


def is_censored(rows: Rows) -> Mask:
    censored: Mask = column(rows, "censored") == 1
    return censored


def awaits_outcome(events: Rows, kind: Column) -> Mask:
    """The predictions that count as waiting until they are paired, and else as expired."""
    awaits: Mask = kind & (PREDICTION | REPEAT) == PREDICTION
    return awaits & ~is_censored(events) if "censored" in events else awaits


def joined_id(parts: Sequence[str | None]) -> str:
    """The text of an id of several fields."""
    return msgspec.json.encode(parts).decode()


def id_hashes(ids: Iterable[str]) -> tuple[Column, Column]:
    """The high and low words of each id's hash. The low one is odd."""
    hashes = np.frombuffer(b"".join(map(xxh3_128_digest, map(str.encode, ids))), "<i8").reshape(-1, 2)
    return hashes[:, 0].copy(), hashes[:, 1] | 1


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
    cause: str
    value: str = ""  # the one at fault, as people are shown it

    @property
    def error(self) -> str:
        return f"{self.value} {self.cause}" if self.value else self.cause


# The values of the `reason` label.
REASONS = ("malformed", "empty", "missing_id", "invalid_value", "unknown_class", "too_long", "future_timestamp")


class Problems(dict[int, Problem]):
    """Why rows are rejected, by position. A row's first problem stands."""

    def add(self, row: int, field: str | None, reason: str, cause: str, value: str = "") -> None:
        self.setdefault(row, Problem(field, reason, sys.intern(cause), sys.intern(value)))  # a bad body repeats itself


@dataclass
class Batch:
    rows: Rows  # the good rows only
    texts: Texts
    problems: Problems = field(default_factory=Problems)
    rejected_ids: dict[int, str | None] = field(default_factory=dict)  # by position, like the problems
    lone_ids: dict[str, list[str]] = field(default_factory=dict)  # a few of lone `predictions` and of lone `outcomes`
    place: Callable[[int], str | None] = lambda row: None  # where a position was in its body, file or topic


def no_events() -> Batch:
    """For a commit that only moves a checkpoint."""
    return Batch({}, Texts([], {}))
