"""Scores each pair in up to four ways. A higher score is worse.

- `LOSS`: its loss against that of healthy pairs with such a prediction. So a peak season is no fault.
- `NAIVE`: its error against that of the mean of the latest outcomes. So hard times neither excuse nor hide a fault.
- `TRACKING`: how badly the prediction's move since the last pair matches the outcome's move. It shows predictions that
  are plausible but belong to other requests.
- `SPIKE`: as `LOSS`, but without the logarithm. Where errors have light tails, it shows a gross fault in a few pairs.
  For a binary model it is how far a positive ranks below the usual ones, since rare positives hardly move the loss.

The last three need a signal that predicts the outcome as a number.
A signed loss has only `LOSS`, which is then its rank among healthy pairs.
Every score is bounded, so one wild pair is no fault.
"""

from typing import NamedTuple

import numpy as np

from monitor.columns import Floats, Rows, concat, evenly_spread, length, take
from monitor.detect.loss.fit import MOST_RATIO, expected_loss, fit_ranks, fit_sample
from monitor.detect.loss.ranks import MOST_SURPRISE, share_below, surprise
from monitor.store.detection import Fit, ScorerState

LOSS, NAIVE, TRACKING, SPIKE = range(4)

SAMPLE_ROWS = 8192  # of healthy history: 680 for each bin of the fit, which puts its mean within about 4%
RESET_ROWS = 1024
FEWEST_TO_FIT = 32
REFIT_GROWTH = 1.1  # the history must have grown by this factor, so that fits cost the log of its length

NAIVE_ROWS = 16  # a power of two
MOST_SPIKE = 8.0

# Losses are summed for the alert's text. One of over this many times the mean would cost all later sums their digits.
MOST_REPORTED = 1e7
_LEAST_MEAN = 1e-4  # of the predictions' size, so that the first errors of a flawless model are not cut down

# Added to ratios, so that errors near zero, which say nothing, cannot swing their logarithm or their quotient.
_LOG_SHIFT = 0.5
_NAIVE_SHIFT = 0.4

_WORST_TRACKING = 2.5  # of a probability that goes from 1 to 0 as the outcome goes from 0 to 1

# The ranks of positives are learned where those are under the first share of the pairs, and judged under the second.
RARE_TO_LEARN = 0.1
RARE_TO_JUDGE = 0.05
FEWEST_POSITIVES = 8  # in the sample
AUC_FALL = 0.2  # that makes the mean `SPIKE` 1, the least that pages


class Sizes(NamedTuple):
    """What counts as much in a model's scores. The first three are rises in the mean `LOSS` score."""

    margin: float  # less is not worth a page, however certain
    much: float  # more, during a breach, is news
    gross: float  # less might be a cycle that a young history has not shown yet
    one_pair: tuple[float, ...]  # by score: the most that a single pair can give, where that is far from the rest
    beats_naive: bool  # whether the model has a lead that `NAIVE` could show it to lose
    is_ranked: bool = False


class Scored(NamedTuple):
    scores: list[Floats]
    expected: Floats  # each pair's loss, had the model been healthy


class Scorer:
    """`worst_loss` is the task's bound on a loss, or None if losses have the outcome's unit."""

    def __init__(self, state: ScorerState, worst_loss: float | None, is_signed: bool) -> None:
        self._state = state
        self._worst_loss = worst_loss
        self._is_signed = is_signed

    @property
    def is_fitted(self) -> bool:
        return self._state.fit is not None

    @property
    def mean_loss(self) -> float:
        assert self._state.fit
        return self._state.fit.mean_loss

    @property
    def most_reported(self) -> float:
        """The largest loss that goes into the sums."""
        assert self._state.fit
        if self._is_signed:
            return MOST_REPORTED * max(abs(self.mean_loss), 1)
        if self._worst_loss is not None:
            return np.inf
        return MOST_REPORTED * max(self.mean_loss, _LEAST_MEAN * float(np.abs(self._state.fit.signals).max()))

    @property
    def sizes(self) -> Sizes:
        assert self._state.fit
        means = self._state.fit.means
        beats_naive = means.get("error", 0.0) < means.get("naive_error", 0.0)
        if self._is_signed:
            # With 85% of thumbs up, these are falls of 5 and of 25 points.
            return Sizes(0.14 * means["spread"], 0.5, 0.5, (MOST_SURPRISE,), beats_naive=False, is_ranked=True)
        if self._worst_loss is None:
            # A loss with a unit is scored by its logarithm. These are errors of about 1.1, 2 and 2.6 times the usual.
            return Sizes(0.05, 0.45, 0.6, (float(np.log(MOST_RATIO)), 0, 0, MOST_SPIKE - 1), beats_naive)
        # Shares of the mean loss, but a model whose loss is high cannot double it.
        mean = self.mean_loss
        is_judged = means.get("positives", 0) >= FEWEST_POSITIVES and means["positive"] < RARE_TO_JUDGE
        worst_rank = means["auc"] / (means["positive"] * AUC_FALL) if is_judged else np.inf
        one_pair = self._worst_loss, 0, _WORST_TRACKING, worst_rank
        return Sizes(0.05 * mean, min(mean / 2, 0.2), min(mean, 0.25), one_pair, beats_naive)

    def add(self, pairs: Rows, position: int) -> Scored | None:
        """Pairs have `loss`, and may have `signal`, `claimed_loss` and `outcome`. None until there is a fit."""
        state = self._state
        described: Rows = {name: pairs[name] for name in ("loss", "signal", "claimed_loss") if name in pairs}
        if "outcome" in pairs:
            described |= self._errors_and_moves(pairs["signal"], pairs["outcome"])
            if self._worst_loss is not None:
                described["positive"] = pairs["outcome"]
        self._add_to_sample(described, position)
        if not state.fit:
            return None
        scores, expected = self._score(described, state.fit)
        return Scored([score + offset for score, offset in zip(scores, state.offsets, strict=True)], expected)

    def forget(self, since: float) -> None:
        """Takes the pairs from this position on out of the sample."""
        state = self._state
        if length(state.sample):
            kept = state.sample["position"] < since
            state.sampled = int(state.sampled * kept.mean())
            state.sample = take(state.sample, kept)

    def lighten(self) -> None:
        """Thins the sample out, so that the pairs of a retrained model soon outweigh it."""
        state = self._state
        if length(state.sample) > RESET_ROWS:
            kept = np.sort(np.argsort(state.sample["draw"], kind="stable")[:RESET_ROWS])
            state.sample = take(state.sample, kept)
            state.sample["draw"] = state.sample["draw"] / state.sample["draw"].max()
            state.sampled = RESET_ROWS
            state.fitted_at = RESET_ROWS

    def refit(self) -> None:
        state = self._state
        if state.sampled < max(FEWEST_TO_FIT, REFIT_GROWTH * state.fitted_at):
            return
        state.sample = take(state.sample, state.sample["draw"] * state.sampled < SAMPLE_ROWS)
        fit = fit_ranks(state.sample) if self._is_signed else fit_sample(state.sample, self._worst_loss is None)
        # The offsets keep the scores' level, so that a new fit neither looks like a change nor absorbs a slow decay.
        before = state.offsets + self._mean_scores(state.fit) if state.fit else 0.0
        state.offsets = before - self._mean_scores(fit)
        state.fit = fit
        state.fitted_at = state.sampled

    def _errors_and_moves(self, signal: Floats, outcome: Floats) -> Rows:
        state = self._state
        earlier = state.last_outcomes if len(state.last_outcomes) else np.full(NAIVE_ROWS, outcome[0])
        outcomes = np.append(earlier, outcome)
        # Sums of neighbours, doubled in width each time. A running sum would round differently in each batching.
        sums = outcomes[:-1]
        for power in range(NAIVE_ROWS.bit_length() - 1):
            sums = sums[1 << power :] + sums[: -(1 << power)]
        moves = np.diff(outcomes[NAIVE_ROWS - 1 :])
        signal_moves = np.diff(signal, prepend=state.last_signal)
        state.last_outcomes = outcomes[-NAIVE_ROWS:].copy()
        state.last_signal = float(signal[-1])
        return {
            "error": np.abs(outcome - signal),
            "naive_error": np.abs(outcome - sums / NAIVE_ROWS),
            "move": np.abs(moves),
            "missed_move": np.abs(moves - signal_moves),
        }

    def _add_to_sample(self, described: Rows, position: int) -> None:
        state = self._state
        counts = np.arange(1.0, length(described) + 1)
        draws = evenly_spread(position + counts)
        drawn = np.flatnonzero(draws * (state.sampled + counts) < SAMPLE_ROWS)
        state.sampled += length(described)
        if len(drawn):
            new = take(described, drawn) | {"position": position + drawn, "draw": draws[drawn]}
            state.sample = concat([state.sample, new])

    def _mean_scores(self, fit: Fit) -> Floats:
        means: Floats = np.mean(self._score(self._state.sample, fit).scores, axis=1)
        return means

    def _score(self, pairs: Rows, fit: Fit) -> Scored:
        if self._is_signed:
            return Scored([surprise(pairs["loss"], fit.losses)], np.full(length(pairs), fit.mean_loss))
        return _with_unit(pairs, fit) if self._worst_loss is None else _bounded(pairs, fit)


def _with_unit(pairs: Rows, fit: Fit) -> Scored:
    expected = expected_loss(fit, pairs["signal"])
    ratio = np.minimum(pairs["loss"] / expected, MOST_RATIO)
    scores = [np.log(ratio + _LOG_SHIFT)]
    if "error" in pairs:
        missed = _relative(pairs, fit, "missed_move") + _LOG_SHIFT
        scores += [_naive(pairs, fit), np.log(missed / (_relative(pairs, fit, "move") + _LOG_SHIFT))]
        scores.append(np.minimum(ratio, MOST_SPIKE))
    return Scored(scores, expected * fit.calibration)


def _bounded(pairs: Rows, fit: Fit) -> Scored:
    """A probability claims a loss of its own, so a run of hard cases that the model knows to be hard is no fault."""
    claimed = pairs["claimed_loss"] if "claimed_loss" in pairs else np.zeros(length(pairs))
    scores = [pairs["loss"] - claimed]
    if "error" in pairs:
        # Positive where the signal moved against the outcome, or moved much while the outcome did not.
        missed = pairs["missed_move"]
        move = pairs["move"]
        scores += [_naive(pairs, fit), missed**2 - move**2 - (missed - move) ** 2 / 2, _fall_in_rank(pairs, fit)]
    actual = fit.means["loss"]
    usually_claimed = fit.means.get("claimed_loss", 0.0)
    expected = claimed + actual - usually_claimed if actual >= usually_claimed else claimed * (actual / usually_claimed)
    return Scored(scores, expected)


def _fall_in_rank(pairs: Rows, fit: Fit) -> Floats:
    """0 for a negative. Its mean is the fall in AUC, in units of `AUC_FALL`."""
    falls = np.zeros(length(pairs))
    if fit.means.get("positives") and fit.means["positive"] < RARE_TO_LEARN:
        positives = np.flatnonzero(pairs["positive"])
        falls[positives] = fit.means["auc"] - share_below(pairs["signal"][positives], fit.signals)
        falls /= fit.means["positive"] * AUC_FALL
    return falls


def _naive(pairs: Rows, fit: Fit) -> Floats:
    error = _relative(pairs, fit, "error")
    naive_error = _relative(pairs, fit, "naive_error")
    return (error - naive_error) / (error + naive_error + _NAIVE_SHIFT)


def _relative(pairs: Rows, fit: Fit, name: str) -> Floats:
    return np.minimum(pairs[name] / fit.means[name], MOST_RATIO)
