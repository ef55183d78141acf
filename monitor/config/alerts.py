"""A model's keys that say when to raise an alert."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from monitor.config.tasks import WrittenMetric
from monitor.config.values import MINUTE, Delay, Duration, Section, Text, mistake
from monitor.config.windows import WrittenWindow


class AlertSpec(Section):
    name: Text | None = None
    metric: WrittenMetric
    window: WrittenWindow | None = None
    above: float | None = None
    below: float | None = None
    outside: tuple[float, float] | None = None
    min_samples: Annotated[int, Field(ge=1)] = 30
    per_segment: bool = False
    where: dict[str, Text] = {}
    pending_for: Delay = Field(5 * MINUTE, alias="for")
    keep_firing_for: Delay = 15 * MINUTE
    severity: Literal["info", "warning", "critical"] = "warning"

    @model_validator(mode="after")
    def _one_condition(self) -> Self:
        if sum(limit is not None for limit in (self.above, self.below, self.outside)) != 1:
            raise ValueError("give exactly one of `above`, `below` and `outside`")
        if self.name and not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", self.name):
            raise mistake("Prometheus allows only letters, digits and `_` here, as in EtaErrorHigh", "name")
        if self.outside and self.outside[0] >= self.outside[1]:
            raise mistake("write the lower limit first", "outside")
        if self.per_segment and self.where:
            raise mistake("picks one segment, so it cannot go with `per_segment`", "where")
        return self


class Silence(Section):
    predictions: Duration | None = None
    outcomes: Duration | None = None


def _for_both_halves(given: Any) -> Any:
    return given if isinstance(given, dict) else {"predictions": given, "outcomes": given}


class AlertSettings(Section):
    alerts: tuple[AlertSpec, ...] | None = None
    max_silence: Annotated[Silence, BeforeValidator(_for_both_halves)] = Silence()
