"""Which outcome each prediction is scored against.

An id that is predicted once, by each variant, takes its outcomes as they come, whatever their stamps. For one that is
predicted again the stamps decide: each prediction takes the first outcome that is not stamped before it.
"""

from dataclasses import dataclass

import numpy as np

from monitor.columns import Ints, Mask, column, stable_order
from monitor.decode.batch import OUTCOME, REPEAT, STALE
from monitor.join.sifting import Sifted
from monitor.join.stamps import StampOrder


@dataclass
class Links:
    """By row, with -1 for none."""

    first: Ints  # of a prediction: the outcome that completes its pair
    group: Ints  # of an outcome: the first of those that correct one another
    partner: Ints  # of an outcome: a prediction that it answers
    is_repeat: Mask  # of a prediction: another one stands for it


def links_before_and_after(events: Sifted, settle: float | None) -> tuple[Links, Links]:
    """The links of the stored events alone, and those of all."""
    before, after = _by_arrival(events)
    if events.is_repeated.any():
        order = events.stamp_order
        order = order.only(~order.is_outcome | (events.kind[order.row] & OUTCOME != 0))
        _link_by_stamps(after, events, events.is_repeated, order, settle)
        order = order.only(events.was_repeated[order.row] & (order.row < events.stored))
        _link_by_stamps(before, events, events.was_repeated, order, settle)
    return before, after


def _by_arrival(events: Sifted) -> tuple[Links, Links]:
    ids = events.ids
    # An outcome whose predictions have expired only serves to recognise its own retries.
    counts = (events.kind & (OUTCOME | STALE) == OUTCOME) & ~events.has_lost_partner
    outcomes = np.flatnonzero(counts)
    first = events.per_id(outcomes[::-1])[ids]
    group = np.where(counts, first, -1)
    partner = events.per_id(events.predictions)[ids]
    first_partner = events.per_id(events.predictions[::-1])[ids]
    if "deadline" in events.rows:  # a step may then span days, so an outcome has not met the predictions after it
        between = outcomes[(first_partner[outcomes] <= outcomes) & (outcomes < partner[outcomes])]
        partner[between] = _arrived_before(events, between)
    stored = events.stored
    before = Links(
        first=np.where(first[:stored] < stored, first[:stored], -1),
        group=group[:stored].copy(),
        partner=np.where(first_partner[:stored] < stored, first_partner[:stored], -1),
        is_repeat=np.zeros(stored, bool),
    )
    return before, Links(first, group, partner, np.zeros(events.size, bool))


def _arrived_before(events: Sifted, rows: Ints) -> Ints:
    """For each of these rows, the last prediction of its id that did not arrive after it. Each must have one."""
    size = events.size
    keys = np.sort(events.ids[events.predictions] * size + events.predictions)
    found: Ints = keys[keys.searchsorted(events.ids[rows] * size + rows, "right") - 1] % size
    return found


def _link_by_stamps(links: Links, events: Sifted, is_wanted: Mask, order: StampOrder, settle: float | None) -> None:
    """Replaces the links of the wanted rows."""
    size = len(links.first)
    first = order.outcomes_after(size)
    partner = order.predictions_before(size)
    predictions = order.row[~order.is_outcome]
    whole_pairs = predictions[events.kind[predictions] & OUTCOME != 0]
    first[whole_pairs] = whole_pairs
    partner[whole_pairs] = whole_pairs

    wanted = is_wanted[:size]
    links.first[wanted] = first[wanted]
    links.partner[wanted] = partner[wanted]
    links.group[wanted] = _groups(events, order, first)[wanted]
    links.is_repeat[_repeats(events, predictions, first, settle)] = True


def _groups(events: Sifted, order: StampOrder, first: Ints) -> Ints:
    """An outcome corrects the one before it, unless a prediction lies between them, or came in the same event."""
    later = order.row[1:]
    is_whole_pair = (first[later] == later) & (np.diff(order.time) != 0)
    # The prediction between them may have arrived early, and so have expired.
    had_own_prediction = events.has_lost_partner[later] & (np.diff(events.met[order.row]) != 0)
    corrects = np.zeros(len(order.row), bool)
    corrects[1:] = order.is_outcome[:-1] & (np.diff(order.id) == 0) & ~is_whole_pair & ~had_own_prediction
    outcomes = order.row[order.is_outcome]
    starts = ~corrects[order.is_outcome]
    group = np.full(len(first), -1)
    group[outcomes] = outcomes[starts][np.cumsum(starts) - 1]
    return group


def _repeats(events: Sifted, predictions: Ints, first: Ints, settle: float | None) -> Ints:
    """Of equal predictions in a row that wait for the same outcome, all but the one that arrived first."""
    if "variant" in events.rows:
        variants = np.unique(column(events.rows, "variant")[predictions], return_inverse=True)[1]
        predictions = predictions[stable_order(variants)]
    earlier = predictions[:-1]
    later = predictions[1:]
    continues = (events.ids[earlier] == events.ids[later]) & (first[earlier] == first[later])
    if settle:  # or a value that never changes would settle only once
        continues &= events.prediction_time[earlier] // settle == events.prediction_time[later] // settle
    continues[continues] = events.say_the_same(earlier[continues], later[continues])
    if not continues.any():
        return predictions[:0]
    starts = np.append(True, ~continues)
    first_to_arrive = np.minimum.reduceat(predictions, np.flatnonzero(starts))[np.cumsum(starts) - 1]
    has_stood = (predictions < events.stored) & (events.kind[predictions] & REPEAT == 0)
    repeats: Ints = predictions[(predictions != first_to_arrive) & ~has_stood]
    return repeats
