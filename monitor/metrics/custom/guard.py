"""Keeps a user's code from harming anything else."""

import logging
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
        if str(count := self.failures[kind]).rstrip("0") == "1":
            log.warning("custom metric %s failed (%d so far): %s: %.300r", self.name, count, kind, detail)

    def losses(self, of_pairs: Callable[[slice], object], size: int) -> Floats:
        """A loss for each pair, NaN where it has none. A batch that raises is halved, to lose only the bad pairs."""
        losses, spans, failure = np.full(size, np.nan), [(0, size)], None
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
                spans += [(middle, end), (start, middle)] if middle > start else []
                continue
            if found.shape == (end - start,) and found.dtype.kind in "fiub":
                losses[start:end] = found
            else:
                failure = "not one number for each pair", f"got {found.dtype} of shape {found.shape} for {end - start}"
        if (wrong := ~(np.abs(losses) <= MAX_NUMBER)).any():
            self.fail(*failure or ("not a finite number", f"{losses[wrong][0]} for {wrong.sum()} of {size} pairs"))
        return np.where(wrong, np.nan, losses)

    def value(self, compute: Callable[[], float]) -> float:
        try:
            if np.isfinite(found := float(compute())):
                return found
            self.fail("not a finite number", str(found))
        except (Exception, SystemExit) as error:
            self.fail(type(error).__name__, str(error))
        return np.nan
