"""The binary task's traits, and how its events are read."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from monitor.columns import Column, Floats, Rows, column, take
from monitor.config import ModelConfig
from monitor.config.tasks import MetricSpec
from monitor.decode.cells import Cells, Invalid, number
from monitor.decode.nested import class_probabilities
from monitor.metrics.custom.inputs import CustomInputs
from monitor.metrics.misfit import inverted
from monitor.tasks.abilities import MOST_LOG_LOSS, Calibrators, Drifting, Estimable, capped_log_loss
from monitor.tasks.base import Shown, Task
from monitor.tasks.binary import decision_metrics, prediction_metrics, score_metrics
from monitor.tasks.binary.pairs import CLASS, EITHER, SCORE, decisions, has_score, is_surely_score
from monitor.tasks.multiclass.decision_metrics import CONFUSION
from monitor.tasks.multiclass.pairs import ROUNDING
from monitor.windows.accumulators import Accumulator, weights
from monitor.windows.accumulators.keyed import KeyedSums


class Binary(Task, CustomInputs, Drifting, Estimable):
    keys = ("classes", "threshold", "scores", "custom_metrics")
    class_count = "two"
    is_scalar = True
    has_positive_class = True
    metrics = decision_metrics.METRICS | score_metrics.METRICS
    main_metrics = ("auc", "log_loss", "accuracy")
    prediction_metrics = prediction_metrics.METRICS
    censorable_metrics = ("accuracy", "error_rate", "false_omission_rate", "log_loss", "brier", "ece")
    distribution = "numbers"
    drift_subject = "loss"
    spellings = {"auc": "AUC", "ece": "ECE", "f1": "F1", "fbeta": "F-beta", "gini": "Gini", "mcc": "MCC"}
    pictures = ("score_curves", "confusion")
    sampled_pairs = 20_000  # the page's advice rests on them too
    pair_metrics = ("log_loss", "accuracy")

    def __init__(self, model: ModelConfig) -> None:
        super().__init__(model)
        confidence = [model.fields.confidence] if model.fields.confidence else []
        self.further_fields = [model.fields.decision, *confidence]
        self.number_fields = [model.fields.prediction, *confidence]
        self.number_or_class_fields = [model.fields.prediction]
        self._is_raw = model.scores == "raw"
        self.loss_name = "error rate" if self._is_raw else "log loss"
        self.worst_loss = 1.0 if self._is_raw else MOST_LOG_LOSS
        self.signal_predicts_outcome = not self._is_raw

    def predictions(self, cells: dict[str, Cells]) -> Rows:
        given = cells.get(self.model.fields.prediction)
        if not given:
            return {}
        confidence = cells.get(self.model.fields.confidence or "")
        rows = self._with_confidence(given, confidence) if confidence else self._scores_or_classes(given)
        decided = cells.get(self.model.fields.decision)
        if decided:
            rows["decision"] = self.classes.positions(decided)
        return rows

    def outcomes(self, cells: Cells) -> Column:
        return self.classes.positions(cells)

    def write_predictions(self, rows: Rows) -> dict[str, list[Any]]:
        if self.model.fields.confidence:
            chosen = decisions(rows, self.model.threshold)
            confidence = np.where(has_score(rows), _of_class(rows["prediction"], chosen), np.array(None))
            classes = self.write_classes(chosen)
            return {"prediction": classes, "decision": classes, "confidence": confidence.tolist()}
        predictions = rows["prediction"].tolist()
        form = column(rows, "form", SCORE)
        for row in np.flatnonzero(form == EITHER).tolist():
            predictions[row] = int(predictions[row])
        named = np.flatnonzero(form == CLASS)
        for row, name in zip(named.tolist(), self.write_classes(rows["prediction"][named]), strict=True):
            predictions[row] = name
        return {"prediction": predictions, "decision": self.write_classes(column(rows, "decision"))}

    def write_outcomes(self, outcomes: Column) -> list[Any]:
        return self.write_classes(outcomes)

    def from_model_output(self, output: Any) -> Any:
        """The probabilities of both classes, as in [0.83, 0.17], stand for that of the second."""
        are_two_floats = isinstance(output, list) and list(map(type, output)) == [float, float]
        if not are_two_floats or not math.isclose(sum(output), 1, abs_tol=ROUNDING):
            return output
        if list(self.class_names) != sorted(self.class_names):
            raise Invalid(
                f"{output} could be in the order of `classes` or sorted by name, as scikit-learn gives them; "
                f"send only the probability of {self.class_names[1]!r}"
            )
        return output[1]

    def default_metrics(self) -> list[MetricSpec]:
        """Under `censored`, the positives among the negative decisions are what can be seen best."""
        seen_best = [MetricSpec(name="false_omission_rate")] if self.model.fields.censored else []
        return seen_best + super().default_metrics()

    def loss(self, pairs: Rows) -> Floats:
        """The capped log loss of a probability; for a class or a raw score, 1 if the decision was wrong.

        A bare 0 or 1 counts as a probability. Otherwise scores that broke down to zeros could seem to have improved.
        """
        if self._is_raw:
            return self._errors(pairs)
        losses = self._log_losses(pairs)
        return np.where(has_score(pairs), losses, self._errors(pairs)) if "form" in pairs else losses

    def mean_loss_name(self, pairs: Rows) -> str:
        return self.loss_name if has_score(pairs).any() else "error rate"

    def has_only_classes(self, pairs: Rows) -> bool:
        return not is_surely_score(pairs).any()

    def claimed_loss(self, pairs: Rows) -> Floats | None:
        """The entropy of the probability, with the same cap."""
        if self._is_raw:
            return None
        positive = pairs["prediction"]
        entropy: Floats = positive * capped_log_loss(positive) + (1 - positive) * capped_log_loss(1 - positive)
        return entropy

    def signal(self, rows: Rows) -> Floats:
        """The score, or the position of a class."""
        return rows["prediction"]

    def misfit(self, pairs: Rows) -> str | None:
        return inverted(pairs["prediction"], pairs["outcome"])

    def example_events(self) -> list[dict[str, Any]]:
        negative, positive = self.class_names
        return [self._event(0.8, positive), self._event(0.3, negative)]

    def show(self, pair: Rows) -> tuple[Shown, Shown]:
        prediction = float(pair["prediction"][0])
        outcome = self.class_names[int(pair["outcome"][0])]
        return prediction if has_score(pair)[0] else self.class_names[int(prediction)], outcome

    def drift_signal(self, pairs: Rows) -> str:
        return "log_loss" if is_surely_score(pairs)[0] and not self._is_raw else "error_rate"

    def drift_values(self, signal: str, pairs: Rows) -> Floats:
        if signal == "error_rate":
            return self._errors(pairs)
        return np.where(has_score(pairs), self._log_losses(pairs), np.nan)

    def calibration_sets(self, pairs: Rows) -> list[Rows]:
        if not is_surely_score(pairs).any():
            return []
        rows = {"score": pairs["prediction"], "outcome": pairs["outcome"], "weight": weights(pairs)}
        return [take(rows, has_score(pairs))]

    def with_expected_outcomes(self, predictions: Rows, calibrators: Calibrators) -> Rows:
        return predictions | {"outcome": calibrators[0](predictions["prediction"])}

    def function_inputs(self, pairs: Rows) -> Rows:
        outcome = pairs["outcome"].astype(np.int64)
        return {"pair": np.arange(len(outcome)), "outcome": outcome, "prediction": pairs["prediction"]}

    def river_inputs(self, pairs: Rows) -> Iterable[tuple[object, object]]:
        scores = zip(pairs["prediction"].tolist(), has_score(pairs).tolist(), strict=True)
        predictions = [{False: 1 - score, True: score} if is_score else None for score, is_score in scores]
        return zip(pairs["outcome"].astype(bool).tolist(), predictions, strict=True)

    def river_classes(self) -> tuple[object, ...]:
        return False, True

    def confusion(self) -> Accumulator:
        def cells(pairs: Rows) -> Rows:
            return CONFUSION.add(pairs | {"prediction": decisions(pairs, self.model.threshold)})

        return KeyedSums(f"decided({self.model.threshold})", CONFUSION.keys, cells)

    def _log_losses(self, pairs: Rows) -> Floats:
        return capped_log_loss(np.where(pairs["outcome"] == 1, pairs["prediction"], 1 - pairs["prediction"]))

    def _errors(self, pairs: Rows) -> Floats:
        return np.where(decisions(pairs, self.model.threshold) == pairs["outcome"], 0.0, 1.0)

    def _with_confidence(self, given: Cells, confidence: Cells) -> Rows:
        """A class and its probability, stored as the decision and the probability of the positive class."""
        chosen = self.classes.positions(given)
        scores = _of_class(confidence.numbers(), chosen)
        confidence.reject_where((scores < 0) | (scores > 1), "is not a probability from 0 to 1")
        is_bare = np.isnan(scores) | np.isnan(chosen)
        form = np.where(is_bare, CLASS, SCORE).astype(np.uint8)
        return {"prediction": np.where(is_bare, chosen, scores), "form": form, "decision": chosen}

    def _scores_or_classes(self, cells: Cells) -> Rows:
        scores = cells.plain_numbers()
        if scores is None:
            scores = np.empty(len(cells.values))
            unclear = np.arange(len(cells.values))
        else:
            unclear = np.flatnonzero((scores <= 0) | (scores >= 1))
        if not len(unclear):
            return {"prediction": scores}
        form = np.zeros(len(scores), np.uint8)
        read, which = cells.each_distinct(self._score_or_class, unclear.tolist())
        scores[unclear], form[unclear] = np.array([found or (np.nan, SCORE) for found in read]).take(which, axis=0).T
        return {"prediction": scores, "form": form}

    def _of_positive(self, by_class: dict[Any, Any]) -> float:
        """The score in `{class: probability}`. A class that is left out has what the other leaves."""
        scores = {self.classes.position(name): number(score) for name, score in by_class.items()}
        negative = scores.get(0)
        positive = scores.get(1)
        if len(scores) < len(by_class):
            raise Invalid("names a class twice")
        if positive is None:
            if negative is None or self._is_raw:
                raise Invalid(f"has no score for {self.class_names[1]!r}")
            return 1 - negative
        if negative is not None and not self._is_raw and not math.isclose(negative + positive, 1, abs_tol=ROUNDING):
            raise Invalid(f"sums to {negative + positive:.4g}; a row's probabilities must sum to 1")
        return positive

    def _score_or_class(self, value: Any) -> tuple[float, int] | None:
        """One prediction, and its form."""
        try:
            score = number(value)
        except Invalid:
            both = self.from_model_output(class_probabilities(value, self.classes))
            value = self._of_positive(both) if isinstance(both, dict) else both
            score = value if isinstance(value, float) else None
        if score is not None and (self._is_raw or (0 <= score <= 1 and not str(value).isdigit())):
            return score, SCORE
        position = self.classes.find(value)
        if score in (0, 1) and position in (None, score):
            return score, SCORE if position is None else EITHER
        if score is not None and position is None:
            raise Invalid("is not a probability from 0 to 1; set `scores: raw` for other scores")
        position = self.classes.position(value)
        return None if position is None else (position, CLASS)


def _of_class(probabilities: Floats, chosen: Floats) -> Floats:
    """From the positive class's probability to the chosen one's, or back."""
    return np.where(chosen == 1, probabilities, 1 - probabilities)
