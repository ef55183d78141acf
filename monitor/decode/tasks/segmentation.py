import re
from typing import Any, TypedDict

import msgspec
import numpy as np

from monitor.columns import Column, Ints, Rows, run_starts
from monitor.decode.cells import Cells, Invalid
from monitor.decode.tasks.nested import split
from monitor.decode.tasks.vision import Vision, coco_masks

MAX_PIXELS = 1 << 28

# In COCO's text form, a number is characters of 5 bits each, of which all but the last are from "P" up.
_COMPRESSED = re.compile(r"(?:[P-o]{0,5}+[0-O])++")


class Mask(TypedDict):
    size: tuple[int, int]
    counts: bytes


class _Given(msgspec.Struct):
    size: tuple[int, int]
    counts: str | list[int]


read_masks = msgspec.msgpack.Decoder(dict[int, Mask]).decode


class Segmentation(Vision):
    """Each half is a mask for each class's key; `read_masks` unpacks it."""

    def predictions(self, cells: dict[str, Cells]) -> Rows:
        given = cells.get(self.model.fields.prediction)
        return {"prediction": self.outcomes(given)} if given else {}

    def outcomes(self, cells: Cells) -> Column:
        nested = split(cells)
        nested.refuse(nested.lists, expected="{class: run-length mask}")
        images = nested.mappings
        masks: dict[int, dict[int, Mask]] = {row: {} for row in images.rows.tolist()}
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


def _mask(value: Any) -> Mask:
    """pycocotools trusts its input, and hangs or crashes on runs that do not fill the image. So they are checked."""
    try:
        given = msgspec.convert(value, _Given)
        runs = _expanded(given.counts) if isinstance(given.counts, str) else np.array(given.counts, np.int64)
    except (msgspec.ValidationError, OverflowError):
        raise Invalid('is not a COCO run-length mask: {"size": [height, width], "counts": ...}') from None
    height, width = given.size
    if (pixels := height * width) > MAX_PIXELS:
        raise Invalid(f"is larger than the limit of {MAX_PIXELS:,} pixels", "too_long")
    if min(given.size) < 1 or runs.min(initial=0) < 0 or runs.sum(dtype=float) != pixels:
        raise Invalid(f"has runs that do not add up to its {height} × {width} pixels")
    if not runs[1:].all():
        edges, times = np.unique(np.cumsum(runs), return_counts=True)
        runs = np.diff(edges[(times % 2 == 1) & (edges < pixels)], prepend=0, append=pixels)
    elif isinstance(given.counts, str):
        return {"size": given.size, "counts": given.counts.encode()}
    compressed: Mask = coco_masks().frPyObjects({"size": given.size, "counts": runs.tolist()}, height, width)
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
