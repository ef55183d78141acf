"""Compares some rows with the healthy ones before them, and names the causes of the difference."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from msgspec.structs import replace

from monitor.causes import words
from monitor.causes.distributions import distribution
from monitor.causes.evidence import FEWEST_ROWS, CauseEvidence, Side, Sides
from monitor.causes.fields import Binned, binned_fields, just_above, plain, text_of
from monitor.causes.inputs import NEARLY_ALL, BrokenInput, broken_inputs
from monitor.causes.losses import FoundSlice, Losses
from monitor.causes.mix import harder_mix
from monitor.causes.worse import worse_slices
from monitor.columns import Mask, column, length, take
from monitor.config.values import DAY
from monitor.decode.features import CATEGORY, feature_column
from monitor.store.causes import Cause, Where
from monitor.tasks import Task
from monitor.windows.segments import MISSING

MOST_CAUSES = 5
HARD_DAY = 1.5  # times the benchmark's loss on the median day


@dataclass(frozen=True)
class Explanation:
    """`value` and `baseline` are the mean loss of all pairs, now and before."""

    since: float
    loss_name: str
    value: float | None = None
    baseline: float | None = None
    samples: int = 0
    baseline_samples: int = 0
    predictions: int = 0
    is_compared: bool = False  # whether both sides had enough pairs, or enough predictions
    hard_times: str = ""  # a sentence, if the benchmark accounts for the rise
    causes: list[Cause] = field(default_factory=list)
    distributions: list[dict[str, Any]] = field(default_factory=list)

    @property
    def text(self) -> str:
        """One sentence: the first cause, or why there is none."""
        if self.causes:
            return self.causes[0].text
        if self.is_compared:
            return self.hard_times or "No slice stands out"
        if max(self.samples, self.predictions) < FEWEST_ROWS:
            return "Too few samples since then to explain"
        return "Nothing to compare with: too few healthy samples from before then are stored"

    def describe(self, write_time: Callable[[float], Any] = lambda moment: moment) -> dict[str, Any]:
        """As plain values, for JSON."""
        return {
            "since": write_time(self.since),
            "metric": self.loss_name.lower().replace("−", "minus").replace(" ", "_"),
            "value": self.value,
            "baseline": self.baseline,
            "samples": self.samples,
            "baseline_samples": self.baseline_samples,
            "text": self.text,
            "causes": [cause.describe() for cause in self.causes],
            "distributions": self.distributions,
        }


def explain(task: Task, evidence: CauseEvidence, suspects: Sequence[str] = ()) -> Explanation:
    """The features that the causes name get a distribution, as do the `suspects`."""
    pairs = Sides(_without_hard_days(_with_loss(task, evidence.pairs.before)), _with_loss(task, evidence.pairs.now))
    predictions = evidence.predictions
    losses = Losses(pairs, task.loss_is_signed) if pairs.are_comparable else None
    faults = []
    if predictions.are_comparable and task.model.features:
        faults = list(broken_inputs(task.model.features, predictions, binned_fields(task.model, predictions)))

    causes = [_of_input(task, evidence, fault, losses) for fault in faults]
    if losses:
        harmful = [fault for fault, cause in zip(faults, causes, strict=True) if cause.share]
        causes += _of_losses(task, evidence, losses, harmful)
    # A broken input that has done no harm so far comes last.
    causes.sort(key=lambda cause: cause.kind == "input" and not cause.share)
    del causes[MOST_CAUSES:]

    named = [name for cause in causes for name in (cause.feature, *cause.where)]
    shown = [name for name in dict.fromkeys([*named, *suspects]) if name and name in task.model.features]
    return Explanation(
        since=evidence.since,
        loss_name=task.mean_loss_name(pairs.now.rows),
        value=_mean_loss(task, pairs.now),
        baseline=_mean_loss(task, pairs.before),
        samples=pairs.now.total,
        baseline_samples=pairs.before.total,
        predictions=predictions.now.total,
        is_compared=bool(losses) or (predictions.are_comparable and bool(task.model.features)),
        hard_times=_hard_times(losses) if losses else "",
        causes=causes,
        distributions=[
            distribution(name, predictions, evidence.find_texts) for name in shown if predictions.are_comparable
        ],
    )


def _with_loss(task: Task, side: Side) -> Side:
    if not length(side.rows):
        return side
    loss = task.loss(side.rows)
    rows = side.rows | {"loss": loss}
    benchmark_loss = task.benchmark_loss(side.rows)
    if benchmark_loss is not None:
        rows["benchmark_loss"] = benchmark_loss
    return Side(rows, side.scale).only(np.isfinite(loss))


def _without_hard_days(side: Side) -> Side:
    """Days that a benchmark has excused left no incident, but they are no measure of health either."""
    loss = column(side.rows, "benchmark_loss")
    is_given = ~np.isnan(loss)
    if not is_given.any():
        return side
    _, day = np.unique(side.rows["time"] // DAY, return_inverse=True)
    counts = np.bincount(day, is_given)
    means = np.bincount(day, np.nan_to_num(loss)) / np.maximum(counts, 1)
    is_hard = (counts >= FEWEST_ROWS) & (means > HARD_DAY * np.median(means[counts > 0]))
    return side.only(~is_hard[day])


def _hard_times(losses: Losses) -> str:
    everywhere = np.ones(length(losses.sides.rows), bool)
    if not (losses.is_excused(everywhere) and losses.has_risen(everywhere)):
        return ""
    return f"Times are hard for any forecast: {words.of_benchmark(*losses.benchmark_means(everywhere))}"


def _mean_loss(task: Task, side: Side) -> float | None:
    if not length(side.rows):
        return None
    weights = np.nan_to_num(column(side.rows, "weight"), nan=1.0)
    return task.as_known(float(np.average(side.rows["loss"], weights=weights)))


def _of_losses(task: Task, evidence: CauseEvidence, losses: Losses, faults: list[BrokenInput]) -> list[Cause]:
    """Among the pairs that no broken input accounts for."""
    sides = losses.sides
    kept = np.ones(length(sides.rows), bool)
    for fault in faults:
        kept = kept & ~(fault.affects(sides.rows, sides.is_now) & sides.is_now)
    if np.count_nonzero(kept & sides.is_now) < 2 * FEWEST_ROWS:
        return []
    broken = {fault.feature for fault in faults}
    fields = [one for one in binned_fields(task.model, sides) if one.field.name not in broken]
    if not fields:
        return []
    for inside in _hard_slices(losses, fields, kept):
        kept = kept & ~inside
    are_scores = task.claimed_loss(take(sides.rows, slice(1))) is not None
    worse = list(worse_slices(losses, fields, kept, are_scores))
    for finding in worse:
        kept = kept & ~finding.inside
    mix = harder_mix(losses, fields, kept)
    worse = [finding for finding in worse if not losses.is_excused(finding.inside)]
    worse.sort(key=lambda finding: -finding.certainty)
    causes = [_of_finding(task, evidence, losses, finding, "worse") for finding in worse]
    if mix:
        leads = not worse or mix.excess > 2 * sum(finding.excess for finding in worse)
        causes.insert(0 if leads else len(causes), _of_finding(task, evidence, losses, mix, "mix"))
    return causes


def _hard_slices(losses: Losses, fields: list[Binned], kept: Mask) -> list[Mask]:
    """Those in which the benchmark got worse, and accounts for the model's rise. They would hide a fault elsewhere."""
    pairs = losses.sides
    if np.isnan(losses.benchmark_means(kept)).any():
        return []
    sides = [one.rows | {"loss": np.nan_to_num(one.rows["benchmark_loss"])} for one in (pairs.before, pairs.now)]
    is_given = ~np.isnan(pairs.rows["benchmark_loss"])
    found = worse_slices(Losses(Sides(*map(Side, sides))), fields, kept & is_given, are_scores=False)
    return [one.inside for one in found if losses.is_excused(one.inside)]


def _of_finding(
    task: Task, evidence: CauseEvidence, losses: Losses, found: FoundSlice, kind: Literal["worse", "mix"]
) -> Cause:
    rows = losses.sides.rows
    baseline, value = map(task.as_known, losses.means(found.inside))
    cause = Cause(
        where=found.slice.describe(rows, evidence.find_texts),
        kind=kind,
        share=losses.share(found.excess),
        value=value,
        baseline=baseline,
        samples=losses.sides.count(found.inside),
    )
    rest = task.as_known(losses.means(~found.inside)[0])
    text = words.of_loss(cause, task.mean_loss_name(rows), task, losses.portions(found.inside), rest)
    benchmark = losses.benchmark_means(found.inside)
    if kind == "worse" and np.isfinite(benchmark).all():
        text += f", while {words.of_benchmark(*benchmark)}"
    return replace(cause, text=text)


def _of_input(task: Task, evidence: CauseEvidence, fault: BrokenInput, losses: Losses | None) -> Cause:
    sides = evidence.predictions
    source = feature_column(fault.feature)
    affected = fault.affects(sides.rows, sides.is_now) & sides.is_now
    place = fault.slice.describe(sides.rows, evidence.find_texts)
    value: str | float = float(fault.number)
    values: str | dict[str, float]
    if fault.symptom == "missing":
        values = MISSING
    elif fault.symptom == "stuck" and fault.number >= CATEGORY:
        value = text_of(int(np.float64(fault.number).view(np.int64)), sides.rows, source, evidence.find_texts)
        values = value
    else:
        numbers = sides.rows[source][affected]
        values = {"from": plain(numbers.min()), "to": just_above(numbers.max())}
    # The feature's own values are a condition too, unless there is no room for one or the slice needs none.
    is_enough = len(place) == 2 or (place and fault.now >= NEARLY_ALL)
    where: Where = place if is_enough else place | {fault.feature: values}

    cause = Cause(
        where=where, kind="input", samples=sides.count(affected), feature=fault.feature, symptom=fault.symptom
    )
    if losses:
        inside = fault.affects(losses.sides.rows, losses.sides.is_now)
        if np.count_nonzero(inside & losses.sides.is_now) >= FEWEST_ROWS:
            baseline, mean = map(task.as_known, losses.means(inside))
            share = losses.share(losses.excess(inside)) if losses.has_risen(inside) else 0.0
            cause = replace(cause, share=share, value=mean, baseline=baseline)
    loss_name = task.mean_loss_name(evidence.pairs.now.rows)
    return replace(cause, text=words.of_input(cause, loss_name, task, place, fault.now, value))
