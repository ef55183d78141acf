import numpy as np

from monitor.columns import Column, Rows, concat, run_starts, take
from monitor.decode.cells import Cells
from monitor.decode.tasks.base import Task
from monitor.decode.tasks.nested import hashes, in_order, split
from monitor.ragged import pack_lists, unpack_lists

RANKED = np.dtype([("item", "<i8")])
GRADED = np.dtype([("item", "<i8"), ("grade", "<f8")])


def _highest_grades(items: Rows) -> Rows:
    """Each relevant item once, in order of row and item."""
    items = in_order(take(items, items["grade"] > 0), "item")
    starts = run_starts(items["row"], items["item"])
    return take(items, starts) | {"grade": np.maximum.reduceat(items["grade"], starts)}


def _merged(present: Column, new: Column) -> Column:
    items = concat(unpack_lists(outcomes, GRADED) for outcomes in (present, new))
    return pack_lists(_highest_grades(items), GRADED, len(new))


class Ranking(Task):
    """`prediction` is a list of `RANKED`, best first, and `outcome` one of `GRADED`. Items are kept as hashes."""

    combine_outcomes = staticmethod(_merged)

    def predictions(self, cells: dict[str, Cells]) -> Rows:
        if not (given := cells.get(self.model.fields.prediction)):
            return {}
        nested = split(given)
        nested.refuse(nested.mappings, expected='a list of items, best first, as in ["a", "b"]')
        return {"prediction": nested.pack({"row": nested.lists.row, "item": hashes(nested.lists.items())}, RANKED)}

    def outcomes(self, cells: Cells) -> Column:
        nested = split(cells)
        nested.refuse(expected='a list of relevant items, as in ["a"], or {item: grade}')
        lists, mappings = nested.lists, nested.mappings
        listed: Rows = {"row": lists.row, "item": hashes(lists.items()), "grade": np.ones(len(lists.row))}
        graded: Rows = {"row": mappings.row, "item": hashes(mappings.items()), "grade": mappings.values().numbers()}
        return nested.pack(_highest_grades(concat([listed, graded])), GRADED)
