"""One entry per metric. The config, the export, the rules and the docs all read it from here."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
from pydantic import Field

from monitor.columns import Floats, Ints
from monitor.config import ModelConfig
from monitor.windows.accumulators import Accumulator

Direction = Literal["lower", "higher", "zero", "none"]  # which way is better
Unit = Literal["outcome", "outcome²", "ratio", "number"]

POSITIVE = Annotated[float, Field(gt=0, lt=1e38)]

# The values that a metric can take.
Range = tuple[float, float]
SHARE: Range = 0, 1
CORRELATION: Range = -1, 1
NOT_NEGATIVE: Range = 0, math.inf
UP_TO_ONE: Range = -math.inf, 1
UNBOUNDED: Range = -math.inf, math.inf


@dataclass(frozen=True)
class Breakdown:
    """The result of a metric with several series per group: one a class, say."""

    group: Ints
    labels: dict[str, list[str]]
    value: Floats
    support: Floats | None = None  # the pairs that each series rests on


@dataclass(frozen=True)
class Parameter:
    kind: Any  # a type that pydantic can check
    default: Any = None  # None: it must be given, unless it is `optional`
    optional: bool = False


@dataclass(frozen=True, kw_only=True)
class Metric:
    """A metric's function and traits.

    `needs(model, **parameters)` names the accumulators whose tables go to `value(*tables, **parameters)`.

    `value` gives a number per group, NaN where it is undefined. `support(*tables)` counts the pairs that it rests on,
    for `min_samples`; by default, all but those that the first table counts as `excluded`.

    A metric with `labels` gives a `Breakdown`. Their values are classes, whose names `value` gets as `classes`.
    """

    name: str
    help: str
    formula: str
    undefined: str = "no pairs"
    unit: Unit
    better: Direction
    range: Range  # its interval stays within this
    needs: Callable[..., Sequence[Accumulator]]
    value: Callable[..., Floats | Breakdown]
    support: Callable[..., Floats] | None = None
    excludes: bool = False  # whether a guard can leave pairs out
    parameters: Mapping[str, Parameter] = field(default_factory=dict)
    labels: tuple[str, ...] = ()
    failures: Callable[[], int] | None = None  # of a user's own metric, so far
    default: bool = False  # measured when the config lists no metrics
    default_margin: str | None = "5%"  # the `worse_by` of a default alert on it; None if it is too noisy to get one
    has_interval: bool = True  # False where resampling misleads, as it does for a maximum
    estimable: bool = True  # False if it needs real outcomes, even where its task can estimate others
    pair_heading: str | None = None  # over its value for single pairs on the page, if not its name; "" hides that value
    unsuited: Callable[[ModelConfig], str | None] = lambda model: None  # why a model cannot have it

    def badness(self, values: Floats) -> Floats:
        """The values on a scale where higher is worse. Without a direction, they stay as they are."""
        if self.better == "higher":
            return -values
        return np.abs(values) if self.better == "zero" else values


Value = TypeVar("Value", bound=Callable[..., Floats | Breakdown])


class Metrics(dict[str, Metric]):
    """Some metrics of one task, by name, in the order of the docs' table."""

    def add(self, **entry: Any) -> Callable[[Value], Value]:
        """Registers a function under its own name, with its docstring as the help."""

        def register(value: Value) -> Value:
            named: dict[str, Any] = {"name": getattr(value, "__name__", None), "help": value.__doc__} | entry
            self[named["name"]] = Metric(value=value, **named)
            return value

        return register
