"""A model's keys that say what it predicts and how it is scored."""

import re
from collections import Counter
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from monitor.config.values import Duration, RelativePath, Section, Text, listed, mistake

MAX_CLASSES = 50_000


class ZeroGuard(Section):
    epsilon: Annotated[float, Field(ge=0)] = 1e-8
    policy: Literal["skip", "floor"] = "skip"

    @model_validator(mode="after")
    def _floor_is_chosen(self) -> Self:
        if self.policy == "floor" and not ("epsilon" in self.model_fields_set and self.epsilon):
            raise mistake("`floor` divides by epsilon, so give an `epsilon` above 0 in the outcome's unit", "policy")
        return self


class MetricSpec(Section):
    """A metric as the config names it: `rmse` or `{huber: {delta: 1}}`."""

    name: str
    parameters: dict[str, Any] = {}
    overall_only: bool = False  # set by the defaults, where a series per class and segment would be too many


def _metric_spec(given: object) -> object:
    if isinstance(given, str):
        return {"name": given}
    if isinstance(given, dict) and len(given) == 1:
        ((name, parameters),) = given.items()
        if isinstance(parameters, dict | None):
            return {"name": name, "parameters": parameters}
    raise ValueError("write a metric as its name, or with parameters as in {huber: {delta: 1}}")


WrittenMetric = Annotated[MetricSpec, BeforeValidator(_metric_spec)]


def _by_argument(given: Any) -> Any:
    """A listed field is passed under its own name."""
    if isinstance(given, dict):
        return given
    names = given if isinstance(given, list) else [given]
    if not all(isinstance(name, str) for name in names):
        raise ValueError("list the fields, as in [price], or give each an argument's name, as in {price: order.price}")
    return {name: name for name in names}


class CustomMetric(Section):
    function: Text | None = None
    river: Text | None = None
    arguments: dict[str, Any] = {}
    fields: Annotated[dict[Text, Text], BeforeValidator(_by_argument), Field(max_length=32)] = {}  # by argument
    better: Literal["lower", "higher", "zero"] | None = None
    help: Text | None = None
    timeout: Duration = 10.0  # of one call of a function
    folder: Annotated[RelativePath, Field(validate_default=True)] = Path()

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.function is None) == (self.river is None):
            raise ValueError("give either `function`, as in costs.late, or `river`, as in BalancedAccuracy")
        if self.river and self.fields:
            raise mistake("only a `function` can take further fields", "fields")
        for name in self.fields.keys() & self.arguments.keys():
            raise mistake(f"{name!r} is among the `arguments` too", "fields")
        return self

    @cached_property
    def failures(self) -> Counter[str]:
        """The metric's failures by kind. Every use of it, in an alert too, shares this count."""
        return Counter()

    @cached_property
    def rests_until(self) -> list[float]:
        """Once its function has been cut off: when it may be called again, on the monotonic clock."""
        return []


class TaskSettings(Section):
    """The keys on a model's task. `monitor.tasks` checks its name, and which of these keys it takes."""

    task: Text
    custom_metrics: dict[str, CustomMetric] = {}
    metrics: Annotated[tuple[WrittenMetric, ...], BeforeValidator(listed)] | None = None
    classes: Annotated[tuple[Text, ...], Field(min_length=1, max_length=MAX_CLASSES)] | None = None
    threshold: float = 0.5
    scores: Literal["probability", "raw"] = "probability"
    zero_guard: ZeroGuard = ZeroGuard()

    @field_validator("metrics")
    @classmethod
    def _with_custom_ones(cls, given: tuple[MetricSpec, ...], info: ValidationInfo) -> tuple[MetricSpec, ...]:
        return (*given, *(MetricSpec(name=name) for name in info.data.get("custom_metrics", ())))

    @model_validator(mode="after")
    def _values_are_valid(self) -> Self:
        for name in self.custom_metrics:
            if not re.fullmatch(r"[a-z][a-z0-9_]{0,62}", name):
                raise mistake("a metric's name has up to 63 lower-case letters, digits and `_`", "custom_metrics", name)
        if self.classes is not None and len(set(self.classes)) < len(self.classes):
            raise mistake("lists a class twice", "classes")
        if self.scores == "probability" and not 0 <= self.threshold <= 1:
            raise mistake("must be from 0 to 1, unless `scores: raw`", "threshold")
        return self
