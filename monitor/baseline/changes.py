"""Watches a model's error pair by pair, and says when it changed and whether it is now worse than its baseline."""

import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

import msgspec
import numpy as np

from monitor import tasks
from monitor.baseline.baseline import Baseline, hour_of_day
from monitor.baseline.cycle import Hours, cycle_allowance
from monitor.baseline.detector import BLOCK, ChangeDetector, ChangeState, block_scale
from monitor.columns import Rows, length, take
from monitor.config import ModelConfig
from monitor.config.values import DAY
from monitor.store.records import DriftDetector
from monitor.tasks.abilities import Drifting

TASKS = tuple(name for name, task in tasks.TASKS.items() if issubclass(task, Drifting))

# A smaller worsening is not worth an alert, however certain it is.
MPE_MARGIN = 0.01  # absolute, since mpe is near 0 when all is well
LOSS_MARGIN = 0.05  # relative to the baseline, like most default alerts

# In standard errors.
Z = 4.0  # stricter than a window's 3, since this is judged again with every block
Z_STILL_WORSE = 3.0  # an alert stays on down to this, and to a third of its allowance, so that it does not flap
Z_BAD_HOURS = 2.0  # laxer than a window's 3: the detector would find even a faint daily cycle


@dataclass(frozen=True)
class Change:
    """Replicas send these to each other by the names of the fields."""

    signal: str  # see `Drifting.drift_signal`
    count: int
    at: float  # when the last was detected
    direction: int
    level: float  # the mean since then
    usual: float  # the baseline's mean
    samples: int
    evaluable: bool
    worse: bool  # beyond the margin, sampling error and the daily cycle
    still_worse: bool  # by enough to keep an alert on

    @property
    def text(self) -> str:
        if not self.count:
            return f"no change in {self.signal}"
        text = f"{self.signal} {'rose' if self.direction > 0 else 'fell'} to {self.level:.4g}"
        if not math.isnan(self.usual):
            text += f" from a usual {self.usual:.4g}"
        text += f" ({self.samples:,} {'scores' if self.signal == 'score' else 'pairs'})"
        if self.signal == "mpe":
            text += f": the model now predicts {'lower' if self.direction > 0 else 'higher'}"
        return text


def latest_change(changes: list[dict[str, Any]]) -> Change | None:
    """The change of the stream that is worst off, or else changed last, with the changes of all streams counted."""
    if not changes:
        return None
    first = max(changes, key=lambda one: (one["worse"], one["still_worse"], np.nan_to_num(one["at"]), one["samples"]))
    return replace(Change(**first), count=sum(one["count"] for one in changes))


class _Reference(NamedTuple):
    """The signal while the model was healthy."""

    mean: float = math.nan
    error: float = math.nan
    hours: Hours | None = None


class Changes:
    """One stream's change detector. For a task that has no drift signal it does nothing."""

    def __init__(self, model: ModelConfig, clock: str, stored: DriftDetector | None) -> None:
        task = tasks.task_of(model)
        self._task = task if isinstance(task, Drifting) else None
        self._loss_sign = task.loss_sign
        self._clock = clock
        self._signal = stored.signal if stored else None
        self._through = stored.through if stored else 0
        self._detector = ChangeDetector(
            msgspec.convert(stored, ChangeState, from_attributes=True) if stored else ChangeState()
        )

    def add(self, pairs: Rows) -> None:
        if not self._task:
            return
        pairs = take(pairs, pairs["seq"] > self._through)
        if not length(pairs):
            return
        self._signal = self._signal or self._task.drift_signal(pairs)
        self._through = int(pairs["seq"][-1])
        known = self._known_values(pairs, self._clock)
        self._detector.add(known["value"], known["time"])

    def relearn(self, ordered: Iterable[Rows]) -> None:
        """Forgets what it has seen, and reads these pairs instead."""
        self._detector = ChangeDetector(ChangeState())
        for pairs in filter(length, ordered) if self._signal else ():
            known = self._known_values(pairs, self._clock)
            self._detector.add(known["value"], known["time"])

    def state(self) -> DriftDetector:
        return DriftDetector(self._signal, self._through, **msgspec.structs.asdict(self._detector.state))

    def read(self, baseline: Baseline, memo: dict[object, Any]) -> list[dict[str, Any]]:
        """The stream's `Change` as plain values, once it has seen a pair. `memo` lasts as long as the baseline."""
        if not self._signal:
            return []
        state = self._detector.state
        if baseline.is_ready and self not in memo:
            memo[self] = self._of_baseline(baseline)
        reference = memo[self] if baseline.is_ready else _Reference(*state.before or ())
        level, error, size = self._detector.level()

        sign = self._loss_sign
        margin = LOSS_MARGIN * abs(reference.mean)
        may_be_worse = state.count > 0
        if self._signal == "mpe":  # it is worse on either side of 0
            sign = -1 if level < reference.mean else 1
            margin = MPE_MARGIN
            may_be_worse &= abs(level) > abs(reference.mean)
        worsening = sign * (level - reference.mean) if may_be_worse else 0.0
        allowance = Z * math.hypot(error, reference.error)
        if reference.hours and worsening > margin:
            hours = reference.hours._replace(badness=sign * reference.hours.badness)
            allowance = margin + cycle_allowance(allowance - margin, hours, size, error, Z_BAD_HOURS)

        change = Change(
            signal=self._signal,
            count=state.count,
            at=state.at,
            direction=state.direction,
            level=level,
            usual=reference.mean,
            samples=size,
            evaluable=bool(state.count or state.scale is not None),
            worse=bool(worsening > max(margin, allowance)),
            still_worse=bool(worsening > max(margin, allowance / 3, Z_STILL_WORSE * error)),
        )
        return [asdict(change)]

    def _known_values(self, pairs: Rows, clock: str) -> Rows:
        """The `value` and `time` of the pairs for which the signal is defined."""
        assert self._task and self._signal
        values = self._task.drift_values(self._signal, pairs)
        return take({"value": values, "time": pairs[clock]}, ~np.isnan(values))

    def _of_baseline(self, baseline: Baseline) -> _Reference:
        rows = baseline.overall()
        known = self._known_values(rows, "time")
        values = known["value"]
        if not len(values):
            return _Reference()
        block_means = values[: len(values) // BLOCK * BLOCK].reshape(-1, BLOCK).mean(axis=1)
        spread = max(float(values.std()), block_scale(block_means) * BLOCK**0.5)

        hour = hour_of_day(known["time"])
        kept = np.bincount(hour, minlength=24).astype(float)
        hourly_means = np.bincount(hour, values, 24) / np.maximum(kept, 1)
        progress = baseline.sample.progress
        days = max(1.0, baseline.sample.seconds_covered()[0] / DAY)
        hours = Hours(hourly_means, kept, share=length(rows) * days / progress["taken"][0])
        return _Reference(float(values.mean()), spread / len(values) ** 0.5, hours)
