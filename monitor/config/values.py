"""Kinds of value that several parts of the config share."""

import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    ValidationInfo,
    model_validator,
)
from pydantic_core import PydanticCustomError

from monitor.errors import suggest

MINUTE = 60.0
HOUR = 60 * MINUTE
DAY = 24 * HOUR
_UNITS = {"w": 7 * DAY, "d": DAY, "h": HOUR, "m": MINUTE, "s": 1.0}
_PART = r"(\d+(?:\.\d+)?) *([smhdw]) *"
_LONGEST = 3650 * DAY


def mistake(message: str, *path: str | int) -> PydanticCustomError:
    """An error for a validator to raise about a key below the one that it checks."""
    return PydanticCustomError("setting", "{message}", {"path": path, "message": message})


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _only_known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in given:
            if key not in known:
                raise mistake(f"unknown key; {suggest(str(key), known)}", str(key))
        return {key: value for key, value in given.items() if value is not None}


def parse_duration(text: object) -> float:
    if not isinstance(text, str) or not re.fullmatch(f"(?:{_PART})+", text):
        raise ValueError(f"{text!r} is not a duration; write a number and s, m, h, d or w, as in 90s or 14d")
    seconds = sum(float(number) * _UNITS[unit] for number, unit in re.findall(_PART, text))
    if seconds > _LONGEST:
        raise ValueError(f"{text!r} is longer than the limit of ten years")
    return seconds


def format_duration(seconds: float) -> str:
    """The duration in the largest unit that fits exactly, which Prometheus reads too."""
    for unit in "dhms":
        if seconds and seconds % _UNITS[unit] == 0:
            return f"{seconds / _UNITS[unit]:.0f}{unit}"
    return f"{seconds * 1000:.0f}ms" if seconds else "0s"


def listed(given: object) -> object:
    """Lets one item stand for a list of it."""
    return given if isinstance(given, list | tuple) else [given]


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return folder / path.expanduser()


Delay = Annotated[float, BeforeValidator(parse_duration)]
Duration = Annotated[Delay, Field(gt=0)]
Text = Annotated[str, Field(min_length=1, max_length=256)]
SecretUrl = Annotated[SecretStr, BeforeValidator(lambda url: str(url).strip())]  # a file of secrets ends in a newline
Names = Annotated[tuple[Text, ...], BeforeValidator(listed), Field(min_length=1)]
RelativePath = Annotated[Path, AfterValidator(_beside_config)]
