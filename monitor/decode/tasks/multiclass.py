import numpy as np

from monitor.columns import Column, Rows, concat, length, run_starts, take
from monitor.config import ModelConfig
from monitor.decode.cells import Cells, Classes
from monitor.decode.tasks.base import Task
from monitor.decode.tasks.nested import Holders, Nested, chances, in_order, positions, repeats, split
from monitor.ragged import places, unpack_lists
from monitor.roles import declare_prediction_columns

CHANCE = np.dtype([("class", "<u2"), ("probability", "<f8")])
ROUNDING = 1e-2

declare_prediction_columns("probabilities")


def probabilities(rows: Rows) -> Rows:
    """`row`, `class` and `probability`, wherever that is above 0. A prediction that was a bare class has none."""
    return unpack_lists(rows.get("probabilities", np.empty(0, object)), CHANCE)


def named_chances(mappings: Holders, classes: Classes) -> Rows:
    """The items of `{class: probability}` mappings."""
    items = {"row": mappings.row, "class": positions(mappings.items(), classes)}
    items = in_order(items | {"probability": chances(mappings.values())}, "class")
    mappings.reject(items["row"][repeats(items, "class")], "names a class twice")
    return items


class Multiclass(Task):
    """`prediction` and `outcome` are positions in `classes`. `probabilities` is sparse, so many classes stay cheap."""

    def __init__(self, model: ModelConfig) -> None:
        super().__init__(model)
        self._classes = Classes(model.classes or ())

    def predictions(self, cells: dict[str, Cells]) -> Rows:
        if not (given := cells.get(self.model.fields.prediction)):
            return {}
        nested = split(given, self._classes)
        chosen = self._classes.positions(nested.plain) if nested.plain else np.full(len(given.values), np.nan)
        if not length(items := self._probabilities(nested)):
            return {"prediction": chosen}
        starts = run_starts(items["row"])
        highest = np.repeat(np.maximum.reduceat(items["probability"], starts), np.diff(starts, append=length(items)))
        best = take(items, items["probability"] == highest)
        first = run_starts(best["row"])
        chosen[best["row"][first]] = best["class"][first]
        return {"prediction": chosen, "probabilities": nested.pack(items, CHANCE)}

    def outcomes(self, cells: Cells) -> Column:
        return self._classes.positions(cells)

    def _probabilities(self, nested: Nested) -> Rows:
        lists, count = nested.lists, len(self._classes.names)
        lists.reject(lists.rows[lists.sizes != count], f"does not have a probability for each of the {count} classes")
        listed = {"row": lists.row, "class": places(lists.row), "probability": chances(lists.items())}
        items = in_order(concat([listed, named_chances(nested.mappings, self._classes)]), "class")
        items = take(items, items["probability"] > 0)

        totals = np.bincount(items["row"], items["probability"], len(lists.cells.values))
        rows = np.concatenate([lists.rows, nested.mappings.rows])
        for row in rows[np.abs(totals[rows] - 1) > ROUNDING + 1e-12].tolist():
            lists.cells.reject(row, f"sums to {totals[row]:.4g}; a row's probabilities must sum to 1")
        # Dividing by a sum that is off in its last bits would only break ties between rows.
        scale = np.where(np.abs(totals - 1) > 1e-12, totals, 1)
        return items | {"probability": items["probability"] / scale[items["row"]]}
