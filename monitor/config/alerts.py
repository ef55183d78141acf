"""A model's keys that say when to raise an alert."""

import math
import re
from contextlib import suppress
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import (
    BeforeValidator,
    Field,
    PlainValidator,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from monitor.config.tasks import WrittenMetric
from monitor.config.values import (
    DAY,
    MINUTE,
    Delay,
    Duration,
    Names,
    RelativePath,
    Section,
    Text,
    listed,
    mistake,
    parse_duration,
)
from monitor.config.windows import WrittenWindow

MAX_BASELINE = 1_000_000


class Margin(NamedTuple):
    amount: float
    relative: bool

    def __str__(self) -> str:
        return f"{self.amount * 100:g}%" if self.relative else f"{self.amount:g}"


def parse_margin(given: object) -> Margin:
    text = str(given).strip()
    try:
        amount = float(text.removesuffix("%"))
    except ValueError:
        amount = math.nan
    if not 0 <= amount < math.inf:
        raise ValueError(f"{given!r} is not a margin; write a share of the baseline (5%) or an amount (0.02)")
    return Margin(amount / 100, True) if text.endswith("%") else Margin(amount, False)


class First(NamedTuple):
    """The first rows: as many as make both this number and this span of time."""

    rows: int = 1000
    seconds: float = DAY


def _first(given: object) -> First:
    digits = str(given).replace("_", "")
    if digits.isdecimal():
        if not 0 < int(digits) <= MAX_BASELINE:
            raise ValueError(f"a baseline holds from 1 to {MAX_BASELINE:,} pairs; for more, give a duration")
        return First(int(digits), 0.0)
    try:
        return First(1, parse_duration(given))
    except ValueError:
        raise ValueError(f"{given!r} is neither a number of pairs (10000) nor a duration (7d)") from None


class BaselineSpec(Section):
    first: Annotated[First, PlainValidator(_first)] = First()
    file: RelativePath | None = None
    segment: dict[str, Text] = {}

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.file and len(self.model_fields_set) > 1:
            raise mistake("cannot go with `first` or `segment`", "file")
        return self


def _all_or_one_slicing(given: object) -> bool | tuple[str, ...]:
    for kind in bool, Names:
        with suppress(ValidationError):
            return TypeAdapter[bool | tuple[str, ...]](kind).validate_python(given)
    raise ValueError("expected true, false, or an entry of the model's `segments`")


class AlertSpec(Section):
    name: Text | None = None
    metric: WrittenMetric
    window: WrittenWindow | None = None
    above: float | None = None
    below: float | None = None
    outside: tuple[float, float] | None = None
    worse_by: Annotated[Margin, PlainValidator(parse_margin)] | None = None
    min_samples: Annotated[int, Field(ge=1)] = 30  # the customary size from which a mean is near enough to normal
    per_segment: Annotated[bool | tuple[str, ...], PlainValidator(_all_or_one_slicing)] = False
    where: dict[str, Text] = {}
    pending_for: Delay = Field(5 * MINUTE, alias="for")
    keep_firing_for: Delay = 15 * MINUTE
    severity: Literal["info", "warning", "critical"] = "warning"

    @model_validator(mode="after")
    def _one_condition(self) -> Self:
        conditions = sum(limit is not None for limit in (self.above, self.below, self.outside, self.worse_by))
        if self.metric.name == "drift":
            if conditions or self.window or self.per_segment or self.where:
                raise ValueError("`drift` watches all pairs as they come, so it takes no limit, window or segment")
        elif conditions != 1:
            raise ValueError("give exactly one of `above`, `below`, `outside` and `worse_by`")
        if self.name and not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", self.name):
            raise mistake("Prometheus allows only letters, digits and `_` here, as in EtaErrorHigh", "name")
        if self.outside and self.outside[0] >= self.outside[1]:
            raise mistake("write the lower limit first", "outside")
        if self.per_segment and self.where:
            raise mistake("picks one segment, so it cannot go with `per_segment`", "where")
        return self


DEFAULT = "default"  # among the `alerts`: those of a model that lists none


def _alert_or_default(given: Any) -> AlertSpec | str:
    if not isinstance(given, str):
        return AlertSpec.model_validate(given)
    if given.strip().lower() not in (DEFAULT, f"{DEFAULT}s"):
        raise ValueError(f"expected keys and values, as in {{metric: mae, above: 10}}, or the word `{DEFAULT}`")
    return DEFAULT


def _default_alone(given: Any) -> Any:
    return [given] if isinstance(given, str) else given


WrittenAlert = Annotated[AlertSpec | str, PlainValidator(_alert_or_default)]  # the only text is `DEFAULT`


class Silence(Section):
    predictions: Duration | None = None
    outcomes: Duration | None = None


def _for_both_kinds(given: Any) -> Any:
    return given if isinstance(given, dict) else {"predictions": given, "outcomes": given}


class AlertSettings(Section):
    alerts: Annotated[tuple[WrittenAlert, ...], BeforeValidator(_default_alone)] | None = None
    baseline: BaselineSpec = BaselineSpec()
    features: Annotated[tuple[Text, ...], BeforeValidator(listed), Field(max_length=100)] = ()
    max_silence: Annotated[Silence, BeforeValidator(_for_both_kinds)] = Silence()
