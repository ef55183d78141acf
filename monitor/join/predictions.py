"""The predictions among events, which are watched before their outcomes come."""

import numpy as np

from monitor.columns import Rows, filled, select, take
from monitor.decode.batch import PREDICTION
from monitor.roles import Role


def predictions_in(events: Rows) -> Rows:
    """The predictions among some events, with the columns that they would have as pairs."""
    is_prediction = events["kind"] & PREDICTION != 0 if events else np.zeros(0, bool)
    if not is_prediction.any():
        return {}
    rows = take(select(events, Role.PREDICTION | Role.SEGMENT, "seq", "arrival", "prediction_time"), is_prediction)
    return rows | {"event": rows["seq"], "prediction_time": filled(rows, "prediction_time", rows["arrival"])}
