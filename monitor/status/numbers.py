"""Numbers, lengths of time and names as people like to read them."""

import math
from datetime import UTC, datetime

import numpy as np

from monitor.columns import Floats
from monitor.config.values import DAY, HOUR, MINUTE
from monitor.tasks import TASKS

_SPELLINGS = {"psi": "PSI"} | {word: spelled for task in TASKS.values() for word, spelled in task.spellings.items()}
_TIME_UNITS = {"days": DAY, "h": HOUR, "min": MINUTE}
_SMALLEST_SCALE = 1e-290  # rounding to more places than this needs would overflow


def defined(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def short(values: Floats) -> list[float | None]:
    """The values for a chart in JSON: rounded to five digits of their range, with None for the undefined."""
    known = values[np.isfinite(values)]
    scale = (np.ptp(known) or abs(known[0])) if len(known) else 0.0
    if scale > _SMALLEST_SCALE:
        values = np.round(values, max(0, 4 - math.floor(math.log10(scale))))
    rounded: list[float | None] = np.where(np.isfinite(values), values, None).tolist()  # type: ignore[call-overload]
    return rounded


def number(value: float | str | None, unit: str = "number") -> str:
    if value is None:
        return "–"
    if isinstance(value, str):
        return value
    shown = value * 100 if unit == "ratio" else value
    suffix = "%" if unit == "ratio" else ""
    size = abs(shown)
    if size >= 1e12 or 0 < size < 1e-4:
        text = f"{shown:.2e}"
    elif unit == "count" and (size >= 100 or size == int(size)):
        text = f"{shown:,.0f}"
    else:
        digits = 3 if unit == "ratio" or size < 1 else 4
        decimals = max(0, digits - 1 - math.floor(math.log10(size))) if size else 0
        text = f"{shown:,.{decimals}f}"
    return text.replace("-", "−") + suffix


def duration(seconds: float) -> str:
    """The length of time in the largest unit that fits it twice."""
    for name, unit in _TIME_UNITS.items():
        if seconds >= 2 * unit:
            return f"{seconds // unit:.0f} {name}"
    return f"{max(seconds, 0) // 1:.0f} s"


def iso(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec="seconds")


def clock_time(moment: float) -> str:
    """For a reader without scripts. With them, it is rewritten in the reader's own zone."""
    return f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%d %H:%M:%S} UTC"


def title(key: str) -> str:
    """A metric's key as a heading: `ndcg_at_k{k=10}` is NDCG@10."""
    name, _, parameters = key.removesuffix("}").partition("{")
    if name.endswith("_at_k") and parameters.startswith("k="):
        stem = _SPELLINGS.get(name) or title(name.removesuffix("_at_k"))
        return f"{stem}@{parameters.removeprefix('k=')}"
    words = [_SPELLINGS.get(word, word) for word in name.split("_")]
    if words[0].islower():
        words[0] = words[0].capitalize()
    text = " ".join(words)
    return f"{text} ({parameters.replace('goal=', '')})" if parameters else text
