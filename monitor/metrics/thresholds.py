"""What each threshold would make of a set of scores, and which is best for a goal."""

import re
from dataclasses import dataclass

import numpy as np

from monitor.columns import Floats, Ints, Rows
from monitor.windows.accumulators.scores import Curves

_NUMBER = r"(\d{1,9}(?:\.\d+)?)"


@dataclass(frozen=True)
class Goal:
    """What a threshold should serve: `f1`, `f0.5`, `mcc`, or `cost:1:5` for a false positive and a false negative."""

    name: str
    numbers: tuple[float, ...]

    @classmethod
    def parse(cls, name: str) -> "Goal":
        found = re.fullmatch(f"mcc|f{_NUMBER}|cost:{_NUMBER}:{_NUMBER}", name.lower())
        numbers = tuple(float(number) for number in found.groups() if number) if found else (0.0,)
        if not all(numbers):
            raise ValueError(
                f"{name[:50]!r} is not a goal; write mcc, an F-score (f1, f2, f0.5), or the costs of a false positive "
                "and of a false negative (cost:1:5), with numbers above 0"
            )
        return cls(name.lower(), numbers)

    @property
    def sign(self) -> int:
        """1 if higher is better, -1 if lower is."""
        return -1 if self.name.startswith("cost") else 1

    def value(self, tp: Floats, fp: Floats, fn: Floats, tn: Floats) -> Floats:
        """The goal's value. An undefined F-score or MCC counts as 0, so that every threshold can be compared."""
        if self.name == "mcc":
            numerator = tp * tn - fp * fn
            denominator = np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))
        elif self.sign < 0:
            fp_cost, fn_cost = self.numbers
            numerator = fp_cost * fp + fn_cost * fn
            denominator = tp + fp + fn + tn
        else:
            (beta,) = self.numbers
            numerator = (1 + beta**2) * tp
            denominator = numerator + beta**2 * fn + fp
        value: Floats = np.divide(numerator, denominator, out=np.zeros_like(numerator), where=denominator > 0)
        return value


def best_cuts(scores: Rows, goal: Goal) -> tuple[Ints, Floats]:
    """The groups of a merged table of scores, and for each the lowest score that should be a positive decision."""
    curves = Curves(scores)
    # Each goal gains from a negative left out and from a positive taken in. So only some cuts can be the best.
    has_positives = scores["positive"] > 0
    has_negatives = scores["negative"] > 0
    is_candidate = has_positives | ~has_negatives
    is_candidate[1:] &= (has_negatives | ~has_positives)[:-1]
    is_candidate[curves.starts] = True
    candidates = np.flatnonzero(is_candidate)
    starts = candidates.searchsorted(curves.starts)
    sizes = np.diff(starts, append=len(candidates))

    positive = curves.total(scores["positive"])
    negative = curves.total(scores["negative"])
    fn = curves.below(scores["positive"])[candidates]
    tn = curves.below(scores["negative"])[candidates]
    merits = _merit(goal, (positive.repeat(sizes) - fn).clip(0), (negative.repeat(sizes) - tn).clip(0), fn, tn)
    most = np.maximum.reduceat(merits, starts)
    best = np.flatnonzero(merits == most.repeat(sizes))
    cuts = scores["score"][candidates[best[np.searchsorted(best, starts)]]]

    # A cut above every score makes no positive decision, which may be best of all.
    last = curves.starts + curves.sizes - 1
    zeros = np.zeros(len(most))
    choosing_none = _merit(goal, zeros, zeros, positive, negative)
    return scores["group"][last], np.where(choosing_none > most, np.nextafter(scores["score"][last], np.inf), cuts)


def _merit(goal: Goal, tp: Floats, fp: Floats, fn: Floats, tn: Floats) -> Floats:
    """The goal's value, with higher better. It is rounded, so that of equal cuts the lowest wins in any summation."""
    return np.round(goal.sign * goal.value(tp, fp, fn, tn), 11)
