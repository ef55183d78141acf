"""A model's keys that say how to read its events and join them."""

import re
from datetime import UTC, datetime
from typing import Annotated, Any, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, model_validator

from monitor.config.values import DAY, Duration, Names, Section, Text, mistake

UNUSED = "none"  # as in `weight: none`, where a field called weight means something else


class Fields(Section):
    """What the user's events call each field."""

    id: Names = ("id",)
    prediction: Text = "prediction"
    outcome: Text = "outcome"
    timestamp: Text = "timestamp"
    outcome_timestamp: Text = "outcome_timestamp"
    weight: Text = "weight"
    decision: Text = "decision"
    confidence: Text | None = None  # the probability of the class in `prediction`
    censored: Text | None = None

    @model_validator(mode="after")
    def _prediction_and_outcome_differ(self) -> Self:
        if self.prediction == self.outcome:
            raise mistake(f"the prediction is read from {self.outcome!r} too", "outcome")
        return self


def _holds_a_date(pattern: str) -> str:
    moment = datetime(2027, 1, 1, tzinfo=UTC)
    try:
        if pattern == "excel" or datetime.strptime(moment.strftime(pattern), pattern).year == moment.year:
            return pattern
    except (ValueError, re.error):
        pass
    raise ValueError(f'{pattern!r} is not a date format with a year; write one such as "%d/%m/%Y %H:%M", or excel')


class EventSettings(Section):
    fields: Fields = Fields()
    timezone: ZoneInfo | None = None
    timestamp_format: Annotated[Text, AfterValidator(_holds_a_date)] | None = None
    variant: Text | None = None
    max_delay: Duration = 14 * DAY
    settle: Duration | None = None
    default_outcome: Any = None

    @model_validator(mode="after")
    def _settling_is_possible(self) -> Self:
        if self.default_outcome is not None and self.settle is None:
            raise mistake(
                "needs `settle`, or early outcomes would swamp the defaults that come later", "default_outcome"
            )
        if self.settle is not None and self.settle >= self.max_delay:
            raise mistake("must be shorter than `max_delay`, or predictions would expire before they settle", "settle")
        return self
