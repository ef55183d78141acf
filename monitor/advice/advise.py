"""All the advice for one model, as the command, the endpoint and the status page give it."""

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from monitor.advice.calibration import advise_calibration, advise_stacking
from monitor.advice.threshold import advise_threshold
from monitor.columns import Rows, column, length, take
from monitor.config import ModelConfig
from monitor.decode.batch import is_censored, segment_column
from monitor.errors import UserError
from monitor.metrics.folds import with_stratified_folds
from monitor.metrics.thresholds import Goal
from monitor.pipeline.plan import Plan
from monitor.pipeline.sample import Sample
from monitor.tasks.binary.pairs import decisions, has_score, is_surely_score
from monitor.tasks.binary.task import Binary
from monitor.windows.accumulators import weights

DEFAULT_PAIRS = 20_000
MOST_PAIRS = 200_000
DEFAULT_GOALS = ("f1", "mcc")
MOST_GOALS = 8
LEAST_OF_EACH_CLASS = 30  # which leaves each fold six of them


def can_advise(plan: Plan) -> bool:
    return isinstance(plan.task, Binary)


def read_request(plan: Plan, goals: Iterable[str] = (), pairs: str | None = None) -> tuple[list[Goal], int]:
    """The goals and the number of pairs that a user asked for. By default, the goals of its gauges are among them."""
    if not can_advise(plan):
        raise UserError(f"advice is for binary models, and {plan.name} is a {plan.config.task} model")
    if pairs is not None and not (pairs.isdecimal() and len(pairs) < 10 and 0 < int(pairs) <= MOST_PAIRS):
        raise UserError(f"pairs: expected a whole number from 1 to {MOST_PAIRS}, not {pairs[:50]!r}")
    gauged = [one.parameters["goal"] for one in plan.metrics if "goal" in one.parameters]
    asked = dict.fromkeys(goals)
    if len(asked) > MOST_GOALS:
        raise UserError(f"goal: at most {MOST_GOALS} at a time")
    names = asked or dict.fromkeys([*gauged, *DEFAULT_GOALS])
    try:
        return [Goal.parse(name) for name in names], int(pairs or DEFAULT_PAIRS)
    except ValueError as error:
        raise UserError(f"goal: {error}") from None


def advise(sample: Sample, goals: Sequence[Goal]) -> dict[str, Any]:
    """The advice for each variant, since each has scores of its own, and for stacking them."""
    config = sample.plan.config
    by_variant = _scored_by_variant(sample)
    advised = {str(name): rows for name, rows in by_variant.items() if not _why_unavailable(rows)}
    return {
        "model": sample.plan.name,
        "threshold": config.threshold,
        "scores": config.scores,
        "variants": [_advise_variant(config, name, rows, goals) for name, rows in by_variant.items()],
        "stacking": _stacking(config, advised),
    }


def _advise_variant(config: ModelConfig, name: str | None, rows: Rows, goals: Sequence[Goal]) -> dict[str, Any]:
    advice: dict[str, Any] = {
        "variant": name,
        "pairs": length(rows),
        "positives": round(column(rows, "outcome").sum()),
        "unavailable": _why_unavailable(rows),
        "seen_scores": None,
        "thresholds": [],
        "calibration": None,
    }
    if advice["unavailable"]:
        return advice
    rows = with_stratified_folds(rows)
    if config.fields.censored:
        # The decisions that hide their outcomes are part of every goal, so no threshold can be judged.
        advice["seen_scores"] = {"from": float(rows["score"].min()), "to": float(rows["score"].max())}
    else:
        advice["thresholds"] = [advise_threshold(rows, goal) for goal in goals]
    advice["calibration"] = advise_calibration(rows, config.scores == "raw", advice["seen_scores"])
    return advice


def _stacking(config: ModelConfig, by_variant: dict[str, Rows]) -> dict[str, Any] | None:
    if len(by_variant) < 2 or config.fields.censored:
        return None
    shared = _side_by_side(list(by_variant.values()))
    if _why_unavailable(shared):
        return None
    return advise_stacking(with_stratified_folds(shared), tuple(by_variant), config.scores == "raw")


def _scored_by_variant(sample: Sample) -> dict[str | None, Rows]:
    """The pairs that have scores, under their variant's name or else under None."""
    pairs = take(sample.pairs, ~is_censored(sample.pairs))  # the few outcomes that these get are no fair sample
    config = sample.plan.config
    if not length(pairs) or not is_surely_score(pairs).any():
        return {None: {}}
    rows = {"score": pairs["prediction"], "outcome": pairs["outcome"], "weight": weights(pairs)}
    rows |= {"decision": decisions(pairs, config.threshold), "id_high": column(pairs, "id_high", 0)}
    if not sample.variants:
        return {None: take(rows, has_score(pairs))}
    hashes = pairs[segment_column(str(config.variant))]
    named = sorted((name, code) for code, name in sample.variants.items())
    return {name: take(rows, has_score(pairs) & (hashes == code)) for name, code in named}


def _why_unavailable(rows: Rows) -> str | None:
    if not length(rows):
        return "no stored pair has a score"
    positives = round(rows["outcome"].sum())
    negatives = length(rows) - positives
    if min(positives, negatives) < LEAST_OF_EACH_CLASS:
        return f"it takes {LEAST_OF_EACH_CLASS} pairs of each class; {positives} are positive and {negatives} negative"
    return None


def _side_by_side(variants: list[Rows]) -> Rows:
    """A row for each id that every variant has scored, with a column of scores for each.

    Of an id that is predicted again it takes the latest pairs: a variant that began later lacks the first.
    """
    variants = [take(rows, slice(None, None, -1)) for rows in variants]
    keys = reduce(np.intersect1d, (rows["id_high"] for rows in variants))
    aligned = [take(rows, np.intersect1d(rows["id_high"], keys, return_indices=True)[1]) for rows in variants]
    return aligned[0] | {"score": np.column_stack([rows["score"] for rows in aligned])}
