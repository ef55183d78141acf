"""Compares the misses of the youngest cohorts with those that earlier cohorts had at the same ages."""

import math
from typing import NamedTuple

import numpy as np

from monitor.columns import Floats, Ints, Mask, Rows, take

REFERENCE_DAYS = 91
WEEK = 7  # the shortest reference, so that a weekly file has come twice

MARGIN = 1.2  # times the expected misses: less is not worth a page, however certain
EVIDENCE = 7.5  # the log likelihood ratio at which a stretch breaches: 3.9 standard errors beyond the margin
FEWEST_MISSES = 12  # fewer may all come from one stolen card


class Stretch(NamedTuple):
    """The cohorts of the last so many `days` before some day."""

    days: int
    predictions: float
    expected: float  # misses, by the end of that day
    reference: float  # how many times as many cohorts that rests on
    dispersion: float  # the variance of a cohort's misses over their mean. It is above 1 if they come in clusters

    def evidence(self, misses: float) -> float:
        """The log likelihood ratio of a higher rate than the margin allows, in a test of two Poisson counts."""
        if misses < FEWEST_MISSES or misses <= MARGIN * self.expected:
            return 0.0
        earlier = self.expected * self.reference
        share = MARGIN / (MARGIN + self.reference)
        total = misses + earlier
        ratio = misses * math.log(misses / (total * share))
        if earlier:
            ratio += earlier * math.log(earlier / (total * (1 - share)))
        return ratio / self.dispersion


class Triangle:
    """The misses that were known on each of some days, by the age of their cohort. The last day is the one to judge.

    Column 0 is the age of one day. A day's own cohort is left out, since its size is not known until the day ends.
    `is_healthy` says for each day from `first` on whether its cohort can serve as a reference.
    """

    def __init__(self, cohorts: Rows, misses: Rows, first: int, is_healthy: Mask, ages: int) -> None:
        size = len(is_healthy)
        cohorts = take(cohorts, (first <= cohorts["day"]) & (cohorts["day"] < first + size))
        exposures = np.stack([np.bincount(cohorts["day"] - first, cohorts[name], size) for name in ("count", "risk")])

        day = misses["hour"] // 24 - first
        cohort = misses["day"] - first
        inside = (cohort >= 0) & (day < size)
        cells = (cohort * (ages + 1) + day - cohort)[inside]
        by_age = np.bincount(cells, misses["count"][inside], size * (ages + 1)).reshape(size, -1).cumsum(axis=1)
        by_age = by_age * (exposures[0] > 0)[:, None]

        age = np.arange(1, ages + 1)
        made_on = np.arange(size)[:, None] - age
        self._known = np.where(made_on >= 0, by_age[made_on.clip(0), age], 0)
        self._exposures = np.where(made_on >= 0, exposures[:, made_on.clip(0)], 0)
        self._is_healthy = np.logical_and.accumulate((made_on >= 0) & is_healthy[made_on.clip(0)], axis=1)
        # Only on a day that brought misses is the count up to date, since they may come in a file once a week.
        self._has_news = np.bincount(day[inside], minlength=size) > 0

    def misses(self, days: int) -> float:
        """Of the last day's stretch."""
        return float(self._known[-1, :days].sum())

    def stretch(self, days: int) -> Stretch | None:
        """The one that ends on the last day. None if it is empty, or too few healthy cohorts come before it."""
        today = len(self._known) - 1
        earlier = np.flatnonzero(self._has_news & self._is_healthy[:, days - 1])
        earlier = earlier[earlier <= today - days]
        if not len(earlier):
            return None
        earlier = earlier[earlier > earlier[-1] - REFERENCE_DAYS]
        if earlier[-1] - earlier[0] < WEEK:
            return None

        # Neither more traffic, nor risk that the scores show, nor the day of the week is a fault.
        rates = self._rates(earlier, days)
        expected = self._expected(rates)
        alike = earlier[(today - earlier) % WEEK == 0]
        if len(alike):
            of_weekday = self._expected(self._rates(alike, days))
            expected = max(expected, of_weekday - math.sqrt(of_weekday / len(alike)))  # less its standard error
        covered = days + np.minimum(np.diff(earlier), days).sum()
        predictions = self._exposures[0, today, :days].sum()
        sizes = self._exposures[0, earlier, :days].mean() * days
        if not predictions or not sizes:
            return None
        reference = covered / days * sizes / predictions
        return Stretch(days, float(predictions), expected, float(reference), self._dispersion(earlier, rates))

    def _rates(self, earlier: Ints, days: int) -> Floats:
        """By exposure and age: the misses for each unit of it on these days."""
        exposures = self._exposures[:, earlier, :days].sum(axis=1)
        rates: Floats = self._known[earlier, :days].sum(axis=0) / np.where(exposures > 0, exposures, np.inf)
        return rates

    def _expected(self, rates: Floats) -> float:
        """The misses of the last day's stretch, under the exposure that excuses most."""
        return float((rates * self._exposures[:, -1, : rates.shape[1]]).sum(axis=1).max())

    def _dispersion(self, earlier: Ints, rates: Floats) -> float:
        """Pearson's estimate, under the exposure that fits best. A short history may have hidden its clusters."""
        days = rates.shape[1]
        known = self._known[earlier, :days]
        squares = ((known - rates[:, None] * self._exposures[:, earlier, :days]) ** 2).sum(axis=(1, 2)).min()
        estimate = squares / max(known.sum(), 1) * len(earlier) / (len(earlier) - 1)
        return float(max(1.0, estimate) * (1 + (WEEK / (earlier[-1] - earlier[0])) ** 2))
