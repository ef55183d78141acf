"""Reads a column of times at once if they are spelled in one common way, which is many times quicker.

Texts of one length become a matrix of bytes, in which each part of the time has its own columns.
"""

import re
from datetime import datetime, timedelta, tzinfo

import numpy as np

from monitor.columns import Column, Floats, Ints, distinct, split_by
from monitor.decode.cells import Values

_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
# With every digit as 0. A zone needs a time of day. Nanoseconds are cut off, but with a zone `read_times` rounds them.
_ISO = re.compile(rb"0000-00-00(?:[T ]00:00(?::00(?:\.0{1,6}(?:0{1,3}\Z)?)?)?(?P<zone>Z| UTC|[-+]00(?::?00)?)?)?")
_PLACES_IN_ISO = {"%Y": (0, 4), "%m": (5, 7), "%d": (8, 10), "%H": (11, 13), "%M": (14, 16), "%S": (17, 19)}
_MICROSECONDS = 20, 26

_EPOCH = datetime(1970, 1, 1)
_MICROSECOND = timedelta(microseconds=1)
_MINUTE = 60_000_000  # in microseconds, as all times are here
_DAY = 24 * 60 * _MINUTE


def uniform_times(values: Values, pattern: str | None, zone: tzinfo | None) -> Floats | None:
    """Unix seconds, if every value is absent or ISO 8601, or else fits a `pattern` of zero-padded numbers."""
    if not isinstance(next(filter(None, values), None), str):
        return None
    try:
        matrix = _as_matrix(values)
        if matrix is not None:
            return _of_one_length(matrix, pattern, zone)
        texts = np.fromiter(values, object, len(values))
        given = np.flatnonzero(np.not_equal(texts, None))  # type: ignore[call-overload]
        seconds = np.full(len(values), np.nan)
        for _, some in split_by(np.fromiter(map(len, texts[given]), int, len(given))):
            matrix = _as_matrix(texts[given[some]].tolist())
            if matrix is None:
                return None
            seconds[given[some]] = _of_one_length(matrix, pattern, zone)
    except (TypeError, ValueError, OverflowError):
        return None
    return seconds


def _as_matrix(texts: Values) -> Column | None:
    """A row of bytes for each, if all are texts of one length. An array of text holds only ASCII."""
    if isinstance(texts, np.ndarray) and texts.dtype.kind == "U":
        return texts.view(np.uint32).astype(np.uint8).reshape(len(texts), -1)
    try:
        data = "\n".join(texts).encode() + b"\n"
    except TypeError:
        return None
    width = data.index(b"\n")
    if len(data) != (width + 1) * len(texts) or data[width :: width + 1].strip(b"\n"):
        return None
    return np.frombuffer(data, np.uint8).reshape(len(texts), -1)[:, :-1]


def _of_one_length(matrix: Column, pattern: str | None, zone: tzinfo | None) -> Floats:
    """Raises a `ValueError` unless the rows differ in their digits alone."""
    shapes = matrix.tobytes().translate(_ZEROS)
    shape = shapes[: matrix.shape[1]]
    if shapes != shape * len(matrix):
        raise ValueError
    found = _ISO.fullmatch(shape)
    if pattern:
        times = _on_the_clock(_as_iso(matrix, shape, pattern))
    elif not found:
        raise ValueError
    elif found["zone"]:
        start = found.start("zone")
        return (_on_the_clock(matrix[:, :start]) - _stated_offsets(matrix[:, start:], found["zone"])) / 1e6
    else:
        times = _on_the_clock(matrix)
    return (times - _offsets_in(zone, times) if zone else times) / 1e6


def _on_the_clock(iso: Column) -> Ints:
    """numpy can cast bytes to times, but in a long array a date such as 31 February then crashes the process."""
    year, month, day, hour, minute, second = (_number_at(iso, *places) for places in _PLACES_IN_ISO.values())
    months = 12 * (year - _EPOCH.year) + month - 1
    earliest = months.min()
    first_days = np.arange(earliest, months.max() + 2).astype("datetime64[M]").astype("datetime64[D]").view(np.int64)
    is_date = (month >= 1) & (month <= 12) & (day >= 1) & (day <= np.diff(first_days)[months - earliest])
    if not (is_date & (hour < 24) & (minute < 60) & (second < 60)).all():
        raise ValueError
    days = first_days[months - earliest] + day - 1
    seconds = 86400 * days + (3600 * hour + 60 * minute + second)
    times: Ints = 1_000_000 * seconds + _number_at(iso, *_MICROSECONDS)
    return times


def _number_at(matrix: Column, start: int, end: int) -> Ints:
    """The number in these columns. Those beyond the matrix count as zeros."""
    number = np.zeros(len(matrix), np.int32)
    for place in range(start, min(end, matrix.shape[1])):
        number += (matrix[:, place] - ord("0")) * np.int32(10 ** (end - 1 - place))
    return number


def _as_iso(matrix: Column, shape: bytes, pattern: str) -> Column:
    codes = re.findall("%.", pattern)
    if not {"%Y", "%m", "%d"} <= set(codes) <= _PLACES_IN_ISO.keys() or len(set(codes)) < len(codes):
        raise ValueError
    iso = np.tile(np.frombuffer(b"0000-00-00T00:00:00", np.uint8), (len(matrix), 1))
    expected = b""
    for part in re.split("(%.)", pattern):
        if part in codes:
            start, end = _PLACES_IN_ISO[part]
            iso[:, start:end] = matrix[:, len(expected) : len(expected) + end - start]
            expected += b"0" * (end - start)
        else:
            expected += part.replace("0", "1").encode()  # no shape has that, so a pattern with digits never fits
    if shape != expected:
        raise ValueError
    return iso


def _stated_offsets(matrix: Column, shape: bytes) -> Ints | int:
    places = [place for place, byte in enumerate(shape) if byte == ord("0")]
    if not places:
        return 0
    digits = matrix[:, places]
    hours = _number_at(digits, 0, 2).astype(np.int64)
    minutes = _number_at(digits, 2, 4)
    if np.any((hours > 23) | (minutes > 59)):
        raise ValueError
    offsets: Ints = (60 * hours + minutes) * (-_MINUTE if shape.startswith(b"-") else _MINUTE)
    return offsets


def _offsets_in(zone: tzinfo, times: Ints) -> Ints:
    """The zone's offset is looked up once a day, and for each time only on a day when it changes."""

    def offsets_at(some: Ints) -> Ints:
        moments = (_EPOCH + _MICROSECOND * one for one in some.tolist())
        return np.array([(zone.utcoffset(moment) or timedelta()) // _MICROSECOND for moment in moments], np.int64)

    days = distinct(times // _DAY)
    which = days.searchsorted(times // _DAY)
    at_start = offsets_at(days * _DAY)
    changes = (at_start != offsets_at((days + 1) * _DAY - 1))[which]
    offsets = at_start[which]
    offsets[changes] = offsets_at(times[changes])
    return offsets
