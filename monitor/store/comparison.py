"""The stored state of the comparisons. `monitor.detect.comparison` says what it means, and changes it in place."""

import math

from msgspec import Struct, field

from monitor.columns import Column, Rows
from monitor.store.periods import PeriodState
from monitor.store.records import empty_column


class BlockState(Struct):
    tables: list[dict[str, Rows]] = []  # by block, then accumulator
    width: int = 2  # matches in a block
    matches: int = 0
    since: float | None = None  # the time of the first match


class CanaryEpisode(Struct):
    """What it takes to tell when a canary's open breach has ended."""

    moments: Column  # since the onset: the count of matches, and the sums of their excesses and of their squares
    patience: float  # how many rows of others may go by without one of its own
    recovery: float = 0.0
    seen_position: float = 0.0  # of the canary's last row
    seen_busy: float = 0.0


class CanaryState(Struct):
    matches: int = 0
    gaps: Column = field(default_factory=empty_column)  # between the two losses of the latest matches
    evidence: Column = field(default_factory=empty_column)  # by stake
    sums: Column = field(default_factory=empty_column)  # by stake: over the matches since its evidence was last 0
    onsets: Column = field(default_factory=empty_column)  # by stake: the time and position of the first of those
    episode: CanaryEpisode | None = None


class SideState(Struct):
    """One value of the compared field."""

    name: str
    bit: int  # marks the waiting rows that it has been matched with
    names: dict[int, str] = {}  # of each field's value, by hash
    rows: int = 0
    last_time: float = -math.inf
    blocks: BlockState = field(default_factory=BlockState)
    canary: CanaryState = field(default_factory=CanaryState)


class TrialState(Struct):
    setting: str = ""  # a fingerprint of what the rest depends on
    periods: PeriodState = field(default_factory=PeriodState)
    sides: dict[int, SideState] = {}  # by hash, in the order in which they were first seen
    control: int = 0  # its hash
    waiting: Rows = {}
    run: Rows = {}  # the latest pairs, as far back as they are of one side
    busy: float = 0.0  # seconds with traffic
    period_began: float | None = None
    recent_seconds: float = 0.0  # these two give the rate of rows
    recent_rows: float = 0.0
