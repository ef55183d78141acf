"""The predictions that a table may hold: in one column, or in several that belong together."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from os.path import commonprefix
from typing import Any, Literal

import numpy as np
from scipy.optimize import nnls

from monitor.columns import Floats
from monitor.decode.vectors import as_vector
from monitor.starter import names
from monitor.starter.columns import MOSTLY, SampledColumn
from monitor.tasks.multiclass.pairs import ROUNDING

_MOST_CLASSES = 2000
_LOOSE_ROUNDING = 0.05  # of a sum of probabilities that were each rounded to two places
_LEVEL = re.compile(
    r"(?P<stem>.*?)(?:(?P<side>lo|hi|lower|upper)[-_ .]?(?P<width>[1-9]\d)|(?P<level>0\.\d+)"
    r"|(?<![a-z])(?:q|p|quantile|percentile)[-_ .]?(?P<percent>\d\d?(?:\.\d)?))",
    re.IGNORECASE,
)


@dataclass(eq=False)
class Candidate:
    """A possible prediction. One of the form `confidence` is a class, and then that class's probability."""

    form: Literal["value", "probabilities", "quantiles", "confidence"]
    columns: Sequence[SampledColumn]
    keys: Sequence[str] = ()  # the level of each quantile, or the class that each probability is named after
    probabilities: Floats | None = None  # by row, then class
    is_in_percent: bool = False

    @property
    def first(self) -> SampledColumn:
        return self.columns[0]

    @property
    def name(self) -> str:
        """As `--prediction` takes it."""
        return ",".join(one.name for one in self.columns)

    @cached_property
    def title(self) -> str:
        """The name by which to judge it."""
        if self.form == "confidence" and [one.name for one in self.columns] == ["Label", "Score"]:
            return "prediction"  # PyCaret 2
        if self.form == "confidence" or len(self.columns) == 1:
            return self.first.name
        stem = _stem(self.columns)
        if names.as_prediction(stem) > 0:
            return stem
        return "score" if self.keys else ""


def find_candidates(columns: Sequence[SampledColumn]) -> list[Candidate]:
    """For the columns of one table."""
    vectors = list(filter(None, map(_vector, columns)))
    rest = _without(columns, vectors)
    spread = list(_class_columns(rest))
    rest = _without(rest, spread)
    quantiles = list(_quantile_columns(rest))
    # A point forecast is a candidate by itself too, though an interval has it as its middle.
    rest = [one for one in rest if one in _without(rest, quantiles) or not _LEVEL.fullmatch(one.name)]
    singles = [Candidate("value", [one]) for one in rest]
    if any(one.is_discrete and names.as_prediction(one.name) >= names.STRONG for one in rest):
        spread = [one for one in spread if _is_accepted(one)]
    return [*vectors, *spread, *quantiles, *_confidences(rest), *_percentages(rest), *singles]


def _without(columns: Sequence[SampledColumn], candidates: Sequence[Candidate]) -> list[SampledColumn]:
    taken = [column for one in candidates for column in one.columns]
    return [one for one in columns if one not in taken and not any(map(one.is_inside, taken))]


def _vector(column: SampledColumn) -> Candidate | None:
    """A column that holds a probability for each class."""
    if not _entries(column.present[0]):
        return None
    rows = list(map(_entries, column.unpacked))
    keys = list(dict.fromkeys(key for row in rows for key in row))
    if not 2 <= len(keys) <= _MOST_CLASSES or len(set(map(type, keys))) > 1:
        return None
    matrix = np.array([[row.get(key, 0.0 if row else np.nan) for key in keys] for row in rows], float)
    if not _sum_to_one(matrix):
        return None
    return Candidate("probabilities", [column], keys if isinstance(keys[0], str) else (), matrix)


def _entries(value: Any) -> dict[Any, float]:
    """The numbers of a list, a mapping or a Spark vector, by their place or key."""
    vector = as_vector(value)
    if vector:
        return dict.fromkeys(range(min(vector.length, _MOST_CLASSES + 1)), 0.0) | vector.entries()
    entries = dict(enumerate(value)) if isinstance(value, list) else value
    is_numeric = isinstance(entries, dict) and all(type(one) in (int, float) for one in entries.values())
    return entries if is_numeric else {}


def _sum_to_one(matrix: Floats) -> bool:
    full = matrix[~np.isnan(matrix).any(axis=1)]
    gaps = np.abs(full.sum(axis=1) - 1)
    if not len(full) or full.min() < 0:
        return False
    return bool(np.median(gaps) < ROUNDING + 1e-9 and np.mean(gaps < _LOOSE_ROUNDING) >= MOSTLY)


def _is_accepted(candidate: Candidate) -> bool:
    """Whether the task would take the probabilities, or reject their rounding. Of two, it reads only one."""
    assert candidate.probabilities is not None
    gaps = np.abs(candidate.probabilities.sum(axis=1) - 1)
    return len(candidate.columns) == 2 or np.mean(gaps > ROUNDING + 1e-12) < 0.002


def _class_columns(columns: Sequence[SampledColumn]) -> Iterator[Candidate]:
    """Each set of columns that sums to 1."""
    left = [one for one in columns if one.is_probability or _is_of_an_unseen_class(one)]
    while group := next((one for one in _likely_groups(left) if _sum_to_one(_stacked(one))), None):
        left = [one for one in left if one not in group]
        yield Candidate("probabilities", group, _class_names(group), _stacked(group))


def _percentages(columns: Sequence[SampledColumn]) -> Iterator[Candidate]:
    """Three or more columns that sum to 100. No task reads them, but the user should be told so."""
    within = [one for one in columns if one.is_numeric and one.mostly((one.numbers >= 0) & (one.numbers <= 100))]
    for group in _likely_groups(within, total=100):
        shares = _stacked(group) / 100
        if len(group) > 2 and _sum_to_one(shares):
            yield Candidate("probabilities", group, _class_names(group), shares, is_in_percent=True)
            return


def _is_of_an_unseen_class(column: SampledColumn) -> bool:
    return names.as_prediction(column.name) > 0 and not column.hints_at({"label"}) and column.classes == ["0"]


def _likely_groups(columns: list[SampledColumn], total: float = 1) -> Iterator[list[SampledColumn]]:
    """Neighbours whose means sum to about `total`, and then whichever columns least squares combines to that."""
    if len(columns) < 2:
        return
    matrix = _stacked(columns) / total
    totals = np.concatenate([[0], np.nanmean(matrix, axis=0).cumsum()])
    runs = [(start, stop) for start, stop in combinations(range(len(totals)), 2) if stop - start > 1]
    for start, stop in sorted(runs, key=lambda run: (run[0], -run[1])):
        fits = abs(totals[stop] - totals[start] - 1) < ROUNDING
        if fits and (stop - start == 2 or _stem(columns[start:stop])):
            yield columns[start:stop]
    rows = np.nan_to_num(matrix[~np.isnan(matrix).all(axis=1)][:2000])
    weights = nnls(rows, np.ones(len(rows)), maxiter=100 * len(columns))[0]
    group = [one for one, weight in zip(columns, weights, strict=True) if weight > 0.5]
    if len(group) > 1:
        yield group


def _stacked(columns: Sequence[SampledColumn]) -> Floats:
    return np.column_stack([one.numbers for one in columns])


def _stem(columns: Sequence[SampledColumn]) -> str:
    return "_".join(_affixes(columns)).strip("_")


def _affixes(columns: Sequence[SampledColumn]) -> tuple[str, str]:
    """The start and the end that the names share, cut at a word's edge: `proba_` of `proba_cat` and `proba_cow`."""
    start = commonprefix([one.name for one in columns])  # noqa: RUF071  (names, not paths)
    if not all(one.name[len(start) :].isdigit() for one in columns):
        start = re.sub(r"[^\W_]*$", "", start)
    end = commonprefix([one.name[len(start) :][::-1] for one in columns])  # noqa: RUF071
    return start.rstrip("0123456789"), re.sub(r"[^\W_]*$", "", end)[::-1]


def _class_names(columns: Sequence[SampledColumn]) -> list[str]:
    """What tells the names apart. The numbers of `col3` and `col7` name no class, unlike those of `p0` and `p1`."""
    start, end = _affixes(columns)
    keys = [one.name.removeprefix(start).removesuffix(end) for one in columns]
    stem = _stem(columns)
    is_telling = not stem or names.as_prediction(stem) > 0 or names.hints_at(stem, {"class"})
    is_telling &= not start.endswith(".")  # or they are places in a list
    return keys if is_telling or not "".join(keys).isdigit() else []


def _quantile_columns(columns: Sequence[SampledColumn]) -> Iterator[Candidate]:
    """Columns that are named after levels, as `q10`, `0.9` or `ETS-lo-80` are, and whose values rise with the level."""
    by_stem: dict[str, dict[float, SampledColumn]] = {}
    for one in columns:
        found = _LEVEL.fullmatch(one.name)
        if found and one.is_numeric and 0 < _level(found) < 1:
            by_stem.setdefault(found["stem"].rstrip("-_ ."), {})[_level(found)] = one
    for stem, by_level in by_stem.items():
        middle = next((one for one in columns if one.name == stem and one.is_numeric), None)
        if len(by_level) < 2 or not min(by_level) < 0.5 <= max(by_level):
            continue
        if middle:
            by_level.setdefault(0.5, middle)
        levels = sorted(by_level)
        group = [by_level[level] for level in levels]
        if group[0].mostly(group[0].numbers <= group[-1].numbers):
            yield Candidate("quantiles", group, [f"{level:g}" for level in levels])


def _level(found: re.Match[str]) -> float:
    if found["side"]:
        sign = -1 if found["side"].lower().startswith("lo") else 1
        return round(0.5 + sign * int(found["width"]) / 200, 6)
    return float(found["level"]) if found["level"] else round(float(found["percent"]) / 100, 6)


def _confidences(columns: Sequence[SampledColumn]) -> Iterator[Candidate]:
    """A column of two classes with a probability that is named as its own, or is never below a half."""
    for score in (one for one in columns if one.is_probability):
        is_named = score.hints_at({"confidence"}) or score.is_called("prediction_score")
        is_high = np.nanmin(score.numbers) >= 0.5
        for label in (one for one in columns if one.two_classes and one.is_discrete and len(one.counts) > 1):
            # A class that the score's threshold sets would have the lower scores, and the other the higher.
            by_class = [score.numbers[label.positions(label.two_classes) == place] for place in (0, 1)]
            if is_high or (is_named and all(np.mean(one >= 0.5) > 0.5 for one in by_class if len(one))):
                yield Candidate("confidence", [label, score])
