from itertools import chain

import numpy as np

from monitor.columns import Column, Floats, Rows
from monitor.decode.cells import Cells, Classes
from monitor.decode.tasks.nested import Holders, split
from monitor.decode.tasks.vision import Vision

DETECTED = np.dtype([("class", "<i8"), ("bbox", "<f8", 4), ("score", "<f8")])
LABELLED = np.dtype([("class", "<i8"), ("bbox", "<f8", 4), ("iscrowd", "u1")])

MAX_BOXES = 2000  # every detection is compared with every labelled box

_FLAG = Classes(("0", "1"))


class Detection(Vision):
    """`prediction` is a list of `DETECTED`, and `outcome` one of `LABELLED`."""

    def predictions(self, cells: dict[str, Cells]) -> Rows:
        if not (given := cells.get(self.model.fields.prediction)):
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
    nested, bboxes = split(given), np.full((len(lists.row), 4), np.nan)
    corners = nested.lists
    whole = corners.sizes == 4
    bboxes[corners.rows[whole]] = corners.items().numbers()[whole.repeat(corners.sizes)].reshape(-1, 4)
    given.reject_where(np.isnan(bboxes).any(axis=1), "is not a bbox: [x, y, width, height]")
    given.reject_where(np.minimum(bboxes[:, 2], bboxes[:, 3]) < 0, "has a negative width or height")
    return bboxes
