"""Pools the estimates of a fleet's replicas, and turns them into intervals and verdicts."""

import math
from collections.abc import Callable, Iterable
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from msgspec import Struct, structs

from monitor.detect.comparison.metrics import Compared, compared_metrics
from monitor.metrics.configured import ConfiguredMetric
from monitor.tasks import Task
from monitor.windows.segments import natural_order

Verdict = Literal["too_early", "equal", "better", "worse"]
VERDICTS = get_args(Verdict)

ERROR_RATE = 0.05  # the chance that an interval ever misses the truth, however often it is looked at
TUNED_FOR = 100  # the interval is narrowest, against that of a single look, at about 8 times this many matches
FEWEST_SUPPORT = 30  # the customary size from which a mean is near enough to normal


class Estimate(Struct, frozen=True):
    """What one daemon knows of one side in one metric. It is part of the fleet's wire format."""

    field: str
    segment: str
    against: str
    metric: str
    samples: int  # matches
    since: float | None
    value: float
    control: float
    variance: float  # of their difference
    freedom: float  # the degrees of freedom of that variance
    support: float  # the pairs that the metric rests on, such as those of the rarer class

    @property
    def key(self) -> tuple[str, str, str]:
        return self.field, self.segment, self.metric


class Comparison(NamedTuple):
    """A number is NaN where it is not known yet."""

    field: str
    segment: str
    against: str
    configured: ConfiguredMetric
    value: float
    control: float
    lower: float
    upper: float
    margin: float
    samples: int
    since: float | None
    verdict: Verdict

    @property
    def difference(self) -> float:
        return self.value - self.control

    def describe(self, show_time: Callable[[float | None], Any] = lambda seconds: seconds) -> dict[str, Any]:
        """As JSON has it."""
        numbers = {name: getattr(self, name) for name in ("value", "control", "difference", "lower", "upper", "margin")}
        return {
            "field": self.field,
            "segment": self.segment,
            "against": self.against,
            "metric": self.configured.key,
            "unit": self.configured.metric.unit,
            **{name: number if math.isfinite(number) else None for name, number in numbers.items()},
            "samples": self.samples,
            "since": show_time(self.since),
            "verdict": self.verdict,
        }


def comparisons(task: Task, estimates: Iterable[Estimate]) -> list[Comparison]:
    """`estimates` are those of all replicas, which share no pair."""
    alike: dict[tuple[str, str], dict[str, list[Estimate]]] = {}
    for one in _with_one_control(list(estimates)):
        alike.setdefault((one.field, one.segment), {}).setdefault(one.metric, []).append(one)
    metrics = compared_metrics(task) if alike else []
    return [
        _judged(_pooled(alike[side][compared.configured.key]), compared, task.worst_loss)
        for side in sorted(alike, key=lambda side: natural_order(*side))
        for compared in metrics
        if compared.configured.key in alike[side]
    ]


def _with_one_control(estimates: list[Estimate]) -> Iterable[Estimate]:
    """Replicas may have seen different variants first. The control of the oldest comparison stands."""
    controls: dict[str, str] = {}
    for one in sorted(estimates, key=lambda one: (math.inf if one.since is None else one.since, one.against)):
        control = controls.setdefault(one.field, one.against)
        if one.against == control:
            yield one
        elif one.segment == control:
            yield structs.replace(one, segment=one.against, against=control, value=one.control, control=one.value)


def _pooled(estimates: list[Estimate]) -> Estimate:
    """The mean of the replicas' figures, weighted by their matches. One with too few for a variance waits."""
    known = [one for one in estimates if math.isfinite(one.variance)]
    if len(known) < 2:
        return max(known or estimates, key=lambda one: one.samples)
    samples = sum(one.samples for one in known)
    shares = np.array([one.samples for one in known]) / samples
    variances = shares**2 * [one.variance for one in known]
    freedoms = np.array([one.freedom for one in known])
    parts = variances / variances.sum() if variances.any() else shares
    return structs.replace(
        known[0],
        samples=samples,
        value=float(shares @ [one.value for one in known]),
        control=float(shares @ [one.control for one in known]),
        variance=float(variances.sum()),
        freedom=float(1 / (parts**2 / freedoms).sum()),  # Welch and Satterthwaite's
        support=sum(one.support for one in known),
    )


def _judged(estimate: Estimate, compared: Compared, worst_loss: float | None) -> Comparison:
    configured, allowed = compared
    metric = configured.metric
    reach = math.nan
    if estimate.support >= FEWEST_SUPPORT and math.isfinite(estimate.variance):
        # Where nothing has gone wrong yet the blocks all agree, so one more pair is taken to have gone badly wrong.
        width = metric.range[1] - metric.range[0]
        one_pair = (width if math.isfinite(width) else worst_loss or abs(estimate.control)) / estimate.support
        reach = _multiplier(estimate.samples, estimate.freedom) * math.sqrt(estimate.variance + one_pair**2)

    difference = estimate.value - estimate.control
    margin = allowed.amount * abs(estimate.control) if allowed.relative else allowed.amount
    verdict: Verdict = "too_early"
    if abs(difference) + reach <= margin:
        verdict = "equal"
    elif abs(difference) > reach:
        verdict = "better" if (difference > 0) == (metric.better == "higher") else "worse"
    return Comparison(
        field=estimate.field,
        segment=estimate.segment,
        against=estimate.against,
        configured=configured,
        value=estimate.value,
        control=estimate.control,
        lower=difference - reach,
        upper=difference + reach,
        margin=margin,
        samples=estimate.samples,
        since=estimate.since,
        verdict=verdict,
    )


def _multiplier(samples: int, freedom: float) -> float:
    """In standard errors: Robbins's normal mixture boundary, widened as Student's t is for an estimated variance."""
    from scipy.special import ndtr, stdtrit  # slow to import, and most models compare nothing

    growth = samples / TUNED_FOR
    boundary = math.sqrt((1 + 1 / growth) * (math.log1p(growth) - 2 * math.log(ERROR_RATE)))
    return -float(stdtrit(freedom, ndtr(-boundary)))
