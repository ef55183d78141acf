"""All the advice for one model, as the command, the endpoint and the status page give it."""

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from monitor.advice.calibration import advise_calibration, advise_stacking
from monitor.advice.threshold import advise_threshold
from monitor.columns import Rows, column, length, take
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
    raw = config.scores == "raw"
    by_variant = scored_by_variant(sample)
    variants = []
    for name, rows in by_variant.items():
        unavailable = _why_unavailable(rows)
        rows = rows if unavailable else with_stratified_folds(rows)
        # The decisions that hide their outcomes are part of every goal, so no threshold can be judged.
        seen = _range_of_scores(rows) if config.fields.censored and not unavailable else None
        variants.append(
            {
                "variant": name,
                "pairs": length(rows),
                "positives": round(column(rows, "outcome").sum()),
                "unavailable": unavailable,
                "seen_scores": seen,
                "thresholds": [] if unavailable or seen else [advise_threshold(rows, goal) for goal in goals],
                "calibration": None if unavailable else advise_calibration(rows, raw, seen),
            }
        )
    advised = {str(one["variant"]): by_variant[one["variant"]] for one in variants if one["calibration"]}
    shared = _side_by_side(list(advised.values())) if len(advised) > 1 and not config.fields.censored else {}
    return {
        "model": sample.plan.name,
        "threshold": config.threshold,
        "scores": config.scores,
        "variants": variants,
        "stacking": None
        if _why_unavailable(shared)
        else advise_stacking(with_stratified_folds(shared), tuple(advised), raw),
    }


def scored_by_variant(sample: Sample) -> dict[Any, Rows]:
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


def _range_of_scores(rows: Rows) -> dict[str, float]:
    return {"from": float(rows["score"].min()), "to": float(rows["score"].max())}


def _why_unavailable(rows: Rows) -> str | None:
    if not length(rows):
        return "no stored pair has a score"
    positives = round(rows["outcome"].sum())
    negatives = length(rows) - positives
    if min(positives, negatives) < LEAST_OF_EACH_CLASS:
        return f"it takes {LEAST_OF_EACH_CLASS} pairs of each class; {positives} are positive and {negatives} negative"
    return None


def _side_by_side(variants: list[Rows]) -> Rows:
    """A row for each id that every variant has scored, with a column of scores for each."""
    keys = reduce(np.intersect1d, (rows["id_high"] for rows in variants))
    aligned = [take(rows, np.intersect1d(rows["id_high"], keys, return_indices=True)[1]) for rows in variants]
    return aligned[0] | {"score": np.column_stack([rows["score"] for rows in aligned])}
