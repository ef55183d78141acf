"""Keeps a user's code from harming anything else."""

import logging
import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from monitor.columns import Floats
from monitor.decode.cells import MAX_NUMBER

log = logging.getLogger(__name__)

MOST_CALLS = 100  # for one batch, in the search for the pairs that make a function raise


@dataclass(frozen=True)
class Guard:
    name: str
    failures: Counter[str]

    def fail(self, kind: str, detail: str) -> None:
        """Logs the 1st, 10th, 100th... failure of each kind."""
        self.failures[kind] += 1
        count = self.failures[kind]
        if str(count).rstrip("0") == "1":
            log.warning("custom metric %s failed (%d so far): %s: %.300r", self.name, count, kind, detail)

    def losses(self, of_pairs: Callable[[slice], object], size: int) -> Floats:
        """A loss for each pair, NaN where it has none. A batch that raises is halved, to lose only the bad pairs."""
        losses = np.full(size, np.nan)
        spans = [(0, size)]
        failure = None
        for _ in range(MOST_CALLS):
            if not spans:
                break
            start, end = spans.pop()
            try:
                with np.errstate(all="ignore"):
                    found = np.asarray(of_pairs(slice(start, end)))
            except (Exception, SystemExit) as error:
                failure = failure or (type(error).__name__, str(error))
                middle = (start + end) // 2
                if middle > start:
                    spans += [(middle, end), (start, middle)]
                continue
            if found.shape == (end - start,) and found.dtype.kind in "fiub":
                losses[start:end] = found
            else:
                failure = "not one number for each pair", f"got {found.dtype} of shape {found.shape} for {end - start}"
        wrong = ~(np.abs(losses) <= MAX_NUMBER)
        if wrong.any():
            self.fail(*failure or ("not a finite number", f"{losses[wrong][0]} for {wrong.sum()} of {size} pairs"))
        return np.where(wrong, np.nan, losses)

    def value(self, compute: Callable[[], float]) -> float:
        try:
            found = float(compute())
            if math.isfinite(found):
                return found
            self.fail("not a finite number", str(found))
        except (Exception, SystemExit) as error:
            self.fail(type(error).__name__, str(error))
        return np.nan
