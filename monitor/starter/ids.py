"""Proposes the id, and the variant where an id has several predictions."""

from collections.abc import Iterator, Sequence
from itertools import product

from monitor.config.events import UNUSED
from monitor.starter import names
from monitor.starter.columns import SampledColumn
from monitor.starter.pairing import UNIQUE_SHARE, distinct_share, subsets
from monitor.starter.weighing import Reading
from monitor.starter.writing import Setting

_MOST_VARIANTS = 1000  # that the join keeps for an id
_FEW_VARIANTS = 10  # of a column whose name does not say that it is one


class IdFields:
    """What tells one prediction from another. `beside` are the unused columns that come with the predictions."""

    def __init__(self, reading: Reading, beside: Sequence[SampledColumn], timed: Sequence[SampledColumn]) -> None:
        self._reading = reading
        self._predicts = reading.candidate.first.is_present
        self._beside = [one for one in beside if one.is_discrete and one.is_present[self._predicts].all()]
        self._timed = [one for one in self._beside if one in timed]
        self._is_called_id = any(one.is_called("id") for one in beside)
        if reading.pairing.id:
            self.parts = [part.of_prediction for part in reading.pairing.id]
            self.variant = self._variant_of_joined()
        else:
            self.parts, self.variant = self._of_whole_pairs()

    def id_settings(self) -> Iterator[Setting]:
        own = _spelled(self.parts)
        theirs = _spelled([part.of_outcome for part in self._reading.pairing.id])
        why = "joins a prediction with its outcome"
        if theirs and not all(one.is_called(other.name) for one, other in self._reading.pairing.id):
            yield Setting("id", {"prediction": own, "outcome": theirs}, why)
        elif theirs or len(self.parts) > 1 or self.variant or (self.parts and self.parts[0].is_called("id")):
            yield Setting("id", own, why)
        elif self.parts and not self._reading.outcome.is_present[self._predicts].all():
            yield Setting("id", own, "joins the outcomes that are not in yet")
        elif self._is_called_id:
            yield Setting("id", UNUSED, "the column called id repeats, so it does not identify a prediction")
        elif self.parts:
            yield Setting("id", own, "if it never repeats; needed once outcomes come on their own", is_on=False)

    def _variants(self) -> list[SampledColumn]:
        named = [one for one in self._beside if one.hints_at(names.VARIANT) and one not in self._timed]
        return sorted((one for one in named if len(one.counts) <= _MOST_VARIANTS), key=lambda one: len(one.counts))

    def _variant_of_joined(self) -> SampledColumn | None:
        def share(*further: SampledColumn) -> float:
            return distinct_share([*self.parts, *further], self._predicts)

        named = [one for one in self._variants() if one not in self.parts]
        if share() >= UNIQUE_SHARE:
            return next((one for one in named if one.hints_at({"horizon", "variant"})), None)
        best = max(named, key=share, default=None)
        if best and share(best) >= UNIQUE_SHARE:
            return best
        if any(share(one) >= UNIQUE_SHARE for one in self._timed):
            return None  # the id is predicted again and again
        few = (one for one in self._beside if len(one.counts) <= _FEW_VARIANTS and share(one) >= UNIQUE_SHARE)
        return next(few, best if best and share(best) > share() else None)

    def _of_whole_pairs(self) -> tuple[list[SampledColumn], SampledColumn | None]:
        """Whole pairs need no id, and a wrong one would lose some. So only columns that are named for it are tried."""
        variants = self._variants()
        named = [one for one in self._beside if names.is_id(one.name) or one.hints_at(names.SERIES)]
        named.sort(key=lambda one: (not one.is_called("id"), not names.is_id(one.name)))
        if named and named[0].is_called("id") and distinct_share(named[:1], self._predicts) >= UNIQUE_SHARE:
            return named[:1], None
        times = [one for one in self._timed if not one.hints_at(names.EARLY)][:1]
        usable = [*[one for one in named if one not in [*variants, *self._timed]][:4], *times]
        for variant, parts in product([None, *variants], subsets(usable)):
            if self._identifies(parts, variant):
                is_series = all(one.hints_at(names.SERIES) for one in parts) and any(t.is_called("ds") for t in times)
                return [*parts, *times] if is_series else list(parts), variant
        return [], None

    def _identifies(self, parts: Sequence[SampledColumn], variant: SampledColumn | None) -> bool:
        if not variant:
            has_id = any(names.is_id(one.name) for one in parts)
            # Many requests may share a second, but a series has one row a day.
            is_series = parts[-1] in self._timed and parts[-1].holds_days
            return (has_id or is_series) and distinct_share(parts, self._predicts) == 1
        outcome = self._reading.outcome
        both = self._predicts & outcome.is_present
        is_one_outcome = distinct_share([*parts, outcome], both) == distinct_share(parts, both) < UNIQUE_SHARE
        return is_one_outcome and distinct_share([*parts, variant], self._predicts) == 1


def _spelled(parts: Sequence[SampledColumn]) -> str | list[str]:
    return parts[0].name if len(parts) == 1 else [one.name for one in parts]
