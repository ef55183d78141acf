"""Which event completes each prediction's pair: the later of it and its outcome, or under `settle` its marker."""

from typing import NamedTuple, Self

import numpy as np

from monitor.columns import Ints, Mask, column
from monitor.decode.batch import ANSWERED, DEFAULTED, MARKER
from monitor.join.links import Links
from monitor.join.sifting import Sifted

NEVER = np.iinfo(np.int64).max  # in place of a row that has not come


class Settlements(NamedTuple):
    """By row."""

    marker: Ints  # the row that settles a held prediction, or `NEVER`
    has_default: Mask  # whether that brings `default_outcome`

    @classmethod
    def of(cls, events: Sifted) -> Self | None:
        """None if no prediction is held."""
        if "due" not in events.rows:
            return None
        markers = np.flatnonzero(events.kind & MARKER)[::-1]  # so that the first counts, if a crash has made two
        settled_seqs = column(events.rows, "settles", 0)[markers]
        settled = events.seq.searchsorted(settled_seqs)
        is_there = events.seq[settled] == settled_seqs
        markers = markers[is_there]
        settled = settled[is_there]

        found = cls(np.full(events.size, NEVER), np.zeros(events.size, bool))
        found.marker[settled] = markers
        found.has_default[settled] = events.kind[markers] & DEFAULTED != 0
        return found


def completing_rows(events: Sifted, links: Links, is_repeated: Mask, settlements: Settlements | None) -> Ints:
    """For each row of `links`, were it a prediction: the row that completes its pair, or `NEVER`."""
    size = len(links.first)
    own = np.arange(size)
    completing = np.where(links.first >= 0, np.maximum(links.first, own), NEVER)
    is_answered = (events.kind[:size] & ANSWERED != 0) & ~is_repeated[:size]  # by an outcome that may have expired
    np.copyto(completing, own, where=is_answered)
    if settlements:
        # A held pair forms at its marker, or at its outcome if that comes later and there is no default.
        marker = settlements.marker[:size]
        held = np.where(settlements.has_default[:size], marker, np.maximum(marker, completing))
        completing = np.where(np.isnan(events.rows["due"][:size]), completing, held)
    completing[links.is_repeat] = NEVER
    return completing
