import numpy as np

from monitor.columns import Column, Rows, length, take
from monitor.decode.cells import Cells
from monitor.decode.tasks.base import Task
from monitor.decode.tasks.nested import Nested, in_order, repeats, split
from monitor.ragged import unpack_lists
from monitor.roles import declare_prediction_columns

QUANTILE = np.dtype([("level", "<f8"), ("value", "<f8")])

declare_prediction_columns("quantiles", "no_median")


def rounded(level: Column | float) -> Column:
    """So that 0.15, 0.15000000000000002 and (1 − 0.7) / 2 are one level."""
    return np.asarray(np.round(level, 9))


def quantiles(rows: Rows) -> Rows:
    """`row`, `level` and `value`, with each row's levels ascending. A point prediction has none."""
    return unpack_lists(rows.get("quantiles", np.empty(0, object)), QUANTILE)


class Regression(Task):
    """A quantile forecast's `prediction` is its 0.5. If it has `no_median`, the mean of its quantiles stands in."""

    def predictions(self, cells: dict[str, Cells]) -> Rows:
        if not (given := cells.get(self.model.fields.prediction)):
            return {}
        if not _may_hold_forecasts(given):
            return {"prediction": given.numbers()}
        nested, size = split(given), len(given.values)
        points = nested.plain.numbers() if nested.plain else np.full(size, np.nan)
        if not length(items := _quantiles(nested)):
            return {"prediction": points}
        counts = np.bincount(items["row"], minlength=size)
        no_median = counts > 0
        points[no_median] = np.bincount(items["row"], items["value"], size)[no_median] / counts[no_median]
        medians = take(items, items["level"] == 0.5)
        points[medians["row"]], no_median[medians["row"]] = medians["value"], False
        rows = {"prediction": points, "quantiles": nested.pack(items, QUANTILE)}
        return rows | {"no_median": no_median.view(np.uint8)} if no_median.any() else rows

    def outcomes(self, cells: Cells) -> Column:
        return cells.numbers()


def _may_hold_forecasts(cells: Cells) -> bool:
    if isinstance(cells.values, np.ndarray) and cells.values.dtype.kind in "fiu":
        return False
    kinds = set(map(type, cells.values))
    return dict in kinds or (str in kinds and any("{" in value for value in cells.values if isinstance(value, str)))


def _quantiles(nested: Nested) -> Rows:
    forecasts = nested.mappings
    nested.lists.reject(nested.lists.rows, 'is not a number, or quantiles as in {"0.05": 8, "0.5": 10, "0.95": 13}')
    levels = rounded((keys := forecasts.items()).numbers())
    keys.reject_where(~((levels > 0) & (levels < 1)), "is not a quantile level between 0 and 1")
    items = {"row": forecasts.row, "level": levels, "value": forecasts.values().numbers()}
    items = in_order(take(items, ~np.isnan(items["value"])), "level")
    forecasts.reject(items["row"][repeats(items, "level")], "names a level twice")
    forecasts.reject(np.setdiff1d(forecasts.rows, items["row"]), "holds no quantile")
    return items
