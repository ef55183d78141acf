"""The rows that a baseline keeps. Each has a `time`, and a `group`: its segment's position in the baseline's own."""

from collections.abc import Iterable, Iterator

import numpy as np

from monitor.baseline import thinning
from monitor.columns import Column, Floats, Ints, Mask, Rows, length, select, take
from monitor.frozen import FEWEST_ROWS, Frozen
from monitor.roles import Role
from monitor.store.pairs import corrected_outcomes
from monitor.store.records import BaselineState

_PART_COST = 500  # what a part's arrays cost, in rows


class KeptRows:
    """New rows wait in parts of their own. Whenever the parts are joined, they are thinned to the rates of `state`."""

    def __init__(self, state: BaselineState, stored: Iterable[Rows]) -> None:
        self._state = state
        parts = [Frozen(rows).spill() for rows in stored]
        self._parts = [Frozen.joined((part, np.ones(part.size, bool)) for part in parts)]
        self._added = 0  # rows since the parts were last joined

    def add(self, rows: Rows) -> None:
        self._parts.append(Frozen(rows))
        self._added += length(rows) + _PART_COST
        if self._added > thinning.OVERALL_ROWS + self._parts[0].size // 2:
            self._joined()

    def note_lower_rates(self) -> None:
        self._added += 1

    def keep(self, chosen: Mask, new: Rows | None = None) -> None:
        """`chosen` is for the rows that `columns` gave, and then for the `new` ones."""
        (held,) = self._parts
        self._parts = [Frozen.joined([(held, chosen[: held.size]), (Frozen(new or {}), chosen[held.size :])])]
        self._added += 0 if new is None else _PART_COST

    def keep_groups(self, stays: Mask) -> None:
        """The groups that stay are numbered anew."""
        group = self.columns("group")["group"]
        if len(group):
            self._parts = [self._joined().with_column("group", (np.cumsum(stays, dtype=np.int32) - 1)[group])]
            self.keep(stays[group])

    def correct(self, corrected: Rows) -> Iterator[tuple[Ints, Column]]:
        """For each part that it changes, gives the groups of the changed rows and the outcomes of the overall ones."""
        for at, part in enumerate(self._parts):
            if not part.size or corrected["event"].min() > part.column("event").max():
                continue
            before = {name: part.column(name) for name in ("event", "outcome")}
            outcomes = corrected_outcomes(before, corrected)
            is_changed = outcomes != before["outcome"]
            if is_changed.any():
                self._parts[at] = part.with_column("outcome", outcomes)
                group = part.column("group")
                yield group[is_changed], outcomes[group == 0]

    def columns(self, *names: str) -> Rows:
        joined = self._joined()
        return {name: joined.column(name) if joined.size else np.zeros(0, np.int32) for name in names}

    def of(self, groups: Mask) -> Rows:
        """The rows of these groups, in the order of their time."""
        rows = self.columns("group", "time")
        chosen = np.flatnonzero(groups[rows["group"]])
        return self._joined().rows(chosen[np.argsort(rows["time"][chosen], kind="stable")])

    def in_slices(self) -> Iterator[Rows]:
        return self._joined().in_slices()

    def spill(self) -> None:
        first, *added = self._parts
        if sum(part.size + _PART_COST for part in added if part.size < FEWEST_ROWS) > first.size // 4:  # in memory
            self._joined()
        for part in self._parts:
            part.spill()

    def _joined(self) -> Frozen:
        if self._added:
            parts = [part for part in self._parts if part.size]
            kept = (thinning.is_kept(self._state, one.column("event"), one.column("group")) for one in parts)
            self._parts = [Frozen.joined(zip(parts, kept, strict=True))]
            self._added = 0
        return self._parts[0]


def kept_columns(rows: Rows) -> Rows:
    return select(rows, Role.PREDICTION | Role.SEGMENT | Role.OUTCOME, "event")


def as_kept(rows: Rows, chosen: Rows) -> Rows:
    """`chosen` has the position (`row`), the `group` and the `time` of each row to keep."""
    kept = take(kept_columns(rows), chosen["row"])
    return kept | {"group": chosen["group"].astype(np.int32), "time": chosen["time"]}


def earliest_times(rows: Rows, groups: int) -> Floats:
    times = np.full(groups, np.inf)
    np.minimum.at(times, rows["group"], rows["time"])
    return times


def latest_times(rows: Rows, groups: int) -> Floats:
    times = np.full(groups, -np.inf)
    np.maximum.at(times, rows["group"], rows["time"])
    return times


def count_of_rarest(outcomes: Column) -> int:
    """How many rows have the rarest outcome. Lists count as all different."""
    return int(np.unique(outcomes, return_counts=True)[1].min()) if len(outcomes) and outcomes.dtype != object else 1
