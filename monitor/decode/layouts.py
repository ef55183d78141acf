"""Events whose prediction has a column for each class or quantile, or whose id is named by the kind of event."""

from collections.abc import Mapping
from typing import Any

from monitor.columns import Mask
from monitor.decode.batch import Problems
from monitor.decode.cells import Cells, is_blank


def gather_prediction(cells: Mapping[str, Cells], field: str, columns: Mapping[str, str]) -> dict[str, Cells]:
    """`field`, as a mapping of each row's values in the `columns`. A row that has none keeps its own `field`."""
    present = {key: cells[name] for key, name in columns.items() if name in cells}
    if not present:
        return {}
    listed = {key: one.as_list() for key, one in present.items()}
    gathered: list[dict[str, Any]] = [{} for _ in next(iter(listed.values()))]
    for key, parts in listed.items():
        for mapping, part in zip(gathered, parts, strict=True):
            if type(part) is float or _is_part(part):  # which spares most values the call
                mapping[key] = part
    others = cells[field].as_list() if field in cells else [None] * len(gathered)
    values = [mapping or other for mapping, other in zip(gathered, others, strict=True)]
    return {field: Cells(field, values, next(iter(present.values())).problems)}


def _is_part(value: Any) -> bool:
    """A mapping is none: it is a whole prediction, in a column that has the standard name."""
    if isinstance(value, str):
        return not is_blank(value) and not value.startswith("{")
    return value is not None and not isinstance(value, dict)


def choose_id(
    cells: Mapping[str, Cells], of_prediction: str, of_outcome: str, predicts: Mask, problems: Problems
) -> Cells:
    """Each row's id under the name that its kind uses.

    The other name is no fallback: an outcome often has a key of its own under it, which would join a stranger.
    """
    absent = [None] * len(predicts)
    predictions, outcomes = (cells[name].as_list() if name in cells else absent for name in (of_prediction, of_outcome))
    rows = zip(predicts.tolist(), predictions, outcomes, strict=True)
    values = [prediction if is_prediction else outcome for is_prediction, prediction, outcome in rows]
    return Cells(of_prediction if predicts.any() else of_outcome, values, problems)
