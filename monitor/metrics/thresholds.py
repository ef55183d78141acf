"""What each threshold would make of a set of scores, and which is best for a goal."""

import re
from dataclasses import dataclass

import numpy as np

from monitor.columns import Floats, Ints, Rows
from monitor.windows.accumulators.scores import Curves

_NUMBER = r"(\d{1,9}(?:\.\d+)?)"


@dataclass(frozen=True)
class Goal:
    """Written `f1`, `f0.5`, `mcc`, or `cost:1:5` for the costs of a false positive and of a false negative."""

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
        """An undefined F-score or MCC counts as 0, so that every threshold can be compared."""
        if self.name == "mcc":
            above, below = tp * tn - fp * fn, np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))
        elif self.sign < 0:
            above, below = self.numbers[0] * fp + self.numbers[1] * fn, tp + fp + fn + tn
        else:
            above = (1 + self.numbers[0] ** 2) * tp
            below = above + self.numbers[0] ** 2 * fn + fp
        value: Floats = np.divide(above, below, out=np.zeros_like(above), where=below > 0)
        return value


def best_cuts(scores: Rows, goal: Goal) -> tuple[Ints, Floats]:
    """The groups of a merged table of scores, and for each the lowest score that should be a positive decision."""
    curves = Curves(scores)
    positive, negative = (np.repeat(curves.total(scores[name]), curves.sizes) for name in ("positive", "negative"))
    fn, tn = positive * curves.share_below(scores["positive"]), negative * curves.share_below(scores["negative"])
    # Rounded, so that of equally good cuts the lowest wins, whatever the order in which the sums were made.
    merit = np.round(goal.sign * goal.value((positive - fn).clip(0), (negative - tn).clip(0), fn, tn), 11)
    most = np.maximum.reduceat(merit, curves.starts)
    best = np.flatnonzero(merit == np.repeat(most, curves.sizes))
    cuts = scores["score"][best[np.searchsorted(best, curves.starts)]]
    zeros, last = np.zeros(len(most)), curves.starts + curves.sizes - 1
    choosing_none = np.round(goal.sign * goal.value(zeros, zeros, positive[last], negative[last]), 11)
    return scores["group"][last], np.where(choosing_none > most, np.nextafter(scores["score"][last], np.inf), cuts)
