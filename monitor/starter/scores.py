"""Proposes a model for `--task score`, which has no prediction to check a guess against."""

from collections.abc import Iterator

import numpy as np

from monitor.config.events import UNUSED
from monitor.errors import UserError
from monitor.starter import names
from monitor.starter.columns import SampledColumn
from monitor.starter.companions import segments_among
from monitor.starter.question import Choice, Given, Question
from monitor.starter.readings import MOST_ANSWERS
from monitor.starter.sample import Files
from monitor.starter.times import clock_settings, find_clocks, find_times, suitable_windows
from monitor.starter.writing import Setting

_HIGH = {"value", "score", "rating", "stars", "thumb", "thumbs", "liked", "helpful", "grade", "passed", "feedback"}
_LOW = {"latency", "seconds", "ms", "duration", "cost", "error", "failed", "loss", "toxicity", "down", "refused"}


class ScoreProposal:
    """It raises `Question` where several columns may be the score."""

    def __init__(self, files: Files, given: Given, now: float) -> None:
        if given.prediction:
            raise UserError("--prediction: a score has none; name its column with --outcome")
        self._files = files
        times = find_times(files.columns, given.timestamp_format)
        untimed = [one for one in files.columns if one not in [found.column for found in times]]
        self._value = files.named(given.outcome, "outcome")[0] if given.outcome else _guess(files, untimed)
        self._others = [one for one in untimed if not one.is_called(self._value.name)]
        self._request = self._id_of_requests()
        self._clocks = find_clocks(times, self._request or self._value, self._value, given.timestamp_format, now)
        self._better = "lower" if self._value.hints_at(_LOW) else "higher"

    def settings(self) -> Iterator[Setting]:
        value = self._value
        clocks = self._clocks
        yield Setting("task", "score")
        yield Setting("better", self._better, "by its name; only a change for the worse pages")
        if self._request:
            yield Setting("delayed", "true", "a score comes apart from its request, under the same id")
        fields = [Setting("value", value.name), *self._id(), *clock_settings(clocks, self._files.columns)]
        if any(one.is_called("weight") for one in self._files.columns):
            fields.append(Setting("weight", UNUSED, "write weight, if that column holds each score's weight"))
        yield Setting("fields", tuple(fields))
        if clocks.pattern:
            yield Setting("timestamp_format", clocks.pattern, "what fits the sample")
        table = (self._request or value).table
        segments = segments_among([one for one in self._others if one.table == table and not names.is_id(one.name)])
        if segments:
            yield Setting("segments", [one.name for one in segments], "columns with few values")
        rows = len(value.present) / self._files.shares[value.table]
        windows = suitable_windows(clocks.observed.seconds if clocks.observed else None, rows)
        yield Setting("windows", windows, "a count of scores, then lengths of time")

    def notes(self) -> Iterator[str]:
        yield f"Proposed a score model with the value {self._value.name!r}. Check that {self._better} is better."

    def _id_of_requests(self) -> SampledColumn | None:
        """A column in which rows without a score have most of the scores' ids."""
        value = self._value
        ids = [one for one in self._others if names.is_id(one.name)]
        for own in (one for one in ids if one.table == value.table):
            scored = set(np.array(own.ids, object)[value.is_present]) - {None}
            for other in (one for one in ids if one.is_called(own.name)):
                unscored = np.array(other.ids, object)[~value.is_present] if other is own else other.ids
                if len(scored.intersection(unscored)) > len(scored) / 2 > len(unscored) - len(set(unscored)):
                    return other
        return None

    def _id(self) -> Iterator[Setting]:
        if self._request:
            yield Setting("id", self._request.name, "joins a score with its request")
            return
        ids = [one for one in self._others if names.is_id(one.name)]
        unique = [one for one in ids if len(one.counts) == len(one.values)]
        if unique:
            yield Setting("id", unique[0].name, "so that a row which is sent again counts once")
        elif ids:
            yield Setting("id", UNUSED, "no column identifies a row")


def _guess(files: Files, columns: list[SampledColumn]) -> SampledColumn:
    fitting = [one for one in columns if one.is_numeric or one.mostly(~np.isnan(one.positions(["0", "1"])))]
    fitting = [one for one in fitting if not names.is_id(one.name) and not one.is_called("weight")]
    likely = [one for one in fitting if one.hints_at(_HIGH | _LOW)] or fitting
    if not likely:
        raise UserError(f"{files}: no column holds numbers or booleans, so none can be the score")
    if len(likely) > 1:
        answers = [Choice({"outcome": one.name}, f"such as {one.present[0]}") for one in likely[:MOST_ANSWERS]]
        raise Question(f"{files}: several columns may be the score.", answers)
    return likely[0]
