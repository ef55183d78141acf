"""Models that label pixels. TP, FP and FN count a class's pixels over all the images in the window.

`prediction` and `outcome` each hold a mask for each class's key; `read_masks` unpacks them.
"""

import re
from functools import partial
from typing import Any, NamedTuple, TypedDict

import msgspec
import numpy as np

from monitor.columns import Column, Floats, Ints, Mask, Rows, length, run_starts
from monitor.decode.cells import Cells, Invalid
from monitor.decode.nested import split
from monitor.metrics.by_class import class_f1, macro
from monitor.metrics.overlap import once_per_batch
from monitor.metrics.registry import SHARE, Metrics
from monitor.tasks.base import Shown
from monitor.tasks.vision import Vision, coco_masks
from monitor.windows.accumulators import Table, weights
from monitor.windows.accumulators.keyed import KeyedSums
from monitor.windows.accumulators.sums import Sums

MAX_PIXELS = 1 << 28

# In COCO's text form, a number is characters of 5 bits each, of which all but the last are from "P" up.
_COMPRESSED = re.compile(r"(?:[P-o]{0,5}+[0-O])++")


class RunLengths(TypedDict):
    size: tuple[int, int]
    counts: bytes


class _GivenMask(msgspec.Struct):
    size: tuple[int, int]
    counts: str | list[int]


read_masks = msgspec.msgpack.Decoder(dict[int, RunLengths]).decode

METRICS = Metrics()


class Segmentation(Vision):
    metrics = METRICS
    main_metrics = ("mean_iou",)
    loss_name = "1 − mean IoU"
    spellings = {"dice": "Dice", "iou": "IoU"}
    pair_metrics = ("mean_iou",)
    pair_score_name = "Mean IoU"

    def predictions(self, cells: dict[str, Cells]) -> Rows:
        given = cells.get(self.model.fields.prediction)
        return {"prediction": self.outcomes(given)} if given else {}

    def outcomes(self, cells: Cells) -> Column:
        nested = split(cells)
        nested.refuse(nested.lists, expected="{class: run-length mask}")
        images = nested.mappings
        masks: dict[int, dict[int, RunLengths]] = {row: {} for row in images.rows.tolist()}
        keys = self.class_keys(images.items()).tolist()
        for row, key, mask in zip(images.row.tolist(), keys, images.values().each(_mask), strict=True):
            if mask and masks[row].setdefault(key, mask) is not mask:
                cells.reject(row, "names a class twice")
        packed = np.full(len(cells.values), None, object)
        for row, found in masks.items():
            if len({tuple(mask["size"]) for mask in found.values()}) > 1:
                cells.reject(row, "has masks of different sizes")
            packed[row] = msgspec.msgpack.encode(dict(sorted(found.items())))
        return packed

    def write_predictions(self, rows: Rows) -> dict[str, list[Any]]:
        return {"prediction": self.write_outcomes(rows["prediction"])}

    def write_outcomes(self, outcomes: Column) -> list[Any]:
        images = []
        for masks in map(read_masks, outcomes.tolist()):
            names = self.write_class_keys(np.array(list(masks), np.int64))
            spelled = ({"size": mask["size"], "counts": mask["counts"].decode()} for mask in masks.values())
            images.append(dict(zip(names, spelled, strict=True)))
        return images

    def loss(self, pairs: Rows) -> Floats:
        """1 − the image's mean IoU, over the classes that occur in it. It is undefined if the sizes differ."""
        pixels, misfits = _compared(pairs)
        union = pixels["tp"] + pixels["fp"] + pixels["fn"]
        occurs = union > 0
        pair = pixels["pair"][occurs]
        totals = np.bincount(pair, 1 - pixels["tp"][occurs] / union[occurs], length(pairs))
        counts = np.bincount(pair, minlength=length(pairs))
        return np.where(misfits, np.nan, totals / np.maximum(counts, 1))

    def example_events(self) -> list[dict[str, Any]]:
        masks = {self.class_names[0]: {"size": [4, 4], "counts": [5, 6, 5]}}
        return [self._event(masks, masks)]

    def show(self, pair: Rows) -> tuple[Shown, Shown]:
        return f"masks: {len(read_masks(pair['prediction'][0]))}", f"masks: {len(read_masks(pair['outcome'][0]))}"


def _mask(value: Any) -> RunLengths:
    """pycocotools trusts its input, and hangs or crashes on runs that do not fill the image. So they are checked."""
    try:
        given = msgspec.convert(value, _GivenMask)
        runs = _expanded(given.counts) if isinstance(given.counts, str) else np.array(given.counts, np.int64)
    except (msgspec.ValidationError, OverflowError):
        raise Invalid('is not a COCO run-length mask: {"size": [height, width], "counts": ...}') from None
    height, width = given.size
    pixels = height * width
    if pixels > MAX_PIXELS:
        raise Invalid(f"is larger than the limit of {MAX_PIXELS:,} pixels", "too_long")
    if min(given.size) < 1 or runs.min(initial=0) < 0 or runs.sum(dtype=float) != pixels:
        raise Invalid(f"has runs that do not add up to its {height} × {width} pixels")
    if not runs[1:].all():  # empty runs are dropped, so that one mask has one spelling
        edges, times = np.unique(np.cumsum(runs), return_counts=True)
        runs = np.diff(edges[(times % 2 == 1) & (edges < pixels)], prepend=0, append=pixels)
    elif isinstance(given.counts, str):
        return {"size": given.size, "counts": given.counts.encode()}
    compressed: RunLengths = coco_masks().frPyObjects({"size": given.size, "counts": runs.tolist()}, height, width)
    return compressed


def _expanded(counts: str) -> Ints:
    if not _COMPRESSED.fullmatch(counts):
        raise Invalid("has `counts` that are not COCO's compressed text, or a list of run lengths")
    codes = np.frombuffer(counts.encode(), np.uint8).astype(np.int64) - ord("0")
    is_last = codes < 32
    number: Ints = np.cumsum(is_last) - is_last
    starts = run_starts(number)
    digits = np.where(is_last & (codes >= 16), codes - 32, codes & 31)  # the last one carries the sign
    runs: Ints = np.add.reduceat(digits << 5 * (np.arange(len(codes)) - starts[number]), starts)
    for first in 1, 2:  # from the fourth on, each is written as its difference from the one two before
        runs[first::2] = np.cumsum(runs[first::2])
    return runs


class _Compared(NamedTuple):
    pixels: Rows  # `tp`, `fp` and `fn`, for each `pair` and `class`
    misfits: Mask  # pairs whose prediction and outcome differ in size


@once_per_batch
def _compared(pairs: Rows) -> _Compared:
    coco = coco_masks()
    found = []
    misfits = np.zeros(length(pairs), bool)
    for pair, packed in enumerate(zip(pairs["prediction"].tolist(), pairs["outcome"].tolist(), strict=True)):
        predicted, observed = map(read_masks, packed)
        if len({mask["size"] for mask in [*predicted.values(), *observed.values()]}) > 1:
            misfits[pair] = True
            continue
        for key in predicted.keys() | observed.keys():
            chosen = int(coco.area(predicted[key])) if key in predicted else 0
            real = int(coco.area(observed[key])) if key in observed else 0
            both = int(coco.area(coco.merge([predicted[key], observed[key]], True))) if chosen and real else 0
            found.append((pair, key, both, chosen - both, real - both))
    columns = np.array(found, np.int64).reshape(-1, 5).T
    return _Compared(dict(zip(("pair", "class", "tp", "fp", "fn"), columns, strict=True)), misfits)


def _pixels(pairs: Rows) -> Rows:
    pixels = _compared(pairs).pixels
    return pixels | {name: pixels[name] * weights(pairs)[pixels["pair"]] for name in ("tp", "fp", "fn")}


MISFITS = Sums("misfits", lambda pairs: {"excluded": _compared(pairs).misfits})
PIXELS = KeyedSums("pixels", ("class",), _pixels)

segmentation = partial(
    METRICS.add,
    undefined="every mask is empty",
    unit="ratio",
    better="higher",
    range=SHARE,
    needs=lambda _: [MISFITS, PIXELS],
    excludes=True,
    default=True,
)


@segmentation(formula="mean over classes of TP / (TP+FP+FN), in pixels")
def mean_iou(_: Table, pixels: Table) -> Floats:
    """Mean intersection over union of the classes that occur."""
    return macro(pixels, pixels["tp"] / (pixels["tp"] + pixels["fp"] + pixels["fn"]))


@segmentation(formula="mean over classes of 2TP / (2TP+FP+FN), in pixels")
def dice(_: Table, pixels: Table) -> Floats:
    """Mean Dice coefficient of the classes that occur."""
    return macro(pixels, class_f1(pixels))
