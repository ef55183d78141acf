"""Reads a column of times at once if all are spelled in one common way, which is several times quicker."""

import re
from typing import Any

import numpy as np

from monitor.columns import Floats

_ZEROS = str.maketrans("123456789", "0" * 9)
_ISO = re.compile(r"(0000-00-00([T ]00:00(:00(\.0{1,6})?)?)?)?")  # with every digit as 0
_DIGITS = {"%Y": 4, "%m": 2, "%d": 2, "%H": 2, "%M": 2, "%S": 2}


def uniform_utc_times(values: list[Any], pattern: str | None) -> Floats | None:
    """Unix seconds, if every value is ISO 8601 without a zone, or else fits a `pattern` of zero-padded numbers."""
    try:
        text = "\n".join([value or "" for value in values])
        text = _as_iso(text, pattern, len(values) - values.count(None)) if pattern else text
        spelled = text.split("\n")
        if len(spelled) != len(values) or not all(map(_ISO.fullmatch, set(text.translate(_ZEROS).split("\n")))):
            return None
        moments = np.array(spelled, "datetime64[us]")
    except (TypeError, ValueError):
        return None
    if np.isnat(moments).sum() != values.count(None):
        return None
    seconds: Floats = (moments - np.datetime64(0, "us")) / np.timedelta64(1, "s")
    return seconds


def _as_iso(text: str, pattern: str, count: int) -> str:
    """Raises a `ValueError` unless `count` lines fit."""
    codes = re.findall("%.", pattern)
    if not {"%Y", "%m", "%d"} <= set(codes) <= _DIGITS.keys() or len(set(codes)) < len(codes):
        raise ValueError(pattern)
    line = re.sub("%.", lambda code: f"([0-9]{{{_DIGITS[code[0]]}}})", re.escape(pattern))
    iso = re.sub(
        "%.", lambda code: f"\\g<{codes.index(code[0]) + 1}>" if code[0] in codes else "00", "%Y-%m-%dT%H:%M:%S"
    )
    text, fitting = re.subn(f"(?m)^{line}$", iso, text)
    if fitting != count:
        raise ValueError(pattern)
    return text
