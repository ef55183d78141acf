"""Compares one window with its baseline, and says how much of the difference chance could explain."""

from collections.abc import Callable
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from monitor.alerts.sampling import Values, of_parts, remembered, sizes_of, standard_error, values
from monitor.baseline.baseline import BASELINE, progress_of
from monitor.baseline.bins import BINS, bin_counts, bins_of, psi, table_name
from monitor.baseline.cycle import FEWEST_ROWS, Hours, cycle_allowance
from monitor.columns import Floats, Ints, Mask
from monitor.config.values import DAY
from monitor.metrics.configured import ConfiguredMetric
from monitor.metrics.measure import samples
from monitor.windows.accumulators import Table
from monitor.windows.aggregates import Aggregates
from monitor.windows.parts import BLOCKS
from monitor.windows.segments import Segment

FALSE_ALARMS = 0.00135  # three standard errors, on one side

# How much worsening chance could explain in some groups, at so many standard errors. It is costly, so it is lazy.
Allowance = Callable[[float, Ints], Floats]


class WindowComparison(NamedTuple):
    """By group of the window. `baseline` is NaN where there is none."""

    value: Floats
    support: Floats
    baseline: Floats
    baseline_support: Floats
    worsening: Floats
    allowance: Allowance


def strictness(judged: int) -> float:
    """In standard errors, so that this many verdicts together are as seldom wrong as one alone (Bonferroni)."""
    return -NormalDist().inv_cdf(FALSE_ALARMS / max(judged, 1))


def matching(aggregates: Aggregates, baseline: Aggregates, by_group: Floats) -> Floats:
    """The baseline's values in the aggregates' order of groups; NaN where it lacks the segment."""
    padded = np.concatenate([by_group, np.full((1, *by_group.shape[1:]), np.nan)])
    key = "matching", id(baseline)
    if key not in aggregates.memo:  # which keeps the baseline too, so that no other takes its id
        aggregates.memo[key] = baseline, np.array([baseline.groups.get(one, -1) for one in aggregates.segments])
    matched: Floats = padded[aggregates.memo[key][1]]
    return matched


def badness(configured: ConfiguredMetric, value: Floats) -> Floats:
    return {"lower": value, "higher": -value, "zero": np.abs(value)}[configured.metric.better]


def with_segment(
    configured: ConfiguredMetric, aggregates: Aggregates, window: str, segment: Segment
) -> WindowComparison:
    value, support = values(configured, aggregates, window)

    def theirs(by_group: Floats) -> Floats:
        return np.full(len(value), by_group[aggregates.groups[segment]] if segment in aggregates.groups else np.nan)

    def allowance(z: float, groups: Ints) -> Floats:
        error = standard_error(configured, aggregates, window).size
        # A small segment can look steady by luck, so it is held to vary at least as the other does.
        own = np.fmax(error, theirs(error) * np.sqrt(theirs(support) / support))
        return z * np.hypot(own, theirs(error))[groups]

    worsening = badness(configured, value) - theirs(badness(configured, value))
    return WindowComparison(value, support, theirs(value), theirs(support), worsening, allowance)


def with_baseline(
    configured: ConfiguredMetric, aggregates: Aggregates, window: str, baseline: Aggregates
) -> WindowComparison:
    value, support = values(configured, aggregates, window)
    usual, usual_support = baseline_values(configured, aggregates, baseline)

    def allowance(z: float, groups: Ints) -> Floats:
        progress = progress_of(baseline)
        size = samples(aggregates, window)
        taken = matching(aggregates, baseline, progress.total("taken"))
        kept = matching(aggregates, baseline, samples(baseline, BASELINE))
        usual_error = matching(aggregates, baseline, standard_error(configured, baseline, BASELINE).size)
        own = standard_error(configured, aggregates, window).size
        own = np.where(np.isnan(own), usual_error * np.sqrt(kept / size), own)
        # The window varies at least as the baseline's blocks did; one shorter than a block has its own noise on top.
        blocks = size / (taken / BLOCKS)
        floor = usual_error**2 * BLOCKS / np.maximum(blocks, 1) + own**2 * np.maximum(1 - blocks, 0)
        allowed = (z * np.sqrt(np.maximum(own**2, floor) + usual_error**2))[groups]
        days = matching(aggregates, baseline, _days(progress))
        worse, rows = remembered(baseline, ("hours", configured), lambda: _hours(configured, baseline))
        for at, group in enumerate(groups.tolist()):
            theirs = baseline.groups[aggregates.segments[group]]
            hours = Hours(worse[:, theirs], rows[:, theirs], kept[group] * days[group] / taken[group])
            allowed[at] = cycle_allowance(allowed[at], hours, size[group], own[group], 3.0)
        return allowed

    worsening = badness(configured, value) - badness(configured, usual)
    return WindowComparison(value, support, usual, usual_support, worsening, allowance)


def baseline_values(configured: ConfiguredMetric, aggregates: Aggregates, baseline: Aggregates) -> Values:
    value, support = values(configured, baseline, BASELINE)
    return Values(matching(aggregates, baseline, value), matching(aggregates, baseline, support))


def follows_baseline(aggregates: Aggregates, window: str, baseline: Aggregates) -> Mask:
    """False while a window still holds pairs from before a reset, which another model predicted."""
    return ~(samples(aggregates, window) > matching(aggregates, baseline, progress_of(baseline).total("seen")))


def distribution(feature: str, aggregates: Aggregates, window: str, baseline: Aggregates) -> WindowComparison:
    """The PSI of predictions or of a feature."""
    counts = bin_counts(bins_of(aggregates, window, feature))
    usual = bin_counts(bins_of(baseline, BASELINE, feature))
    expected = matching(aggregates, baseline, usual)
    index = psi(counts, expected)
    size = counts.sum(1)
    kept = expected.sum(1)

    def allowance(z: float, groups: Ints) -> Floats:
        # By chance alone, the index is a chi-squared variable times 1/n + 1/m.
        freedom = np.maximum((counts + expected > 0).sum(1) - 1, 1)
        noise = (freedom + z * np.sqrt(2 * freedom) + z**2) * (1 / size + 1 / kept)
        progress = progress_of(baseline)
        table = baseline.parts[f"{BASELINE}/hours"][table_name(feature)]
        daily = matching(aggregates, baseline, progress.total("taken") / _days(progress))
        cells = table | {"group": table["part"] * len(usual) + table["group"]}
        hourly = bin_counts(Table(cells, 24 * len(usual))).reshape(24, len(usual), BINS)
        beyond_noise = psi(hourly, usual) - (usual > 0).sum(1) / hourly.sum(2)
        worst = matching(aggregates, baseline, np.fmax.reduce(beyond_noise, initial=0.0))
        # Less than a day's predictions may differ from the whole day as much as an hour of the baseline did.
        cycle = np.where((size < 0.9 * daily) & (kept >= FEWEST_ROWS), 1.5 * worst, 0)
        allowed: Floats = (np.sqrt(noise) + np.sqrt(cycle))[groups] ** 2
        return allowed

    return WindowComparison(index, size, np.where(kept > 0, 0.0, np.nan), kept, index, allowance)


def _days(progress: Table) -> Floats:
    days = np.ones(progress.size)
    np.maximum.at(days, progress["group"], progress["seconds"] / DAY)
    return days


def _hours(configured: ConfiguredMetric, baseline: Aggregates) -> tuple[Floats, Floats]:
    """By hour of the day, then group: how bad the baseline was, and its rows."""
    parts = baseline.parts[f"{BASELINE}/hours"]
    groups = len(baseline.segments)
    return badness(configured, of_parts(configured, parts, groups).value), sizes_of(parts, groups)
