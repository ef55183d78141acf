"""Watches a model's error pair by pair, and says when it changed and whether it is now worse than usual."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import msgspec
import numpy as np

from monitor.baseline.baseline import Baseline, hour_of_day
from monitor.baseline.cycle import cycle_allowance
from monitor.baseline.detector import BLOCK, Detector, State, block_scale
from monitor.columns import Floats, Rows, column, length, take
from monitor.config import ModelConfig
from monitor.config.values import DAY
from monitor.decode.tasks.binary import SCORE
from monitor.metrics import binary, multiclass_scores
from monitor.metrics.regression import percentage_error

TASKS = ("regression", "binary", "multiclass")
MPE_MARGIN, LOSS_MARGIN = 0.01, 0.05  # absolute, and relative
MOST_LOSS = 5.0
Z = 4.0  # stricter than for a window, since this is judged again with every block

_FRESH: list[Any] = [None, 0, {}]
_MEANINGS = {("mpe", 1): "now predicts lower", ("mpe", -1): "now predicts higher"}


@dataclass(frozen=True)
class Change:
    signal: str  # mpe, log_loss or error_rate
    count: int
    at: float  # when the last was detected
    direction: int
    level: float  # the mean since then
    usual: float
    samples: int
    evaluable: bool
    worse: bool  # beyond the margin, sampling error and the daily cycle
    still_worse: bool  # by enough to keep an alert on

    @property
    def text(self) -> str:
        if not self.count:
            return f"no change in {self.signal}"
        meaning = f": the model {_MEANINGS[self.signal, self.direction]}" if self.signal == "mpe" else ""
        usual = f" from a usual {self.usual:.4g}" if self.usual == self.usual else ""
        verb = "rose" if self.direction > 0 else "fell"
        return f"{self.signal} {verb} to {self.level:.4g}{usual} ({self.samples:,} pairs){meaning}"


def latest_change(changes: list[dict[str, Any]]) -> Change | None:
    """For several streams: the one that is worst off, or else changed last, with the changes of all counted."""
    if not changes:
        return None
    first = max(changes, key=lambda one: (one["worse"], one["still_worse"], np.nan_to_num(one["at"]), one["samples"]))
    return replace(Change(**first), count=sum(one["count"] for one in changes))


class Changes:
    def __init__(self, model: ModelConfig, clock: str, stored: list[Any] | None) -> None:
        self._model, self._clock = model, clock
        signal, through, state = stored or _FRESH
        self._signal: str | None = signal
        self._through: int = through
        self._detector = Detector(msgspec.convert(state, State))

    def add(self, pairs: Rows) -> None:
        if not length(pairs := take(pairs, pairs["seq"] > self._through)):
            return
        self._signal, self._through = self._signal or self._signal_for(pairs), int(pairs["seq"][-1])
        known = take(rows := {"value": self._values(pairs), "time": pairs[self._clock]}, ~np.isnan(rows["value"]))
        self._detector.add(known["value"], known["time"])

    def state(self) -> list[Any]:
        return [self._signal, self._through, self._detector.state]

    def read(self, baseline: Baseline, memo: dict[object, Any]) -> list[dict[str, Any]]:
        """`memo` lasts for as long as the baseline is the same."""
        if not self._signal:
            return []
        state, (level, error, size) = self._detector.state, self._detector.level()
        usual, usual_error, hours = *(state.before or (np.nan, np.nan)), None
        if baseline.is_ready:
            usual, usual_error, hours = memo[self] = memo.get(self) or self._usual(baseline)
        is_mpe = self._signal == "mpe"
        sign = -1 if is_mpe and level < usual else 1
        worsening = sign * (level - usual) if state.count and abs(level) > abs(usual) else 0.0
        margin, allowance = MPE_MARGIN if is_mpe else LOSS_MARGIN * usual, Z * float(np.hypot(error, usual_error))
        if hours and worsening > margin:
            allowance = margin + cycle_allowance(
                allowance - margin, sign * hours[0], hours[1], hours[2], size, error, 2.0
            )
        verdicts = (bool(worsening > max(margin, limit)) for limit in (allowance, max(allowance / 3, 3 * error)))
        evaluable = bool(state.count or state.scale is not None)
        change = Change(self._signal, state.count, state.at, state.direction, level, usual, size, evaluable, *verdicts)
        return [asdict(change)]

    def _usual(self, baseline: Baseline) -> tuple[float, float, Any]:
        rows, progress = baseline.overall(), baseline.sample.progress
        values = self._values(rows)
        values, hour = values[known := ~np.isnan(values)], hour_of_day(rows["time"][known])
        if not len(values):
            return np.nan, np.nan, None
        means = values[: len(values) // BLOCK * BLOCK].reshape(-1, BLOCK).mean(axis=1)
        error = max(float(values.std()), block_scale(means) * BLOCK**0.5) / len(values) ** 0.5
        kept = np.bincount(hour, minlength=24)
        days = max(1.0, abs(progress["end"][0] - progress["start"][0]) / DAY)
        hours = np.bincount(hour, values, 24) / np.maximum(kept, 1), kept, length(rows) * days / progress["taken"][0]
        return float(values.mean()), error, hours

    def _signal_for(self, pairs: Rows) -> str:
        model = self._model
        if model.task == "regression":
            return "mpe"
        if model.task == "binary":
            scored = model.scores == "probability" and column(pairs, "form", SCORE)[0] == SCORE
        else:
            scored = "probabilities" in pairs and pairs["probabilities"][0]
        return "log_loss" if scored else "error_rate"

    def _values(self, pairs: Rows) -> Floats:
        """Bounded, so that one outcome near zero or one confident miss is not a change."""
        model, is_binary = self._model, self._model.task == "binary"
        if self._signal == "mpe":
            return percentage_error(pairs, model.zero_guard).clip(-1, 1)
        if self._signal == "log_loss":
            losses = binary.LOG_LOSS if is_binary else multiclass_scores.LOG_LOSS
            return losses.value(pairs).clip(max=MOST_LOSS)
        chosen = binary.decisions(pairs, model.threshold) if is_binary else pairs["prediction"]
        return np.where(chosen == pairs["outcome"], 0.0, 1.0)
