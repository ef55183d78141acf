"""Keeps a user's code from harming anything else."""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from monitor.columns import Column, Floats
from monitor.config.tasks import CustomMetric
from monitor.decode.cells import MAX_NUMBER
from monitor.errors import StoreError
from monitor.metrics.custom.processes import CutOffError, RaisedError

log = logging.getLogger(__name__)

MOST_CALLS = 100  # for one batch, in the search for the pairs that make a function raise
REST = 60  # after a function is cut off, times its `timeout`: so one that always hangs costs little of its model's time


@dataclass(frozen=True)
class Guard:
    name: str
    spec: CustomMetric

    def fail(self, kind: str, detail: str) -> None:
        """Logs the 1st, 10th, 100th... failure of each kind."""
        self.spec.failures[kind] += 1
        count = self.spec.failures[kind]
        if str(count).rstrip("0") == "1":
            log.warning("custom metric %s failed (%d so far): %s: %.300r", self.name, count, kind, detail)

    def losses(self, of_pairs: Callable[[slice], Column], size: int) -> Floats:
        """A loss for each pair, NaN where it has none. A batch that raises is halved, to lose only the bad pairs."""
        losses = np.full(size, np.nan)
        spans = [(0, size)]
        failure: tuple[str, ...] | None = None
        if any(time.monotonic() < moment for moment in self.spec.rests_until):
            spans = []
            failure = "cut off", "it is not called for a while"
        for _ in range(MOST_CALLS):
            if not spans:
                break
            start, end = spans.pop()
            try:
                found = of_pairs(slice(start, end))
            except CutOffError as error:
                rest = REST * self.spec.timeout
                self.spec.rests_until[:] = [time.monotonic() + rest]
                failure = "cut off", f"{error}, and is not called for {rest:g} s"
                break
            except OSError as error:  # not its fault, so no pair is left out: the work is tried again
                raise StoreError(f"cannot start a process for the custom metric {self.name}: {error}") from error
            except RaisedError as error:
                failure = failure or error.args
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
