"""A model's keys that say which pairs are measured together."""

from dataclasses import dataclass, field
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, PlainValidator, model_validator

from monitor.config.values import DAY, HOUR, Delay, Duration, Names, Section, listed, mistake, parse_duration

MAX_COUNT = 10_000_000


@dataclass(frozen=True)
class CountWindow:
    size: int

    @property
    def label(self) -> str:
        return f"last_{self.size}"


@dataclass(frozen=True)
class TimeWindow:
    label: str = field(compare=False)  # as the user spelled it: `60m` and `1h` are one window
    length: float
    lag: float = 0.0


Window = CountWindow | TimeWindow


class _Lagged(Section):
    length: Duration
    lag: Delay = 0.0


def parse_window(given: object) -> Window:
    if isinstance(given, dict):
        spec = _Lagged.model_validate(given)
        label = f"{given['length']}_lag_{given['lag']}" if spec.lag else given["length"]
        return TimeWindow(label.replace(" ", ""), spec.length, spec.lag)
    text = str(given).removeprefix("last_")
    if text.replace("_", "").isdecimal():
        if not 0 < int(text) <= MAX_COUNT:
            raise ValueError(f"a count window holds from 1 to {MAX_COUNT:,} pairs")
        return CountWindow(int(text))
    try:
        seconds = parse_duration(given)
    except ValueError:
        raise ValueError(
            f"{given!r} is not a window; write a count (1000), a duration (1h) or {{length: 1h, lag: 2h}}"
        ) from None
    if seconds < 1:
        raise ValueError("a time window lasts at least 1s")
    return TimeWindow(text.replace(" ", ""), seconds)


WrittenWindow = Annotated[Window, PlainValidator(parse_window)]


class WindowSettings(Section):
    windows: Annotated[tuple[WrittenWindow, ...], BeforeValidator(listed), Field(min_length=1, max_length=32)] = (
        CountWindow(1000),
        TimeWindow("1h", HOUR),
        TimeWindow("24h", DAY),
    )
    window_by: Literal["outcome", "prediction", "arrival"] = "outcome"
    segments: Annotated[tuple[Names, ...], BeforeValidator(listed), Field(max_length=32)] = ()
    max_segments: Annotated[int, Field(ge=1, le=50_000)] = 100

    @model_validator(mode="after")
    def _nothing_twice(self) -> Self:
        for key, items in ("windows", self.windows), ("segments", self.segments):
            for position, item in enumerate(items):
                if item in items[:position]:
                    raise mistake("repeats an earlier entry", key, position)
        return self
