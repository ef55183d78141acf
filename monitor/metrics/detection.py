"""COCO's mean average precision: over all areas, with up to 100 detections of a class in an image."""

from functools import partial
from itertools import pairwise

import numpy as np

from monitor.columns import Floats, Ints, Mask, Rows, column, concat, length, run_starts, split_by, take
from monitor.decode.tasks.detection import DETECTED, LABELLED
from monitor.decode.tasks.vision import coco_masks
from monitor.metrics.overlap import Shared, find
from monitor.metrics.registry import metric
from monitor.ragged import places, unpack_lists
from monitor.windows.accumulators import Table, weights
from monitor.windows.accumulators.detections import Detections
from monitor.windows.accumulators.scores import Curves
from monitor.windows.accumulators.tally import Tally

IOUS, RECALLS, MOST_DETECTIONS = np.linspace(0.5, 0.95, 10), np.linspace(0, 1, 101), 100


def _places(boxes: Rows) -> Ints:
    """Each box's place among those of its image and class."""
    starts = np.zeros(length(boxes), np.int64)
    starts[run_starts(boxes["row"], boxes["class"])[1:]] = 1
    return places(np.cumsum(starts))


def _overlaps(found: Rows, truth: Rows, images: int) -> Rows:
    """Each `detection` and labelled `box` of one image and class whose `iou` is enough for some threshold."""
    iou, overlaps = coco_masks().iou, []
    spans = (pairwise(np.searchsorted(boxes["row"], np.arange(images + 1)).tolist()) for boxes in (found, truth))
    for (start, end), (first, last) in zip(*spans, strict=True):
        if start < end and first < last:
            ious = iou(found["bbox"][start:end], truth["bbox"][first:last].copy(), truth["iscrowd"][first:last])
            rows, boxes = np.nonzero(
                (ious >= IOUS[0]) & (found["class"][start:end, None] == truth["class"][first:last])
            )
            overlaps.append({"detection": start + rows, "box": first + boxes, "iou": ious[rows, boxes]})
    return concat(overlaps)


def _match(found: Rows, truth: Rows, images: int) -> tuple[Mask, Mask]:
    """At each threshold, the detections that hit a box and those that fall in a crowd, which count neither way.

    The most confident detection takes its best free box, then the next does; all images and classes go in step.
    """
    hit, ignored = np.zeros((2, length(found), len(IOUS)), bool)
    if not length(overlaps := _overlaps(found, truth, images)):
        return hit, ignored
    crowd, taken = truth["iscrowd"] > 0, np.zeros((length(truth), len(IOUS)), bool)
    preference = np.lexsort((-overlaps["box"], -overlaps["iou"], crowd[overlaps["box"]], overlaps["detection"]))
    overlaps = take(overlaps, preference)
    for _, in_turn in split_by(_places(found)[overlaps["detection"]]):
        turn = take(overlaps, in_turn)
        level, overlap = np.nonzero(((turn["iou"][:, None] >= IOUS) & ~taken[turn["box"]]).T)
        best = run_starts(level, turn["detection"][overlap])
        level, detection, box = level[best], turn["detection"][overlap[best]], turn["box"][overlap[best]]
        hit[detection, level] = taken[box, level] = ~crowd[box]
        ignored[detection, level] = crowd[box]
    return hit, ignored


@Shared
def _matched(pairs: Rows) -> tuple[Rows, Mask, Mask]:
    found, truth = unpack_lists(pairs["prediction"], DETECTED), unpack_lists(pairs["outcome"], LABELLED)
    found = take(found, np.lexsort((-found["score"], found["class"], found["row"])))
    found = take(found, np.flatnonzero(_places(found) < MOST_DETECTIONS))
    return found, *_match(found, truth, length(pairs))


def _points(pairs: Rows) -> Rows:
    found, hit, ignored = _matched(pairs)
    pair = found["row"]
    weight = weights(pairs)[pair, None].astype(np.float32)  # halves the memory, and is exact for whole numbers
    points = {"pair": pair, "curve": found["class"], "score": found["score"], "event": column(pairs, "event", 0)[pair]}
    return points | {"count": np.ones(len(pair), np.float32), "hit": weight * hit, "miss": weight * ~(hit | ignored)}


def _boxes(pairs: Rows) -> Rows:
    truth = unpack_lists(pairs["outcome"], LABELLED)
    truth = take(truth, truth["iscrowd"] == 0)
    return {"pair": truth["row"], "class": truth["class"], "weight": weights(pairs)[truth["row"]].astype(np.float32)}


BOXES = Tally("boxes", ("class",), _boxes)
DETECTIONS = Detections("detections", _points)


def _mean_precision(boxes: Table, detections: Table, levels: slice) -> Floats:
    """A class with labelled boxes and no detection scores 0; one without labelled boxes is left out."""
    keys = boxes["group"].astype(np.int64) << 40 | boxes["class"]
    order = np.argsort(keys)
    rows, at = find(detections["group"].astype(np.int64) << 40 | detections["curve"], keys[order])
    if not len(rows):
        return 0 / boxes.total(boxes["weight"] > 0)
    points, wanted = Table(take(detections.rows, rows), boxes.size), boxes["weight"][order[at]]
    curves = Curves(points.rows)
    each = zip(points["hit"].T[levels], points["miss"].T[levels], strict=True)
    areas = [points.total(_areas(curves, hit, miss, wanted, points["count"])) for hit, miss in each]
    means: Floats = np.mean(areas, axis=0) / boxes.total(boxes["weight"] > 0)
    return means


def _areas(curves: Curves, hit: Floats, miss: Floats, wanted: Floats, count: Floats) -> Floats:
    """Each point's part of its class's average precision: the best precision from there on, at 101 recalls."""
    hits, tries = curves.so_far(hit), curves.so_far(hit + miss)
    precision = np.nan_to_num(hits / tries)
    add = 2.0 * curves.spread(np.arange(len(curves.starts))[::-1])  # so that no curve's maximum reaches another
    best = np.maximum.accumulate((precision + add)[::-1])[::-1] - add
    # A point that pools several detections gains its recall on the way, not at its end.
    halfway = np.nan_to_num((hits - hit / 2) / (tries - (hit + miss) / 2))
    best = np.where(count > 1, np.maximum(best, halfway), best)
    reached = np.searchsorted(RECALLS, hits / wanted, "right")
    gained = np.diff(reached, prepend=0)
    gained[curves.starts] = reached[curves.starts]
    areas: Floats = best * gained / len(RECALLS)
    return areas


detection = partial(
    metric,
    "detection",
    undefined="no labelled box",
    unit="ratio",
    better="higher",
    needs=lambda _: [BOXES, DETECTIONS],
    usual=True,
)


@detection(name="map", formula="COCO's average precision, averaged over classes and IoU 0.5, 0.55, … 0.95")
def mean_average_precision(boxes: Table, detections: Table) -> Floats:
    """Mean average precision of the boxes, at IoU 0.5 to 0.95."""
    return _mean_precision(boxes, detections, slice(None))


@detection(formula="COCO's average precision at IoU 0.5, averaged over classes")
def map_50(boxes: Table, detections: Table) -> Floats:
    """Mean average precision of the boxes, at IoU 0.5."""
    return _mean_precision(boxes, detections, slice(1))
