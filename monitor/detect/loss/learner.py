"""Learns each group's healthy mean score and its limits, from the periods in which the group had no breach."""

import numpy as np

from monitor.columns import Column, Floats, Ints, Mask, padded, run_starts
from monitor.detect.loss.episodes import ACTUAL, EXPECTED
from monitor.detect.loss.fit import MOST_RATIO
from monitor.detect.loss.held import held_down, note_limits, release
from monitor.detect.loss.history import HealthySums, Sums, added, exact
from monitor.detect.loss.limits import Limits, learn_limits
from monitor.detect.loss.scores import LOSS, Sizes
from monitor.detect.loss.stretches import POSITION
from monitor.store.detection import WatchState

FEWEST_FOR_MEAN = 16  # pairs
RESET_PAIRS = 256  # after a reset, the mean from before it weighs as much as this many new pairs

# Short stretches cost most and matter least where pairs come fast. So the shortest doubles with the daily volume, from
# so many pairs of the model and of the group, up to 256 pairs: about a minute's worth.
BUSY_MODEL = 4096
BUSY_GROUP = 256
HIGHEST_LOWEST_LEVEL = 6

# `WatchState.by_group`, with the value that a new group has.
_BY_GROUP = {
    "since": 0.0,  # the position before which no stretch may begin
    "tainted": 0.0,  # 1 if it has had an open breach today
    "onset": np.inf,  # of the period's earliest breach, among all pairs
    "actual": 0.0,  # the totals at the start of the period
    "expected": 0.0,
    "day_pairs": 0.0,
    "day_total": 0.0,  # of the `LOSS` score
    "last_day_pairs": 0.0,
    "last_day_mean": np.nan,
    "lowest_level": 0.0,
}
_NO_LIMITS = Limits(np.zeros(0), np.zeros(0), np.zeros(0, bool))


class Learner:
    """A period's sums join the history when it ends. `relearn` then gives the means and limits for the next."""

    def __init__(self, state: WatchState, by_segment: bool, is_signed: bool) -> None:
        self._state = state
        self._by_segment = by_segment
        self._is_signed = is_signed
        self._history = HealthySums(state.history)
        self._means = np.zeros(0)  # by group and score
        self._limits = _NO_LIMITS
        self._rival_factors = np.zeros(0)
        self.lacks_mean: Mask = np.zeros(0, bool)
        self._grow(self.group_count or 1)

    @property
    def group_count(self) -> int:
        return len(self._state.by_group.get("since", ()))

    @property
    def lowest_levels(self) -> Ints:
        return self._state.by_group["lowest_level"].astype(np.intp)

    @property
    def is_tainted(self) -> bool:
        return bool(self._state.by_group["tainted"].any())

    @property
    def onset(self) -> float:
        return float(self._state.by_group["onset"].min())

    @property
    def judged_groups(self) -> int:
        return sum(bool(np.isfinite(limit).any()) for limit in self._limits.limit)

    @property
    def is_mature(self) -> Mask:
        return self._limits.is_mature

    @property
    def rival_factors(self) -> Floats:
        """By group: the healthy loss of the model, and that of its benchmark, as multiples of the expected. Or NaN."""
        return padded(self._rival_factors, (self.group_count, 2), np.nan)

    @property
    def young_and_tainted(self) -> list[int]:
        is_young = padded(self.is_mature, (self.group_count,)) == 0
        return [int(group) for group in np.flatnonzero(self._state.by_group["tainted"] * is_young)]

    def limits_for(self, levels: int, scores: int) -> Limits:
        shape = self.group_count, levels, scores
        limit, spread, is_mature = self._limits
        self._limits = Limits(padded(limit, shape, np.inf), padded(spread, shape, np.inf), is_mature)
        return self._limits

    def add_pairs(self, group: Ints, counts: Ints, scores: list[Floats]) -> list[Floats]:
        """Returns each pair's excesses over its group's means, or zeros while a segment has none."""
        self._grow(len(counts))
        # The scores of all pairs together are centred already.
        means = padded(self._means, (len(counts), len(scores)), np.nan if self._by_segment else 0.0)
        self.lacks_mean = np.isnan(means[:, LOSS])
        if len(counts) == 1:
            excesses = [score - mean for score, mean in zip(scores, means[0], strict=True)]
        else:
            excesses = [score - mean.take(group) for score, mean in zip(scores, means.T, strict=True)]
        if counts[self.lacks_mean].any():
            excesses = [np.nan_to_num(excess) for excess in excesses]

        def total(values: Floats) -> Column:
            return values.sum(keepdims=True) if len(counts) == 1 else np.bincount(group, values, len(counts))

        sums = {"mean_pairs": counts * 1.0, "pairs": counts * 1.0 * ~self.lacks_mean}
        sums |= {name: np.empty(means.shape) for name in ("totals", "squares", "upper_cubes")}
        for at, (score, excess) in enumerate(zip(scores, excesses, strict=True)):
            powers = excess * excess
            sums["totals"][:, at] = total(score)
            sums["squares"][:, at] = total(powers)
            powers *= excess
            sums["upper_cubes"][:, at] = total(np.maximum(powers, 0, out=powers))
        self._state.period = added(self._state.period, sums)
        self._state.by_group["day_pairs"] += counts
        self._state.by_group["day_total"] += sums["totals"][:, LOSS]
        return excesses

    def add_rivals(self, group: Ints, rivals: list[Floats]) -> None:
        sums = np.stack([np.bincount(group, values, self.group_count) for values in rivals], axis=1)
        self._state.period = added(self._state.period, {"rivals": sums})

    def add_stretches(self, cells: Ints, is_new: Mask, is_healthy: Mask, excess: Floats, limit: Floats) -> None:
        """`cells` ascend, and number each stretch's group and level.

        `is_new` leaves out those that reach into an earlier breach, and `is_healthy` those after today's opening.
        """
        state = self._state
        shape = self._limits.limit.shape
        starts = run_starts(cells)
        where = np.divmod(cells[starts], shape[1])
        sums = {"stretches": np.zeros(shape[:2]), "upper_squares": np.zeros(shape)}
        sums["stretches"][where] = np.add.reduceat(is_new, starts, dtype=float)
        sums["upper_squares"][where] = np.add.reduceat(np.maximum(excess.T, 0) ** 2 * is_new, starts, axis=1).T
        state.period = added(state.period, sums)

        # A day that ended in a breach still shows that days can reach the limit, but not how far past it they go.
        state.peaks = padded(state.peaks, shape, -np.inf)
        reached = np.minimum(excess, limit).T
        reached[:, ~is_healthy] = -np.inf
        state.peaks[where] = np.maximum(state.peaks[where], np.maximum.reduceat(reached, starts, axis=1).T)

    def taint(self, group: int, onset: float) -> None:
        """A breach has opened: today's sums are not to be learned, nor those since its onset to be kept."""
        by_group = self._state.by_group
        by_group["tainted"][group] = 1
        by_group["onset"][group] = min(by_group["onset"][group], onset)

    def excuse(self, group: int) -> None:
        """The period is to be learned after all."""
        self._state.by_group["tainted"][group] = 0
        self._state.by_group["onset"][group] = np.inf

    def usual_loss(self, group: int, among_all: float) -> float:
        """The group's healthy loss, for predictions that would have this loss among all pairs."""
        history = self._history.total()
        actual, expected = history["losses"][group]
        if self._is_signed:
            return among_all + float((actual - expected) / max(history["pairs"][group], 1))
        return among_all * (float(actual / expected) if expected > 0 else 1.0)

    def end_period(self, start: int, end: int, ends_day: bool, is_healthy: bool, overall_onset: float) -> None:
        state = self._state
        by_group = state.by_group
        onsets = np.minimum(by_group["onset"], overall_onset)
        for group in np.flatnonzero(onsets < np.inf).tolist():
            self._history.forget(slice(group, group + 1), onsets[group])
        by_group["onset"][:] = np.inf

        is_bad = (by_group["tainted"] > 0) | (not is_healthy)
        sums = state.period
        state.period = {}
        if sums:
            sums["losses"] = self._end_losses()
            sums |= self._end_day(is_bad) if ends_day else {}
            for name, values in sums.items():
                if not name.startswith("peak"):
                    values[is_bad] = 0
            self._history.append(start, end, sums)
        if ends_day:
            by_group["tainted"][:] = 0
        by_group["tainted"][list(state.episodes)] = 1

        volume = np.maximum(by_group["day_pairs"], by_group["last_day_pairs"])
        doublings = np.log2(np.minimum(volume.sum() / BUSY_MODEL, volume / BUSY_GROUP).clip(1))
        by_group["lowest_level"] = np.minimum(np.floor(doublings), HIGHEST_LOWEST_LEVEL)

    def relearn(self, sizes: Sizes, has_period_ended: bool) -> None:
        state = self._state
        history = self._history.total()
        if not history:
            return
        if "rivals" in history:
            self._rival_factors = _rival_factors(history)
        pairs = history["mean_pairs"][:, None]
        unknown = np.nan if self._by_segment else 0.0
        self._means = np.where(pairs >= FEWEST_FOR_MEAN, exact(history["totals"] / np.maximum(pairs, 1)), unknown)
        learned = learn_limits(added(history, _no_days(history["upper_squares"].shape)), sizes, self._by_segment)
        known = slice(len(pairs))
        if has_period_ended:
            note_limits(state.held_limits, learned.usual, state.stretches.totals[known, POSITION])
        usual = held_down(state.held_limits, learned.usual, state.by_group["last_day_pairs"][known])
        usual = np.minimum(usual, learned.ceiling)
        limit = np.where(learned.is_mature[:, None, None], np.maximum(learned.floor, usual), learned.floor)
        self._limits = Limits(limit, learned.spread, learned.is_mature)

    def shift_means(self, shifts: Floats, position: int) -> None:
        """Moves the healthy means, and makes them light enough for new pairs to move them further."""
        history = self._history.total()
        self._state.period = {}
        self._end_losses()
        release(self._state.held_limits, slice(None))
        self._state.peaks[:] = -np.inf
        for name in "tainted", "onset", "day_pairs", "day_total", "last_day_mean":
            self._state.by_group[name][:] = _BY_GROUP[name]
        if history:
            pairs = history["mean_pairs"]
            means = history["totals"] / np.maximum(pairs, 1)[:, None] + shifts[: len(pairs)]
            pairs = np.minimum(pairs, RESET_PAIRS)
            # One span from the very start, so that no later breach takes it back.
            self._state.history[:] = []
            self._history.append(-position, position, history | {"mean_pairs": pairs, "totals": means * pairs[:, None]})

    def forget(self, group: int) -> None:
        self._history.forget(slice(group, group + 1))
        self._state.peaks[group : group + 1] = -np.inf
        release(self._state.held_limits, slice(group, group + 1))
        for name, new in _BY_GROUP.items():
            self._state.by_group[name][group : group + 1] = new

    def _grow(self, count: int) -> None:
        by_group = self._state.by_group
        if count > self.group_count:
            by_group |= {
                name: padded(by_group.get(name, np.zeros(0)), (count,), new) for name, new in _BY_GROUP.items()
            }

    def _end_losses(self) -> Floats:
        """By group: the period's sum of losses, and of expected ones."""
        by_group = self._state.by_group
        totals = self._state.stretches.totals
        actual = totals[:, ACTUAL] - by_group["actual"]
        expected = totals[:, EXPECTED] - by_group["expected"]
        by_group |= {"actual": totals[:, ACTUAL].copy(), "expected": totals[:, EXPECTED].copy()}
        return np.column_stack([actual if self._is_signed else np.minimum(actual, MOST_RATIO * expected), expected])

    def _end_day(self, is_bad: Mask) -> Sums:
        """The sums that count days: each one's worst stretches, and the step from the last day's mean."""
        state = self._state
        by_group = state.by_group
        has_peak = np.isfinite(state.peaks)
        peaks = np.where(has_peak, state.peaks, 0)
        has_pairs = by_group["day_pairs"] > 0
        mean = np.where(has_pairs, by_group["day_total"] / np.maximum(by_group["day_pairs"], 1), np.nan)
        step = mean - by_group["last_day_mean"]

        by_group["last_day_mean"] = np.where(is_bad, np.nan, np.where(has_pairs, mean, by_group["last_day_mean"]))
        by_group["last_day_pairs"] = by_group["day_pairs"].copy()
        by_group["day_pairs"][:] = 0
        by_group["day_total"][:] = 0
        state.peaks[:] = -np.inf
        return {
            "days": has_pairs * 1.0,
            "peak_days": has_peak[..., LOSS] * 1.0,
            "peaks": peaks,
            "peak_squares": peaks**2,
            "steps": np.isfinite(step) * 1.0,
            "step_squares": np.nan_to_num(step) ** 2,
        }


@np.errstate(all="ignore")
def _rival_factors(history: Sums) -> Floats:
    actual, expected = history["losses"].T
    _, loss, benchmark_loss = padded(history["rivals"], (len(actual), history["rivals"].shape[1])).T
    return np.column_stack([actual / expected, actual / expected * benchmark_loss / loss])


def _no_days(shape: tuple[int, ...]) -> Sums:
    """Zeros for `_end_day`'s sums: a history may have none yet, or have them for fewer groups and levels."""
    axes = {"days": 1, "steps": 1, "step_squares": 1, "peak_days": 2, "peaks": 3, "peak_squares": 3}
    return {name: np.zeros(shape[:count]) for name, count in axes.items()}
