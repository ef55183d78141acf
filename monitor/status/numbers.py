"""Numbers, lengths of time and names as people like to read them."""

import math
import re
from datetime import UTC, datetime

import numpy as np

from monitor.columns import Floats

_SPELLINGS = {"r2": "R²", "iou": "IoU", "mae": "MAE", "map": "mAP", "fbeta": "F-beta", "gini": "Gini", "dice": "Dice"}
_INITIALS = re.compile(r"(?:r?msl?e|s?mape|wape|mpe|mcc|auc|ece|qwk|mrr|ndcg|f1|psi)")


def defined(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def short(values: Floats) -> list[float | None]:
    """For JSON, with digits enough to draw them: five of their range."""
    known = values[np.isfinite(values)]
    if len(known) and (scale := np.ptp(known) or abs(known[0])) > 1e-290:
        values = np.round(values, max(0, 4 - math.floor(math.log10(scale))))
    rounded: list[float | None] = np.where(np.isfinite(values), values, None).tolist()  # type: ignore[call-overload]
    return rounded


def number(value: float | str | None, unit: str = "number") -> str:
    if value is None or isinstance(value, str):
        return "–" if value is None else value
    shown, suffix = (value * 100, "%") if unit == "ratio" else (value, "")
    size = abs(shown)
    if size >= 1e12 or 0 < size < 1e-4:
        text = f"{shown:.2e}"
    elif unit == "count" and (size >= 100 or size == int(size)):
        text = f"{shown:,.0f}"
    else:
        digits = 3 if unit == "ratio" or size < 1 else 4
        text = f"{shown:,.{max(0, digits - 1 - math.floor(math.log10(size))) if size else 0}f}"
    return text.replace("-", "−") + suffix


def duration(seconds: float) -> str:
    unit, name = next(
        one for one in [(86400, "days"), (3600, "h"), (60, "min"), (1, "s")] if seconds >= 2 * one[0] or one[0] == 1
    )
    return f"{max(seconds, 0) // unit:.0f} {name}"


def iso(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec="seconds")


def title(key: str) -> str:
    """`ndcg_at_k{k=10}` is NDCG@10."""
    name, _, parameters = key.removesuffix("}").partition("{")
    if name.endswith("_at_k") and parameters.startswith("k="):
        return f"{'MAP' if name == 'map_at_k' else title(name.removesuffix('_at_k'))}@{parameters[2:]}"
    parameters = parameters.replace("goal=", "")
    words = [_SPELLINGS.get(word) or (word.upper() if _INITIALS.fullmatch(word) else word) for word in name.split("_")]
    text = " ".join(words)
    return (text[:1].upper() + text[1:] if words[0].islower() else text) + (f" ({parameters})" if parameters else "")
