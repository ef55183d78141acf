"""Puts the guesses together as one model's settings."""

from collections.abc import Iterator
from math import ceil

import numpy as np

from monitor.config.values import DAY
from monitor.decode.files.expected import folded
from monitor.errors import UserError
from monitor.starter import names
from monitor.starter.columns import SampledColumn
from monitor.starter.companions import Companions
from monitor.starter.ids import IdFields
from monitor.starter.question import Given
from monitor.starter.readings import MOST_ANSWERS, choose
from monitor.starter.sample import Files
from monitor.starter.scores import ScoreProposal
from monitor.starter.times import Clocks, clock_settings, find_clocks, find_times, suitable_windows
from monitor.starter.writing import Setting
from monitor.tasks import TASKS


class Proposal:
    """It raises `Question` where the data does not decide."""

    def __init__(self, files: Files, given: Given, now: float) -> None:
        self._files = files
        self._given = given
        times = find_times(files.columns, given.timestamp_format)
        timed = [one.column for one in times]
        self.reading, *self.rivals = choose(files, timed, given)
        self._prediction = self.reading.candidate.first
        beside = list(filter(self._comes_with_predictions, files.of_table(self._prediction.table)))
        self._refuse_a_row_for_each_quantile(beside)
        self._identity = IdFields(self.reading, beside, timed)
        self._clocks = find_clocks(times, self._prediction, self.reading.outcome, given.timestamp_format, now)
        used = [*timed, *self._identity.parts, self._identity.variant]
        used += [one for rival in self.rivals for one in rival.candidate.columns]
        self._spare = [one for one in beside if one not in used]

    def settings(self) -> Iterator[Setting]:
        found = self.reading.fit
        clocks = self._clocks
        companions = Companions(self.reading, self._spare)
        times = clock_settings(clocks, self._files.columns)
        fields = [*self._value_fields(), *self._identity.id_settings(), *times, *companions.fields()]
        yield Setting("task", found.task, "" if self._given.task else found.why)
        yield Setting("fields", tuple(fields))
        if clocks.pattern:
            yield Setting("timestamp_format", clocks.pattern, "what fits the sample")
        yield from self._task_settings()
        if self._identity.variant:
            yield Setting("variant", self._identity.variant.name, "an id has a prediction for each of its values")
        yield from companions.segments()
        yield from companions.features()
        rows = len(self._prediction.present) / self._files.shares[self._prediction.table]
        why = "a count of pairs, then lengths of time"
        windows = suitable_windows(clocks.made.seconds if clocks.made else None, rows)
        yield Setting("windows", windows, f"{why} to suit the rate" if clocks.made else why)
        yield from self._max_delay(clocks)

    def notes(self) -> Iterator[str]:
        reading = self.reading
        columns = f"prediction {reading.candidate.name!r}, outcome {reading.outcome.name!r}"
        quality = reading.fit.quality and f": {reading.fit.quality} in the sample"
        yield f"Proposed a {reading.fit.task} model with {columns}{quality}."
        if reading.fit.evidence.is_unrelated:
            yield "The prediction does not follow the outcome, so check both, and the id."
        if reading.is_flawless:
            yield "The prediction is never wrong, so check that the outcome is not the model's own choice."
        if self.rivals:
            yield "Other models predict it too. To watch one of them, add:"
            yield from (f"  {one.answer}" for one in self.rivals[:MOST_ANSWERS])

    def _comes_with_predictions(self, column: SampledColumn) -> bool:
        """Whether it is a further column of the predictions' rows, in every file that has some."""
        own = self.reading.columns
        if column in own or any(column.is_inside(one) or one.is_inside(column) for one in own):
            return False
        tables = [table for table in self._files.names if folded(self._prediction.name) in table]
        is_everywhere = all(folded(column.name) in table for table in tables)
        return is_everywhere and bool((column.is_present & self._prediction.is_present).any())

    def _refuse_a_row_for_each_quantile(self, beside: list[SampledColumn]) -> None:
        for one in beside:
            is_level = one.hints_at({"quantile"}) and one.is_probability and 1 < len(one.counts) < 100
            if is_level and len(one.counts) < len(one.present) and not self._given.prediction:
                raise UserError(
                    f"{self._files}: each row holds one quantile of a forecast, as {one.name!r} says, and would be "
                    "scored as a forecast by itself. Give each level a column, or keep only the rows of the median. "
                    f"To go on as it is, add --prediction {self._prediction.name!r}"
                )

    def _value_fields(self) -> Iterator[Setting]:
        reading = self.reading
        rivals = ", ".join(one.candidate.name for one in self.rivals[:5])
        why = f"{reading.fit.quality} in the sample" if reading.fit.quality else "by its name"
        why += f"; or {rivals}" if rivals else ""
        yield Setting("prediction", reading.fit.prediction, why)
        if reading.candidate.form == "confidence":
            yield Setting("confidence", reading.candidate.columns[1].name, "the probability of the chosen class")
        yield Setting("outcome", reading.outcome.name)

    def _task_settings(self) -> Iterator[Setting]:
        found = self.reading.fit
        class_count = TASKS[found.task].class_count
        if class_count == "two" and found.classes != ["0", "1"]:
            yield Setting("classes", found.classes, "negative, positive")
        elif class_count == "listed":
            is_ordered = self.reading.candidate.form == "probabilities"
            why = (
                "in the order of the probabilities: check it"
                if is_ordered
                else "those in the files; others are rejected"
            )
            yield Setting("classes", found.classes, why)
        if found.is_raw:
            yield from self._raw_scores()
        if found.has_quantiles:
            yield Setting(
                "metrics", ["mae", "rmse", "wape", "bias", "pinball", "coverage"], "the last two for quantiles"
            )

    def _raw_scores(self) -> Iterator[Setting]:
        scores = self._prediction.numbers
        lowest = np.nanmin(scores)
        highest = np.nanmax(scores)
        if lowest >= 0 and highest <= 100 and self._prediction.hints_at(names.PROBABILITY):
            yield Setting("scores", "raw", "they look like percent: divide them by 100 to get the log loss too")
            yield Setting("threshold", 50, "set your own")
            return
        yield Setting("scores", "raw", "the predictions are not probabilities")
        if lowest < 0 < highest:
            yield Setting("threshold", 0, "as for a logit: set your own")
        else:
            yield Setting("threshold", float(np.nanmedian(scores)), "their median: set your own")

    def _max_delay(self, clocks: Clocks) -> Iterator[Setting]:
        """Twice the longest wait, where that is more than the default of 14 days."""
        if not clocks.made or not clocks.observed:
            return
        pairing = self.reading.pairing
        delays = clocks.observed.seconds[pairing.outcomes] - clocks.made.seconds[pairing.predictions]
        days = np.nanmax(np.abs(delays), initial=0) / DAY
        if days > 7:
            yield Setting("max_delay", f"{min(ceil(2 * days), 3650)}d", f"outcomes took up to {days:.0f} days")


def propose(files: Files, given: Given, now: float) -> Proposal | ScoreProposal:
    has_predictions = not given.task or TASKS[given.task].has_predictions
    return Proposal(files, given, now) if has_predictions else ScoreProposal(files, given, now)
