"""Decides, match by match, when a canary's loss is surely higher than its control's, and when that has ended.

It bets on the canary losing each match by more than the margin. With equal sides every such bet is unfavourable,
whatever the losses' distribution, so large winnings are evidence. A bet that has lost money starts afresh (a CUSUM), so
weeks of health do not delay the page. High stakes win soonest on a gross fault, and low ones on a slight one.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from monitor.columns import Floats, Ints, Mask, Rows, length, take
from monitor.config.values import MINUTE
from monitor.store.comparison import CanaryEpisode, CanaryState

MARGIN = 0.05  # of the control's loss
STAKES = np.array([0.9, 0.4, 0.15, 0.05])[:, None]

# Logarithms of winnings. Each grows with the number of tries, so that a canary's age adds few false turns.
OPENING_EVIDENCE = 6.0
CLOSING_EVIDENCE = 7.0

SCALE_MATCHES = 32  # a loss with a unit is measured against the largest gap in this many matches. A power of two

# The canary's traffic has stopped once others have gone on for this long, and for this many of its usual gaps.
QUIET_SECONDS = 15 * MINUTE
QUIET_GAPS = 20

_MOMENTS = slice(3)  # the sums of a stretch begin with those of `CanaryEpisode.moments`


class Traffic(NamedTuple):
    """The rows of all sides."""

    time: Floats
    position: Ints
    busy: Floats  # the seconds with traffic so far


class Opening(NamedTuple):
    onset: float
    matches: int
    loss: float  # means since the onset
    control_loss: float


class CanaryTurn(NamedTuple):
    row: int
    opening: Opening | None  # None where the breach closes


class Canary:
    """`worst_loss` is the task's bound on a loss, or None if losses have the outcome's unit."""

    def __init__(self, state: CanaryState, worst_loss: float | None) -> None:
        self._state = state
        self._worst_loss = worst_loss
        if not len(state.evidence):
            self._start_afresh()

    def add(self, matches: Rows, traffic: Traffic, is_own: Mask) -> Iterator[CanaryTurn]:
        """Matches have `loss`, `control_loss` and the ascending `row` of `traffic` that completed them."""
        state = self._state
        is_alive = is_own.copy()
        is_alive[matches["row"]] = True
        matches = take(matches, ~np.isnan(matches["loss"] + matches["control_loss"]))
        matches["excess"] = self._excesses(matches["loss"], matches["control_loss"])
        matches["number"] = state.matches + np.arange(length(matches))
        state.matches += length(matches)

        first_row = 0
        while True:
            if state.episode:
                turn = self._find_end(state.episode, matches, traffic, is_alive, first_row)
            else:
                turn = self._find_opening(matches, traffic)
            if not turn:
                return
            yield turn
            first_row = turn.row + 1
            matches = take(matches, matches["row"] >= first_row)

    def _excesses(self, loss: Floats, control_loss: Floats) -> Floats:
        """From -1 to 1. The scale treats both sides alike, follows the daily cycle, and soon forgets an outlier."""
        state = self._state
        if self._worst_loss:
            scale = np.full(len(loss), self._worst_loss)
        else:
            earlier = state.gaps if len(state.gaps) else np.zeros(SCALE_MATCHES - 1)
            scale = np.append(earlier, np.abs(loss - control_loss))
            state.gaps = scale[1 - SCALE_MATCHES :].copy()
            for power in range(SCALE_MATCHES.bit_length() - 1):
                scale = np.maximum(scale[1 << power :], scale[: -(1 << power)])
        excess = loss - control_loss - MARGIN * np.abs(control_loss)
        excesses: Floats = np.divide(excess, scale, out=np.zeros(len(loss)), where=scale > 0).clip(-1, 1)
        return excesses

    def _find_opening(self, matches: Rows, traffic: Traffic) -> CanaryTurn | None:
        state = self._state
        if not length(matches):
            return None
        excess = matches["excess"]
        # A stretch must make up for the tries before its start. It gets back what is charged for those after that.
        tries = np.log1p((matches["number"] + 1) * STAKES**2)
        refund = tries - np.log1p(matches["number"] * STAKES**2)
        evidence = _cusum(state.evidence[:, None], np.log1p(STAKES * excess) + refund)
        surplus = evidence - tries - OPENING_EVIDENCE
        found = np.flatnonzero(surplus.max(axis=0) > 0)
        end = found[0] + 1 if len(found) else len(excess)
        self._extend_stretches(take(matches, slice(end)), evidence[:, :end], traffic)
        if not len(found):
            return None

        row = int(matches["row"][end - 1])
        stake = surplus[:, end - 1].argmax()
        count, _, _, loss, control_loss = state.sums[stake].tolist()
        onset, onset_position = state.onsets[stake].tolist()
        state.episode = CanaryEpisode(
            moments=state.sums[stake, _MOMENTS].copy(),
            patience=QUIET_GAPS * float(traffic.position[row] - onset_position) / count,
            seen_position=float(traffic.position[row]),
            seen_busy=float(traffic.busy[row]),
        )
        self._start_afresh()
        return CanaryTurn(row, Opening(onset, int(count), loss / count, control_loss / count))

    def _extend_stretches(self, matches: Rows, evidence: Floats, traffic: Traffic) -> None:
        """A stake's stretch is the matches since its evidence was last 0."""
        state = self._state
        terms = np.vstack([_moments(matches["excess"]), matches["loss"], matches["control_loss"]])
        for stake, path in enumerate(evidence):
            starts = np.flatnonzero(np.append(state.evidence[stake], path[:-1]) == 0)
            start = starts[-1] if len(starts) else 0
            if len(starts):
                row = matches["row"][start]
                state.onsets[stake] = traffic.time[row], traffic.position[row]
                state.sums[stake] = 0
            state.sums[stake] += terms[:, start:].sum(axis=1)
        state.evidence = evidence[:, -1].copy()

    def _find_end(
        self, episode: CanaryEpisode, matches: Rows, traffic: Traffic, is_alive: Mask, first_row: int
    ) -> CanaryTurn | None:
        recovered = matches["row"][_has_recovered(episode, matches["excess"])]
        rest = Traffic(traffic.time[first_row:], traffic.position[first_row:], traffic.busy[first_row:])
        stopped = first_row + np.flatnonzero(_has_stopped(episode, rest, is_alive[first_row:]))
        ends = np.append(recovered, stopped)
        if not len(ends):
            return None
        self._state.episode = None
        return CanaryTurn(int(ends.min()), None)

    def _start_afresh(self) -> None:
        state = self._state
        state.evidence = np.zeros(len(STAKES))
        state.sums = np.zeros((len(STAKES), 5))
        state.onsets = np.zeros((len(STAKES), 2))


def _has_recovered(episode: CanaryEpisode, excess: Floats) -> Mask:
    """At each match: whether the latest ones are far more like no excess than like the breach so far."""
    moments = np.column_stack([episode.moments, _moments(excess)]).cumsum(axis=1)
    count, total, squares = moments[:, :-1]
    mean = total / count
    variance = np.maximum(squares / count - mean**2, mean**2 / 2 + 1e-30)  # so that no single match decides
    recovery = _cusum(episode.recovery, np.minimum(mean * (mean / 2 - excess) / variance, 1))
    episode.moments = moments[:, -1].copy()
    episode.recovery = float(np.append(episode.recovery, recovery)[-1])
    recovered: Mask = (mean <= 0) | (recovery > CLOSING_EVIDENCE + np.log1p(count * mean**2 / variance))
    return recovered


def _has_stopped(episode: CanaryEpisode, traffic: Traffic, is_alive: Mask) -> Mask:
    """At each row: whether the others have gone on for long without the canary."""
    seen_position = np.maximum.accumulate(np.where(is_alive, traffic.position, episode.seen_position))
    seen_busy = np.maximum.accumulate(np.where(is_alive, traffic.busy, episode.seen_busy))
    episode.seen_position = float(seen_position.max(initial=episode.seen_position))
    episode.seen_busy = float(seen_busy.max(initial=episode.seen_busy))
    stopped: Mask = (traffic.position - seen_position > episode.patience) & (traffic.busy - seen_busy > QUIET_SECONDS)
    return stopped


def _moments(excess: Floats) -> Floats:
    return np.array([np.ones(len(excess)), excess, excess**2])


def _cusum(start: Floats | float, steps: Floats) -> Floats:
    """The running sum along the last axis, put back to 0 whenever it would fall below."""
    sums = start + np.cumsum(steps, axis=-1)
    floored: Floats = sums - np.minimum.accumulate(np.minimum(sums, 0), axis=-1)
    return floored
