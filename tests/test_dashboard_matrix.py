from monitor.export.dashboard.panels import matrix
from tests.support import grafana


def test_the_right_predictions_lie_on_the_diagonal_whatever_the_classes_are_called():
    names = ["zebra", "Émeu", "a_b", "a-b", "a b", "B", "b", "c10", "c2", "_other", "10", "9"]
    cells = [
        {"outcome": outcome, "prediction": prediction, "Value": 9 if outcome == prediction else 1}
        for row, outcome in enumerate(names)
        for prediction in (outcome, names[row - 1])
    ]
    columns = grafana.transformed(matrix("Confusion", "", "cells", "outcome", "prediction"), cells)
    outcomes = columns.pop("outcome\\prediction")
    assert sorted(outcomes) == sorted(names)
    assert list(columns) == outcomes
    assert [values[row] for row, values in enumerate(columns.values())] == [9] * len(names)
