"""Finds the moments that no step of the join may span, so that each event expires exactly at its deadline.

A replay joins days of events in one step. The join copes if all the earlier events of an id have expired by its next
one, or none has. But if only some have, as when one of two variants has waited too long for the outcome, then that next
event must begin a new step, and what was due before it must have settled.
"""

import numpy as np

from monitor.columns import Floats, Rows, length, take
from monitor.decode.events import Decoder
from monitor.replay.scratch import RowsById
from monitor.replay.timeline import Timeline

# What happens to an event, each as the change that it makes to the number of its id's live events.
_ARRIVES = 1
_SETTLES = 0
_EXPIRES = -1


def find_barriers(timeline: Timeline, decoder: Decoder) -> Floats:
    """The moments in ascending order. Most files have none."""
    model = decoder.model
    if not timeline.repeats.any_thrice or timeline.end - timeline.start <= model.max_delay:
        return np.empty(0)
    by_id = RowsById(timeline.scratch, "lives")
    for rows in timeline.unordered():
        lives = {"id_high": rows["id_high"], "arrival": rows["arrival"]}
        if model.settle:
            lives["due"] = np.fmax(decoder.due(rows, rows["arrival"]), rows["arrival"])
        by_id.add(take(lives, timeline.repeats.id_low(rows) != 0))
    return np.unique(np.concatenate([_barriers(part, model.max_delay) for part in by_id.parts()]))


def _barriers(lives: Rows, max_delay: float) -> Floats:
    """Follows each id through time, and puts a barrier before each arrival that finds it partly expired."""
    moments = {_ARRIVES: lives["arrival"], _EXPIRES: lives["arrival"] + max_delay}
    if "due" in lives:
        moments[_SETTLES] = lives["due"]
    time = np.concatenate(list(moments.values()))
    change = np.repeat(list(moments), length(lives))
    # The sort is stable, so within one moment arrivals stay first: an event that comes at a deadline is in time.
    order = np.lexsort((time, np.tile(lives["id_high"], len(moments))))
    time = time[order]
    change = change[order]

    arrivals = np.flatnonzero(change == _ARRIVES)
    others_live = np.cumsum(change)[arrivals] > 1  # each id's changes sum to 0, so none reaches into the next id
    expired_since_last = np.diff(np.cumsum(change == _EXPIRES)[arrivals], prepend=0) > 0
    blocked = arrivals[others_live & expired_since_last]
    return _round_moment(time[blocked - 1], time[blocked])


def _round_moment(start: Floats, end: Floats) -> Floats:
    """A moment from each `start` to before its `end`. It is a multiple of a power of two, so many ids share it."""
    step = np.exp2(np.floor(np.log2(end - start)))
    moments: Floats = np.ceil(start / step) * step
    return moments
