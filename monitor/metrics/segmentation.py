"""Segmentation metrics. TP, FP and FN count a class's pixels over all the images in the window."""

from functools import partial
from typing import NamedTuple

import numpy as np

from monitor.columns import Floats, Mask, Rows, length
from monitor.decode.tasks.segmentation import read_masks
from monitor.decode.tasks.vision import coco_masks
from monitor.metrics.by_class import class_f1, macro
from monitor.metrics.overlap import Shared
from monitor.metrics.registry import metric
from monitor.windows.accumulators import Table, weights
from monitor.windows.accumulators.sums import Sums
from monitor.windows.accumulators.tally import Tally


class _Compared(NamedTuple):
    pixels: Rows
    misfits: Mask  # pairs whose two halves differ in size


@Shared
def _compared(pairs: Rows) -> _Compared:
    coco, found, misfits = coco_masks(), [], np.zeros(length(pairs), bool)
    for pair, packed in enumerate(zip(pairs["prediction"].tolist(), pairs["outcome"].tolist(), strict=True)):
        halves = [read_masks(half) for half in packed]
        if len({mask["size"] for half in halves for mask in half.values()}) > 1:
            misfits[pair] = True
            continue
        for key in halves[0].keys() | halves[1].keys():
            predicted, observed = (int(coco.area(half[key])) if key in half else 0 for half in halves)
            both = int(coco.area(coco.merge([half[key] for half in halves], True))) if predicted and observed else 0
            found.append((pair, key, both, predicted - both, observed - both))
    columns = np.array(found, np.int64).reshape(-1, 5).T
    return _Compared(dict(zip(("pair", "class", "tp", "fp", "fn"), columns, strict=True)), misfits)


def _pixels(pairs: Rows) -> Rows:
    pixels = _compared(pairs).pixels
    return pixels | {name: pixels[name] * weights(pairs)[pixels["pair"]] for name in ("tp", "fp", "fn")}


MISFITS = Sums("misfits", lambda pairs: {"excluded": _compared(pairs).misfits})
PIXELS = Tally("pixels", ("class",), _pixels)

segmentation = partial(
    metric,
    "segmentation",
    undefined="every mask is empty",
    unit="ratio",
    better="higher",
    needs=lambda _: [MISFITS, PIXELS],
    excludes=True,
    usual=True,
)


@segmentation(formula="mean over classes of TP / (TP+FP+FN), in pixels")
def mean_iou(_: Table, pixels: Table) -> Floats:
    """Mean intersection over union of the classes that occur."""
    return macro(pixels, pixels["tp"] / (pixels["tp"] + pixels["fp"] + pixels["fn"]))


@segmentation(formula="mean over classes of 2TP / (2TP+FP+FN), in pixels")
def dice(_: Table, pixels: Table) -> Floats:
    """Mean Dice coefficient of the classes that occur."""
    return macro(pixels, class_f1(pixels))
