"""Models that find objects in images, measured by COCO's mean average precision over all areas.

`prediction` is a list of `DETECTED`, and `outcome` one of `LABELLED`.
"""

from functools import partial
from itertools import chain, pairwise
from typing import Any

import numpy as np

from monitor.columns import Column, Floats, Ints, Mask, Rows, column, concat, length, run_starts, split_by, take
from monitor.decode.cells import Cells, Classes
from monitor.decode.nested import Holders, split
from monitor.metrics.overlap import find, once_per_batch, row_f1
from monitor.metrics.registry import SHARE, Metrics
from monitor.ragged import Record, as_lists, places, unpack_lists
from monitor.tasks.base import Shown
from monitor.tasks.vision import CLASS_BITS, Vision, coco_masks
from monitor.windows.accumulators import Table, weights
from monitor.windows.accumulators.detections import Detections
from monitor.windows.accumulators.keyed import KeyedSums
from monitor.windows.accumulators.scores import Curves

DETECTED = np.dtype([("class", "<i8"), ("bbox", "<f8", 4), ("score", "<f8")])
LABELLED = np.dtype([("class", "<i8"), ("bbox", "<f8", 4), ("iscrowd", "u1")])

MAX_BOXES = 2000  # every detection is compared with every labelled box

# As in COCO's evaluation.
IOUS = np.linspace(0.5, 0.95, 10)
RECALLS = np.linspace(0, 1, 101)
MOST_DETECTIONS = 100  # of a class in an image

_FLAG = Classes(("0", "1"))

METRICS = Metrics()


class ObjectDetection(Vision):
    metrics = METRICS
    main_metrics = ("map",)
    loss_name = "1 − F1"
    spellings = {"map": "mAP"}
    pair_metrics = ("map",)
    pair_score_name = "mAP"

    def predictions(self, cells: dict[str, Cells]) -> Rows:
        given = cells.get(self.model.fields.prediction)
        if not given:
            return {}
        nested = split(given)
        nested.refuse(nested.mappings, expected="a list of {bbox, class, score}")
        boxes = self._boxes(nested.lists)
        boxes["score"] = _field(nested.lists, "score").numbers()
        nested.lists.reject(boxes["row"][np.isnan(boxes["score"])], "has a box without `score`")
        return {"prediction": nested.pack(boxes, DETECTED)}

    def outcomes(self, cells: Cells) -> Column:
        nested = split(cells)
        nested.refuse(nested.mappings, expected="a list of {bbox, class}")
        boxes = self._boxes(nested.lists)
        boxes["iscrowd"] = _FLAG.positions(_field(nested.lists, "iscrowd")) == 1
        return nested.pack(boxes, LABELLED)

    def write_predictions(self, rows: Rows) -> dict[str, list[Any]]:
        return {"prediction": self._write_boxes(rows["prediction"], DETECTED, "score")}

    def write_outcomes(self, outcomes: Column) -> list[Any]:
        return self._write_boxes(outcomes, LABELLED, "iscrowd")

    def loss(self, pairs: Rows) -> Floats:
        """1 − the image's F1 at IoU 0.5, with all its detections, however unsure. Crowds count neither way."""
        found, hit, ignored = _matched(pairs)
        size = length(pairs)
        hits = np.bincount(found["row"][hit[:, 0]], minlength=size)
        detected = np.bincount(found["row"][~ignored[:, 0]], minlength=size)
        labelled = np.bincount(_labelled_boxes(pairs)["pair"], minlength=size)
        return 1 - row_f1(hits, detected, labelled)

    def example_events(self) -> list[dict[str, Any]]:
        box = {"bbox": [10, 10, 40, 30], "class": self.class_names[0]}
        return [self._event([box | {"score": 0.9}], [box])]

    def show(self, pair: Rows) -> tuple[Shown, Shown]:
        found = unpack_lists(pair["prediction"], DETECTED)
        labelled = unpack_lists(pair["outcome"], LABELLED)
        return f"boxes: {length(found)}", f"boxes: {length(labelled)}"

    def _write_boxes(self, packed: Column, record: Record, further: str) -> list[Any]:
        items = unpack_lists(packed, record)
        columns = zip(
            items["bbox"].tolist(), self.write_class_keys(items["class"]), items[further].tolist(), strict=True
        )
        boxes = [{"bbox": bbox, "class": name, further: value} for bbox, name, value in columns]
        return as_lists(packed, boxes, items["row"])

    def _boxes(self, lists: Holders) -> Rows:
        lists.reject(lists.rows[lists.sizes > MAX_BOXES], f"has more than the limit of {MAX_BOXES:,} boxes", "too_long")
        bbox = _bboxes(lists)
        return {"row": lists.row, "bbox": bbox, "class": self.class_keys(_field(lists, "class", required=True))}


def _field(lists: Holders, name: str, required: bool = False) -> Cells:
    values = [box.get(name) if isinstance(box, dict) else None for box in chain.from_iterable(lists.containers)]
    if required:
        lists.reject(lists.row[np.array([value is None for value in values], bool)], f"has a box without `{name}`")
    return lists.flat(values)


def _bboxes(lists: Holders) -> Floats:
    given = _field(lists, "bbox", required=True)
    corners = split(given).lists
    bboxes = np.full((len(lists.row), 4), np.nan)
    whole = corners.sizes == 4
    bboxes[corners.rows[whole]] = corners.items().numbers()[whole.repeat(corners.sizes)].reshape(-1, 4)
    given.reject_where(np.isnan(bboxes).any(axis=1), "is not a bbox: [x, y, width, height]")
    given.reject_where(np.minimum(bboxes[:, 2], bboxes[:, 3]) < 0, "has a negative width or height")
    return bboxes


def _places(boxes: Rows) -> Ints:
    """Each box's place among those of its image and class."""
    starts = np.zeros(length(boxes), np.int64)
    starts[run_starts(boxes["row"], boxes["class"])[1:]] = 1
    return places(np.cumsum(starts))


def _overlaps(found: Rows, truth: Rows, images: int) -> Rows:
    """Each `detection` and labelled `box` of one image and class whose `iou` is enough for some threshold."""
    iou = coco_masks().iou
    overlaps = []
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
    hit = np.zeros((length(found), len(IOUS)), bool)
    ignored = np.zeros_like(hit)
    overlaps = _overlaps(found, truth, images)
    if not length(overlaps):
        return hit, ignored
    crowd = truth["iscrowd"] > 0
    taken = np.zeros((length(truth), len(IOUS)), bool)
    preference = np.lexsort((-overlaps["box"], -overlaps["iou"], crowd[overlaps["box"]], overlaps["detection"]))
    overlaps = take(overlaps, preference)
    for _, in_turn in split_by(_places(found)[overlaps["detection"]]):
        turn = take(overlaps, in_turn)
        level, overlap = np.nonzero(((turn["iou"][:, None] >= IOUS) & ~taken[turn["box"]]).T)
        best = run_starts(level, turn["detection"][overlap])
        level = level[best]
        detection = turn["detection"][overlap[best]]
        box = turn["box"][overlap[best]]
        hit[detection, level] = ~crowd[box]
        taken[box, level] = ~crowd[box]  # a crowd can take any number of detections
        ignored[detection, level] = crowd[box]
    return hit, ignored


@once_per_batch
def _matched(pairs: Rows) -> tuple[Rows, Mask, Mask]:
    """The detections that count, and at each threshold those that hit and those that are ignored."""
    found = unpack_lists(pairs["prediction"], DETECTED)
    truth = unpack_lists(pairs["outcome"], LABELLED)
    found = take(found, np.lexsort((-found["score"], found["class"], found["row"])))
    found = take(found, np.flatnonzero(_places(found) < MOST_DETECTIONS))
    return found, *_match(found, truth, length(pairs))


def _points(pairs: Rows) -> Rows:
    found, hit, ignored = _matched(pairs)
    pair = found["row"]
    weight = weights(pairs)[pair, None].astype(np.float32)  # halves the memory, and is exact for whole numbers
    points = {"pair": pair, "curve": found["class"], "score": found["score"], "event": column(pairs, "event", 0)[pair]}
    return points | {"count": np.ones(len(pair), np.float32), "hit": weight * hit, "miss": weight * ~(hit | ignored)}


def _labelled_boxes(pairs: Rows) -> Rows:
    truth = unpack_lists(pairs["outcome"], LABELLED)
    truth = take(truth, truth["iscrowd"] == 0)
    return {"pair": truth["row"], "class": truth["class"], "weight": weights(pairs)[truth["row"]].astype(np.float32)}


BOXES = KeyedSums("boxes", ("class",), _labelled_boxes)
DETECTIONS = Detections("detections", _points)


def _mean_precision(boxes: Table, detections: Table, levels: slice) -> Floats:
    """A class with labelled boxes and no detection scores 0; one without labelled boxes is left out."""
    keys = boxes["group"].astype(np.int64) << CLASS_BITS | boxes["class"]
    order = np.argsort(keys)
    rows, at = find(detections["group"].astype(np.int64) << CLASS_BITS | detections["curve"], keys[order])
    if not len(rows):
        return 0 / boxes.total(boxes["weight"] > 0)
    points = Table(take(detections.rows, rows), boxes.size)
    wanted = boxes["weight"][order[at]]
    curves = Curves(points.rows)
    each = zip(points["hit"].T[levels], points["miss"].T[levels], strict=True)
    areas = [points.total(_areas(curves, hit, miss, wanted, points["count"])) for hit, miss in each]
    means: Floats = np.mean(areas, axis=0) / boxes.total(boxes["weight"] > 0)
    return means


def _areas(curves: Curves, hit: Floats, miss: Floats, wanted: Floats, count: Floats) -> Floats:
    """Each point's part of its class's average precision: the best precision from there on, at 101 recalls."""
    hits = curves.so_far(hit)
    tries = curves.so_far(hit + miss)
    precision = np.nan_to_num(hits / tries)
    offset = 2.0 * curves.spread(np.arange(len(curves.starts))[::-1])  # so that no curve's maximum reaches another
    best = np.maximum.accumulate((precision + offset)[::-1])[::-1] - offset
    # A point that pools several detections gains its recall on the way, not at its end.
    halfway = np.nan_to_num((hits - hit / 2) / (tries - (hit + miss) / 2))
    best = np.where(count > 1, np.maximum(best, halfway), best)
    reached = np.searchsorted(RECALLS, hits / wanted, "right")
    gained = np.diff(reached, prepend=0)
    gained[curves.starts] = reached[curves.starts]
    areas: Floats = best * gained / len(RECALLS)
    return areas


detection = partial(
    METRICS.add,
    undefined="no labelled box",
    unit="ratio",
    better="higher",
    range=SHARE,
    needs=lambda _: [BOXES, DETECTIONS],
    default=True,
)


@detection(name="map", formula="COCO's average precision, averaged over classes and IoU 0.5, 0.55, … 0.95")
def mean_average_precision(boxes: Table, detections: Table) -> Floats:
    """Mean average precision of the boxes, at IoU 0.5 to 0.95."""
    return _mean_precision(boxes, detections, slice(None))


@detection(formula="COCO's average precision at IoU 0.5, averaged over classes")
def map_50(boxes: Table, detections: Table) -> Floats:
    """Mean average precision of the boxes, at IoU 0.5."""
    return _mean_precision(boxes, detections, slice(1))
