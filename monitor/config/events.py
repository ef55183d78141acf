"""A model's keys that say how to read its events and join them."""

import re
from datetime import UTC, datetime
from typing import Annotated, Any, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field, ModelWrapValidatorHandler, PrivateAttr, model_validator

from monitor.config.values import DAY, Duration, Names, Section, Text, mistake

UNUSED = "none"  # as in `weight: none`, where a field called weight means something else


class _IdByKind(Section):
    prediction: Names
    outcome: Names

    @model_validator(mode="after")
    def _parts_correspond(self) -> Self:
        if len(self.prediction) != len(self.outcome):
            raise mistake("must list as many fields as `prediction` does, in the same order", "outcome")
        return self


class _Layouts(Section):
    """The keys of `fields` that may be written as mappings."""

    id: _IdByKind | None = None
    prediction: Annotated[dict[Text, Text], Field(min_length=1)] | None = None

    @model_validator(mode="after")
    def _columns_differ(self) -> Self:
        first_keys: dict[str, str] = {}
        for key, name in (self.prediction or {}).items():
            if first_keys.setdefault(name, key) != key:
                raise mistake(f"{first_keys[name]!r} is read from {name!r} too", "prediction", key)
        return self


class Fields(Section):
    """What the user's events call each field.

    `id` is what predictions call it. A prediction in several columns is gathered under the standard name.
    """

    id: Names = ("id",)
    prediction: Text = "prediction"
    outcome: Text = "outcome"
    timestamp: Text = "timestamp"
    outcome_timestamp: Text = "outcome_timestamp"
    weight: Text = "weight"
    decision: Text = "decision"
    confidence: Text | None = None  # the probability of the class in `prediction`
    censored: Text | None = None
    benchmark: Text | None = None  # a rival forecast
    scale: Text | None = None  # the series' in-sample naive error

    _layouts: _Layouts = PrivateAttr(_Layouts())

    @property
    def outcome_id(self) -> tuple[str, ...]:
        return self._layouts.id.outcome if self._layouts.id else self.id

    @property
    def all_ids(self) -> tuple[str, ...]:
        """Every field that holds an id or a part of one."""
        return tuple(dict.fromkeys([*self.id, *self.outcome_id]))

    @property
    def prediction_columns(self) -> dict[str, str]:
        """The field of each class or quantile level. Empty if one field holds the whole prediction."""
        return self._layouts.prediction or {}

    @model_validator(mode="wrap")
    @classmethod
    def _with_layouts(cls, given: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        if not isinstance(given, dict):
            return validate(given)
        mappings = {key: given[key] for key in _Layouts.model_fields if isinstance(given.get(key), dict)}
        layouts = _Layouts.model_validate(mappings)
        plain = {"id": layouts.id and layouts.id.prediction, "prediction": "prediction"}
        fields = validate(given | {key: plain[key] for key in mappings})
        fields._layouts = layouts
        return fields

    @model_validator(mode="after")
    def _prediction_and_outcome_differ(self) -> Self:
        if self.outcome in (self.prediction, *self.prediction_columns.values()):
            raise mistake(f"the prediction is read from {self.outcome!r} too", "outcome")
        return self


def _holds_a_date(pattern: str) -> str:
    moment = datetime(2027, 1, 1, tzinfo=UTC)
    try:
        if pattern in ("excel", "unix") or datetime.strptime(moment.strftime(pattern), pattern).year == moment.year:
            return pattern
    except (ValueError, re.error):
        pass
    raise ValueError(f'{pattern!r} is not a date format with a year; write one such as "%d/%m/%Y %H:%M", excel or unix')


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
