import numpy as np

from monitor.columns import Column, Rows, concat, length, take
from monitor.config import ModelConfig
from monitor.decode.cells import Cells, Classes
from monitor.decode.tasks.base import Task
from monitor.decode.tasks.multiclass import CHANCE, named_chances
from monitor.decode.tasks.nested import Holders, in_order, positions, repeats, split

LABEL = np.dtype([("class", "<u2")])


class Multilabel(Task):
    """`prediction` is a list of `CHANCE`, so that `threshold` can change later. `outcome` is a list of `LABEL`."""

    def __init__(self, model: ModelConfig) -> None:
        super().__init__(model)
        self._classes = Classes(model.classes or ())

    def predictions(self, cells: dict[str, Cells]) -> Rows:
        if not (given := cells.get(self.model.fields.prediction)):
            return {}
        nested = split(given)
        nested.refuse(expected="a list of classes, or {class: probability}")
        listed = self._listed(nested.lists)
        listed["probability"] = np.ones(length(listed))
        items = in_order(concat([listed, named_chances(nested.mappings, self._classes)]), "class")
        return {"prediction": nested.pack(items, CHANCE)}

    def outcomes(self, cells: Cells) -> Column:
        nested = split(cells)
        nested.refuse(nested.mappings, expected="a list of classes")
        return nested.pack(self._listed(nested.lists), LABEL)

    def _listed(self, lists: Holders) -> Rows:
        items = in_order({"row": lists.row, "class": positions(lists.items(), self._classes)}, "class")
        if set(self._classes.names) >= {"0", "1"}:
            # Here a row of zeros and ones would pass for the classes 0 and 1.
            again = items["row"][repeats(items, "class")]
            lists.reject(again, "names a class twice; list the classes that apply, not a 0 or 1 for each")
        return take(items, np.delete(np.arange(length(items)), repeats(items, "class")))
