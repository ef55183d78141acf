"""The multiclass task's traits, and how its events are read."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from monitor.columns import Column, Floats, Rows, concat, length, run_starts, take
from monitor.decode.cells import Cells
from monitor.decode.nested import Nested, in_order, read_probabilities, split
from monitor.metrics.configured import ConfiguredMetric
from monitor.metrics.custom.inputs import CustomInputs
from monitor.metrics.misfit import below_chance
from monitor.ragged import places
from monitor.tasks.abilities import MOST_LOG_LOSS, Calibrators, Drifting, Estimable, capped_log_loss
from monitor.tasks.base import Shown, Task
from monitor.tasks.multiclass import decision_metrics, score_metrics
from monitor.tasks.multiclass.decision_metrics import CONFUSION
from monitor.tasks.multiclass.estimates import Expected, expected_against_rest, expected_by_class, expected_confusion
from monitor.tasks.multiclass.pairs import (
    PROBABILITY,
    ROUNDING,
    has_probabilities,
    is_outcome,
    named_probabilities,
    outcome_probability,
    probabilities,
    write_probabilities,
)
from monitor.tasks.multiclass.score_metrics import AGAINST_REST, UNSCORED
from monitor.windows.accumulators import Accumulator, weights

MOST_CALIBRATORS = 20  # more classes than this share one, since each would have too few outcomes for its own
MOST_SHARED_ROWS = 500_000  # bounds the time to fit a shared one
MOST_ESTIMATED_CLASSES = 30  # whose confusion matrix is estimated cell by cell

_EXPECTED_TERMS = {CONFUSION.name: expected_confusion, AGAINST_REST.name: expected_against_rest}


class Multiclass(Task, CustomInputs, Drifting, Estimable):
    keys = ("classes", "custom_metrics")
    class_count = "listed"
    is_scalar = True
    metrics = decision_metrics.METRICS | score_metrics.METRICS
    main_metrics = ("accuracy", "macro_f1", "log_loss")
    worst_loss = MOST_LOG_LOSS
    loss_name = "log loss"
    censorable_metrics = ("accuracy", "error_rate", "log_loss")
    distribution = "classes"
    drift_subject = "loss"
    spellings = {"auc": "AUC", "f1": "F1", "mcc": "MCC", "qwk": "QWK"}
    pictures = ("confusion", "classes")
    pair_metrics = ("log_loss", "accuracy")

    def predictions(self, cells: dict[str, Cells]) -> Rows:
        given = cells.get(self.model.fields.prediction)
        if not given:
            return {}
        nested = split(given, self.classes)
        chosen = self.classes.positions(nested.plain) if nested.plain else np.full(len(given.values), np.nan)
        items = self._probabilities(nested)
        if not length(items):
            return {"prediction": chosen}
        likeliest = _likeliest(items)
        chosen[likeliest["row"]] = likeliest["class"]
        return {"prediction": chosen, "probabilities": nested.pack(items, PROBABILITY)}

    def outcomes(self, cells: Cells) -> Column:
        return self.classes.positions(cells)

    def write_predictions(self, rows: Rows) -> dict[str, list[Any]]:
        chosen = self.write_classes(rows["prediction"])
        if "probabilities" not in rows:
            return {"prediction": chosen}
        spread = write_probabilities(rows["probabilities"], self.class_names)
        return {"prediction": [one or name for one, name in zip(spread, chosen, strict=True)]}

    def write_outcomes(self, outcomes: Column) -> list[Any]:
        return self.write_classes(outcomes)

    def loss(self, pairs: Rows) -> Floats:
        """The capped log loss of probabilities; for a bare class, 1 if it was wrong."""
        return np.where(has_probabilities(pairs), _log_losses(pairs), _errors(pairs))

    def mean_loss_name(self, pairs: Rows) -> str:
        return self.loss_name if has_probabilities(pairs).any() else "error rate"

    def signal(self, rows: Rows) -> Floats:
        """The top probability, or the position of a bare class."""
        signal = rows["prediction"].astype(float)
        items = probabilities(rows)
        chosen = take(items, items["class"] == rows["prediction"][items["row"]])
        signal[chosen["row"]] = chosen["probability"]
        return signal

    def misfit(self, pairs: Rows) -> str | None:
        return below_chance(pairs["prediction"], pairs["outcome"])

    def has_only_classes(self, pairs: Rows) -> bool:
        return not has_probabilities(pairs).any()

    def example_events(self) -> list[dict[str, Any]]:
        first, *_, last = self.class_names
        return [self._event(first, first), self._event(first, last)]

    def show(self, pair: Rows) -> tuple[Shown, Shown]:
        prediction = self.class_names[int(pair["prediction"][0])]
        if has_probabilities(pair)[0]:
            prediction += f" ({self.signal(pair)[0]:.0%})"
        return prediction, self.class_names[int(pair["outcome"][0])]

    def drift_signal(self, pairs: Rows) -> str:
        return "log_loss" if has_probabilities(pairs)[0] else "error_rate"

    def drift_values(self, signal: str, pairs: Rows) -> Floats:
        return _errors(pairs) if signal == "error_rate" else _log_losses(pairs)

    def calibration_sets(self, pairs: Rows) -> list[Rows]:
        items = probabilities(pairs)
        if not length(items):
            return []
        outcome = is_outcome(pairs, items).astype(float)
        rows = {"score": items["probability"], "outcome": outcome, "weight": weights(pairs)[items["row"]]}
        if len(self.class_names) > MOST_CALIBRATORS:
            return [take(rows, slice(MOST_SHARED_ROWS))]
        return [take(rows, items["class"] == position) for position in range(len(self.class_names))]

    def can_estimate(self, configured: ConfiguredMetric) -> bool:
        if configured.metric.name == "confusion":
            return self._estimates_cells
        return all(one.name in _EXPECTED_TERMS or one is UNSCORED for one in configured.accumulators)

    def expected(self, real: Accumulator, calibrators: Calibrators) -> Accumulator:
        if real is UNSCORED:  # it reads no outcome
            return real
        if real is CONFUSION and not self._estimates_cells:
            return Expected(real.name, real, partial(expected_by_class, calibrators))
        return Expected(real.name, real, partial(_EXPECTED_TERMS[real.name], calibrators))

    def function_inputs(self, pairs: Rows) -> Rows:
        inputs = {name: pairs[name].astype(np.int64) for name in ("outcome", "prediction")}
        return inputs | {"pair": np.arange(length(pairs))}

    def river_inputs(self, pairs: Rows) -> Iterable[tuple[object, object]]:
        names = self.class_names
        outcomes = [names[int(position)] for position in pairs["outcome"].tolist()]
        predictions: list[Any] = [None] * len(outcomes)
        items = probabilities(pairs)
        columns = (items[name].tolist() for name in ("row", "class", "probability"))
        for row, position, probability in zip(*columns, strict=True):
            if predictions[row] is None:
                predictions[row] = {outcomes[row]: 0.0}  # river would not count an outcome that has no entry
            predictions[row][names[position]] = probability
        return zip(outcomes, predictions, strict=True)

    def river_classes(self) -> tuple[object, ...]:
        return self.class_names

    def confusion(self) -> Accumulator:
        return CONFUSION

    @property
    def _estimates_cells(self) -> bool:
        return len(self.class_names) <= MOST_ESTIMATED_CLASSES

    def _probabilities(self, nested: Nested) -> Rows:
        """The items above 0 of the lists and mappings, scaled so that each row's sum to 1."""
        lists = nested.lists
        count = len(self.class_names)
        lists.reject(lists.rows[lists.sizes != count], f"does not have a probability for each of the {count} classes")
        listed = {"row": lists.row, "class": places(lists.row), "probability": read_probabilities(lists.items())}
        items = in_order(concat([listed, named_probabilities(nested.mappings, self.classes)]), "class")
        items = take(items, items["probability"] > 0)

        totals = np.bincount(items["row"], items["probability"], len(lists.cells.values))
        rows = np.concatenate([lists.rows, nested.mappings.rows])
        for row in rows[np.abs(totals[rows] - 1) > ROUNDING + 1e-12].tolist():
            lists.cells.reject(row, f"sums to {totals[row]:.4g}; a row's probabilities must sum to 1")
        # Dividing by a sum that is off in its last bits would only break ties between rows.
        scale = np.where(np.abs(totals - 1) > 1e-12, totals, 1)
        return items | {"probability": items["probability"] / scale[items["row"]]}


def _likeliest(items: Rows) -> Rows:
    """Each row's item with the highest probability; of equals, the first."""
    starts = run_starts(items["row"])
    highest = np.repeat(np.maximum.reduceat(items["probability"], starts), np.diff(starts, append=length(items)))
    best = take(items, items["probability"] == highest)
    return take(best, run_starts(best["row"]))


def _log_losses(pairs: Rows) -> Floats:
    return capped_log_loss(outcome_probability(pairs, probabilities(pairs)))


def _errors(pairs: Rows) -> Floats:
    return np.where(pairs["prediction"] == pairs["outcome"], 0.0, 1.0)
