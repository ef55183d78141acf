"""Finds features that are missing, stuck or rescaled, in all predictions or in a slice. It needs no outcomes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from monitor.causes.evidence import FEWEST_ROWS, Sides
from monitor.causes.fields import Binned
from monitor.causes.search import ALL_ROWS, Search, Slice, rise
from monitor.columns import Floats, Ints, Mask, Rows, column, run_starts, split_by
from monitor.decode.features import CATEGORY, feature_column

LEAST_GAIN = 0.2  # in the share of rows with the symptom, over that in the worst healthy stretch
LEAST_FACTOR = 1.5  # of a change of scale
SURE = 30.0  # a score, as in `monitor.causes.search`

# A value that was common is stuck only if nearly all rows have it. Short of that, the mix may have changed.
NEARLY_ALL = 0.95
TIMES_AS_COMMON = 25

_FAR = 3.0  # times the largest healthy size, or the smallest divided by this
_LEVELS = np.array([0.1, 0.25, 0.4, 0.5, 0.6, 0.75, 0.9])

Symptom = Literal["missing", "stuck", "rescaled"]


@dataclass(frozen=True)
class BrokenInput:
    feature: str
    symptom: Symptom
    shows: Callable[[Floats], Mask]  # which of the feature's values have the symptom
    number: float = np.nan  # the value at which it is stuck, or the factor
    slice: Slice = ALL_ROWS
    before: float = 0.0  # the share of the slice's rows with the symptom
    now: float = 1.0

    def affects(self, rows: Rows, is_now: Mask) -> Mask:
        """The present rows that have the symptom, and the healthy ones to compare them with."""
        return self.slice.holds(rows) & (self.shows(column(rows, feature_column(self.feature))) | ~is_now)


def broken_inputs(features: Sequence[str], sides: Sides, fields: Sequence[Binned]) -> Iterator[BrokenInput]:
    """At most one for each feature. Its slice is sought among categories, since a fault follows a source of rows."""
    for feature in features:
        others = [one for one in fields if one.field.name != feature and len(one.field.edges) <= 2]
        found = _Feature(feature, sides, others).fault()
        if found:
            yield found


class _Feature:
    def __init__(self, name: str, sides: Sides, others: Sequence[Binned]) -> None:
        self._name = name
        self._sides = sides
        self._others = others
        self._now = sides.is_now
        self._values = column(sides.rows, feature_column(name))
        self._sizes = np.where((self._values < CATEGORY) & (self._values != 0), np.abs(self._values), np.nan)

    def fault(self) -> BrokenInput | None:
        return self._missing() or self._stuck() or self._rescaled() or self._far()

    def _missing(self) -> BrokenInput | None:
        found = self._spread(BrokenInput(self._name, "missing", np.isnan))
        return found if found and (found.now >= 3 * found.before or found.now >= NEARLY_ALL) else None

    def _stuck(self) -> BrokenInput | None:
        values, counts = np.unique(self._values[self._now & ~np.isnan(self._values)], return_counts=True)
        if not len(values):
            return None
        healthy = np.sort(self._values[~self._now])
        usual = (healthy.searchsorted(values, "right") - healthy.searchsorted(values)) / len(healthy)
        value = values[np.argmax(counts / np.count_nonzero(self._now) - usual)]
        found = self._spread(BrokenInput(self._name, "stuck", lambda values: values == value, value))
        if not found:
            return None
        is_novel = value < CATEGORY and len(np.unique(healthy)) > 20 and found.now >= TIMES_AS_COMMON * found.before
        if not (is_novel or found.now >= NEARLY_ALL):
            return None
        # A feature that follows the calendar or the weather often keeps one value for as long.
        return found if found.now >= self._longest_stay(found.slice) + LEAST_GAIN else None

    def _rescaled(self) -> BrokenInput | None:
        kept = ~np.isnan(self._sizes)
        if min(np.count_nonzero(kept & side) for side in (self._now, ~self._now)) < 3 * FEWEST_ROWS:
            return None
        logs = np.log(np.where(kept, self._sizes, 1.0))
        shift = logs[kept & self._now].mean() - logs[kept & ~self._now].mean()
        for part in self._places(np.sign(shift) * logs, kept):
            inside = part.holds(self._sides.rows) & kept
            # The time to explain may begin before the fault, or end after it.
            present = np.flatnonzero(inside & self._now)
            for rows in present[len(present) // 2 :], present:
                factor = self._factor(logs, inside, rows)
                if factor:
                    return BrokenInput(self._name, "rescaled", lambda values: values < CATEGORY, factor, part)
        return None

    def _factor(self, logs: Floats, inside: Mask, present: Ints) -> float | None:
        """By which all but one of the quantiles have moved, if that is further than they ever did."""
        healthy = inside & ~self._now
        before = logs[healthy]
        now = logs[present]
        if min(len(before), len(now)) < 3 * FEWEST_ROWS or len(np.unique(now)) < 5:
            return None
        shifts = np.quantile(now, _LEVELS) - np.quantile(before, _LEVELS)
        shift = np.median(shifts)
        is_even = np.sort(np.abs(shifts - shift))[-2] <= abs(shift) / 4
        keeps_signs = abs(np.mean(self._values[present] > 0) - np.mean(self._values[healthy] > 0)) < LEAST_GAIN
        is_sure = shift**2 >= SURE * before.var() * (1 / len(before) + 1 / len(now))
        if not (is_even and keeps_signs and is_sure and abs(shift) >= np.log(LEAST_FACTOR)):
            return None
        return float(np.exp(shift)) if abs(shift) >= 2 * self._widest_swing(logs, inside) else None

    def _far(self) -> BrokenInput | None:
        """Some of its values are of another order than any before."""
        healthy = self._sizes[~self._now & ~np.isnan(self._sizes)]
        if len(np.unique(healthy)) < 20:
            return None
        low, usual, high = np.quantile(healthy, [0.005, 0.5, 0.995])
        for start, end in (high * _FAR, CATEGORY), (0, low / _FAR):

            def shows(values: Floats, start: float = start, end: float = end) -> Mask:
                return (start < np.abs(values)) & (np.abs(values) < end)

            found = self._spread(BrokenInput(self._name, "rescaled", shows))
            if found:
                return replace(found, number=np.median(self._sizes[shows(self._values) & self._now]) / usual)
        return None

    def _spread(self, fault: BrokenInput) -> BrokenInput | None:
        """The fault with its slice, if the symptom has become far more common there than it ever was."""
        has_symptom = fault.shows(self._values)
        if np.count_nonzero(has_symptom & self._now) < FEWEST_ROWS:
            return None
        stretches = self._sides.stretches
        for part in self._places(has_symptom.astype(float), np.ones(len(has_symptom), bool)):
            inside = part.holds(self._sides.rows)
            healthy = inside[~self._now]
            if np.count_nonzero(healthy) < FEWEST_ROWS:
                continue  # a new source of rows has nothing to differ from
            before, now = (float(has_symptom[inside & side].mean()) for side in (~self._now, self._now))
            sizes = np.bincount(stretches, healthy)
            shares = np.bincount(stretches, healthy & has_symptom[~self._now]) / np.maximum(sizes, FEWEST_ROWS)
            pooled = has_symptom[inside].mean()
            variance = pooled * (1 - pooled) * (1 / sizes.sum() + 1 / np.count_nonzero(inside & self._now))
            if now >= shares.max() + LEAST_GAIN and (now - before) ** 2 >= (SURE + part.cost) * variance:
                return replace(fault, slice=part, before=before, now=now)
        return None

    def _places(self, target: Floats, kept: Mask) -> list[Slice]:
        """The slice to which a rise in the target is confined, if there is one; and then all rows."""
        spread = target[kept].std()
        if not (self._others and spread):
            return [ALL_ROWS]
        found = Search(self._others, self._now, kept, target / spread, rise).best(pairs_from=SURE / 2)
        if found.score - found.cost < SURE:
            return [ALL_ROWS]
        inside = found.holds(self._sides.rows)
        own = inside & kept
        rest = ~inside & kept
        if not ((own & ~self._now).any() and (rest & ~self._now).any()):
            return [ALL_ROWS]
        own_now = target[own & self._now].mean()
        rest_now = target[rest & self._now].mean()
        own_rise = own_now - target[own & ~self._now].mean()
        rest_rise = rest_now - target[rest & ~self._now].mean()
        # The others may be stuck too without a rise, if that value was always their rule.
        is_confined = rest_rise < own_rise / 3 and rest_now != own_now
        return [found, ALL_ROWS] if is_confined else [ALL_ROWS]

    def _longest_stay(self, part: Slice) -> float:
        """The largest share that any one value had in a healthy stretch."""
        inside = part.holds(self._sides.rows)[~self._now]
        stretches = self._sides.stretches[inside]
        values = self._values[~self._now][inside]
        order = np.lexsort((values, stretches))
        starts = run_starts(stretches[order], values[order])
        sizes = np.maximum(np.bincount(stretches), FEWEST_ROWS)
        return float((np.diff(starts, append=len(order)) / sizes[stretches[order][starts]]).max())

    def _widest_swing(self, logs: Floats, inside: Mask) -> float:
        """How far the median of a healthy stretch has been from that of them all."""
        healthy = logs[inside & ~self._now]
        parts = [healthy[rows] for _, rows in split_by(self._sides.stretches[inside[~self._now]])]
        medians = np.array([np.median(part) for part in parts if len(part) >= FEWEST_ROWS])
        return float(np.abs(medians - np.median(healthy)).max(initial=0))
