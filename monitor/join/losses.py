"""How much of the latest traffic the join has lost, and why. The alerts for a blind monitor read this."""

from collections.abc import Mapping

import numpy as np

from monitor.columns import Floats, Mask, Rows, column, concat, length, take, uniform
from monitor.config.values import DAY
from monitor.decode.batch import OUTCOME, PREDICTION, awaits_outcome
from monitor.join.stamps import stamps
from monitor.store.index import IdIndex
from monitor.store.ledger import Ledger
from monitor.store.records import ExpiredSample

# A share is kept as two of a stream's counts. They fade as more events come, not with time, so the loss of a daily
# batch stays in view until the next one.
LATEST = "latest_"
_MEMORY = 200  # events from before the last step
_PARTS = 1000  # of an event, since counts are whole numbers

_SAMPLE_SIZE = 1000
_SAMPLE_SECONDS = 90 * DAY  # for which an expired prediction's outcome is looked for, or three times `max_delay`


def note_loss(counts: dict[str, int], cause: str, lost: float, among: float) -> None:
    """Adds a step's events to the share, in which all earlier ones count as at most `_MEMORY`."""
    if not among:
        return
    part, whole = _keys(cause)
    kept = _MEMORY * _PARTS / max(counts.get(whole, 0), _MEMORY * _PARTS)
    counts[part] = round(kept * counts.get(part, 0) + lost * _PARTS)
    counts[whole] = round(kept * counts.get(whole, 0) + among * _PARTS)


def latest_loss(counts: Mapping[str, int], cause: str) -> tuple[float, float]:
    """How many events were lost, and among how many."""
    part, whole = _keys(cause)
    return counts.get(part, 0) / _PARTS, counts.get(whole, 0) / _PARTS


def _keys(cause: str) -> tuple[str, str]:
    return f"{LATEST}{cause}", f"{LATEST}{cause}_among"


class LateOutcomes:
    """Tells outcomes that come after `max_delay` from those that never come, by a sample of the expired predictions.

    Call its methods inside a transaction.
    """

    def __init__(self, ledger: Ledger, index: IdIndex, max_delay: float) -> None:
        self._ledger = ledger
        self._index = index
        self._lifetime = max(_SAMPLE_SECONDS, 3 * max_delay)
        self._sample = ledger.get(ExpiredSample) or ExpiredSample({})

    def sample_expiring(self, last: int) -> None:
        """Call it before the events up to this `seq` are dropped."""
        sample = self._sample  # its rate halves and doubles, to keep it between a quarter of its size and all of it
        for events in self._ledger.events.blocks.where({"waiting_predictions": 1}, {"last": last}):
            if length(sample.rows):
                sample.rows = take(sample.rows, sample.rows["arrival"] > events["arrival"][-1] - self._lifetime)
            if length(sample.rows) < _SAMPLE_SIZE / 4:
                sample.rate = min(2 * sample.rate, 1.0)
            drawn = (events["kind"] & (PREDICTION | OUTCOME) == PREDICTION) & awaits_outcome(events, events["kind"])
            drawn &= (events["met"] == 0) & (_draws(events) < sample.rate)
            sample.rows = concat([sample.rows, self._unanswered(take(events, drawn))])
            while length(sample.rows) > _SAMPLE_SIZE:
                sample.rate /= 2
                sample.rows = take(sample.rows, _draws(sample.rows) < sample.rate)
            self._ledger.put(sample)

    def look_among(self, events: Rows, pairs: int) -> None:
        """Notes the sampled predictions that these new events answer, beside the `pairs` that formed in time."""
        sample = self._sample
        counts = self._ledger.progress.counts
        is_answered = _is_answered(sample.rows, events) if length(sample.rows) else np.zeros(0, bool)
        late = int(is_answered.sum())
        if length(sample.rows) or latest_loss(counts, "expired")[0]:
            note_loss(counts, "expired", late, late + pairs * sample.rate)
        if late:
            sample.rows = take(sample.rows, ~is_answered)
            self._ledger.put(sample)

    def _unanswered(self, predictions: Rows) -> Rows:
        if not length(predictions):
            return {}
        rows = {name: predictions[name] for name in ("id_high", "seq", "arrival")}
        rows["prediction_time"] = stamps(predictions, "prediction_time")
        return take(rows, ~_is_answered(rows, self._ledger.events.read(self._index.find(predictions))))


def _is_answered(predictions: Rows, events: Rows) -> Mask:
    """Which predictions have an outcome among the events that is not stamped before them."""
    latest = np.full(length(predictions), -np.inf)
    ids, which = np.unique(predictions["id_high"], return_inverse=True)
    outcomes = take(events, (column(events, "kind", 0) & OUTCOME != 0) & np.isin(column(events, "id_high", 0), ids))
    if length(outcomes):
        np.maximum.at(latest, ids.searchsorted(outcomes["id_high"]), stamps(outcomes, "outcome_time"))
    is_answered: Mask = latest[which] >= predictions["prediction_time"]
    return is_answered


def _draws(rows: Rows) -> Floats:
    """A number from 0 to 1 for each row, which looks random."""
    return uniform(rows["id_high"] ^ rows["seq"])
