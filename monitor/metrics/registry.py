"""One entry per metric. The config, the export, the rules and the docs all read it from here."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, TypeVar

from pydantic import Field

from monitor.columns import Floats, Ints
from monitor.config import ModelConfig
from monitor.windows.accumulators import Accumulator

Direction = Literal["lower", "higher", "zero", "none"]  # which way is better
Unit = Literal["outcome", "outcome²", "ratio", "number"]

POSITIVE = Annotated[float, Field(gt=0, lt=1e38)]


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
    """`needs(model, **parameters)` names the accumulators whose tables go to `value(*tables, **parameters)`.

    `value` gives a number per group, NaN where it is undefined. `support(*tables)` counts the pairs that it rests on,
    for `min_samples`; by default, all but those that the first table counts as `excluded`.

    A metric with `labels` gives a `Breakdown`. Their values are classes, whose names `value` gets as `classes`.
    """

    name: str
    task: str
    help: str
    formula: str
    undefined: str = "no pairs"
    unit: Unit
    better: Direction
    needs: Callable[..., Sequence[Accumulator]]
    value: Callable[..., Floats | Breakdown]
    support: Callable[..., Floats] | None = None
    excludes: bool = False  # whether a guard can leave pairs out
    parameters: Mapping[str, Parameter] = field(default_factory=dict)
    labels: tuple[str, ...] = ()
    failures: Callable[[], int] | None = None  # of a user's own metric, so far
    usual: bool = False  # measured when the config lists no metrics
    unsuited: Callable[[ModelConfig], str | None] = lambda model: None  # why a model cannot have it


METRICS: dict[str, dict[str, Metric]] = {}  # by task, then by name

Value = TypeVar("Value", bound=Callable[..., Floats | Breakdown])


def metric(task: str, **entry: Any) -> Callable[[Value], Value]:
    """Registers a function under its own name, with its docstring as the help."""

    def register(value: Value) -> Value:
        named: dict[str, Any] = {"name": getattr(value, "__name__", None), "help": value.__doc__} | entry
        METRICS.setdefault(task, {})[named["name"]] = Metric(task=task, value=value, **named)
        return value

    return register
