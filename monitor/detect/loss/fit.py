"""Learns from a sample of healthy pairs what loss to expect of a prediction."""

import numpy as np

from monitor.columns import Floats, Rows, length, order_by
from monitor.detect.loss.ranks import order_statistics, share_below, surprise
from monitor.store.detection import Fit

MOST_BINS = 12
FEWEST_IN_BIN = 100

# This share of the mean loss is added to every bin. Otherwise any error would be gross where there is usually none.
FLOOR = 0.1

MOST_GROWTH = 1000.0  # the curve goes on to this many times its last signal
MOST_RATIO = 30.0  # a loss of more times the expected one counts as this many

_TINY = 1e-100  # a model that has never erred still needs something to divide by


def fit_sample(sample: Rows, has_unit: bool) -> Fit:
    """Only a loss with a unit gets a curve. Its means are winsorised, since nothing else bounds it.

    A binary model has the healthy signals in order instead, and the mean rank of its positives, which is about its AUC.
    """
    names = [name for name in sample if name not in ("signal", "position", "draw")]
    if not has_unit:
        means = {name: float(sample[name].mean()) + _TINY for name in names}
        signals = np.zeros(0)
        if "positive" in sample and sample["positive"].any():
            signals = order_statistics(sample["signal"])
            ranks = share_below(sample["signal"][sample["positive"] > 0], signals)
            means |= {"positives": len(ranks), "auc": float(ranks.mean())}
        return Fit(signals, np.zeros(0), 0.0, means, means["loss"])
    means = {name: _winsorised_mean(sample[name]) for name in names}
    count = int(np.clip(length(sample) // FEWEST_IN_BIN, 1, MOST_BINS))
    bins = np.array_split(order_by(sample["signal"], np.arange(length(sample))), count)
    medians = sample["signal"][[rows[len(rows) // 2] for rows in bins]]
    medians[np.abs(medians) < _TINY] = 0  # or the curve's slope would overflow
    signals, which = np.unique(medians, return_inverse=True)
    losses = np.bincount(which, [_winsorised_mean(sample["loss"][rows]) for rows in bins]) / np.bincount(which)
    losses += FLOOR * means["loss"]
    fit = Fit(signals, losses, _power(signals, losses), means, 0.0)
    expected = expected_loss(fit, sample["signal"])
    fit.mean_loss = float(np.minimum(sample["loss"], MOST_RATIO * expected).mean()) + _TINY
    fit.calibration = fit.mean_loss / float(expected.mean())
    return fit


def fit_ranks(sample: Rows) -> Fit:
    """For a signed loss. In place of a curve it has the healthy losses in order."""
    ordered = order_statistics(sample["loss"])
    spread = float(surprise(ordered, ordered).std())
    return Fit(np.zeros(0), ordered, 0.0, {"spread": spread}, float(sample["loss"].mean()))


def expected_loss(fit: Fit, signals: Floats) -> Floats:
    """Between the bins the curve is linear. Beyond the last it is a power law."""
    # As `np.interp`, whose search costs three times as much as counting so few bins.
    bins = np.zeros(len(signals), np.uint8)
    for edge in fit.signals:
        bins += (signals > edge).view(np.uint8)
    which = bins.astype(np.intp)
    slopes = np.concatenate([[0], np.diff(fit.losses) / np.diff(fit.signals), [0]])
    left = np.append(0, np.arange(len(fit.signals)))
    expected: Floats = signals - fit.signals[left].take(which)
    expected *= slopes.take(which)
    expected += fit.losses[left].take(which)
    top = fit.signals[-1]
    if top > 0:
        beyond = np.flatnonzero(signals > top)
        expected[beyond] *= np.minimum(signals[beyond] / top, MOST_GROWTH) ** fit.power
    return expected


def without_guard(loss: float) -> float:
    """For people: 0 if a fitted loss is only what guards against a division by zero."""
    return loss if abs(loss) > 1e6 * _TINY else 0.0


def _power(signals: Floats, losses: Floats) -> float:
    """The slope of the curve's upper half, on log scales: 0 if errors keep their size, 1 if they keep their share."""
    middle = len(signals) // 2
    if len(signals) <= 3 or signals[middle] <= 0:
        return 1.0  # the lenient guess
    return float(np.clip(np.log(losses[-1] / losses[middle]) / np.log(signals[-1] / signals[middle]), 0, 1))


def _winsorised_mean(values: Floats) -> float:
    """The mean of values that are not negative, with the largest 1%, and two more, cut down to the next."""
    rank = max(0, len(values) - 3 - len(values) // 100)
    return float(np.minimum(values, np.partition(values, rank)[rank]).mean() or values.mean()) + _TINY
