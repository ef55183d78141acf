import json
import uuid
from datetime import UTC, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.client.values import encode, rows


def written(events):
    return [json.loads(encode(event)) for event in events]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (np.float64(0.25), 0.25),
        (np.float32(0.25), 0.25),
        (np.float16(0.25), 0.25),
        (np.longdouble(0.25), 0.25),
        (np.uint8(7), 7),
        (np.int64(2**62 + 1), 2**62 + 1),
        (np.True_, True),
        (np.str_("007"), "007"),
        (np.array(3.5), 3.5),
        (np.array([[0.5, 1.5]]), [[0.5, 1.5]]),
        (pd.Series(["a", "b"]), ["a", "b"]),
        (pd.DataFrame({"class": ["cat"], "score": [0.5]}), [{"class": "cat", "score": 0.5}]),
        (pd.Series({"fox": 0.7, "columns": 0.3}), {"fox": 0.7, "columns": 0.3}),
        (pd.Series({31: 0.9, 4: 0.5}), {"31": 0.9, "4": 0.5}),
        (pd.Series([31, 4], index=[8, 2]), [31, 4]),
        (pd.Series([31.0, 4.0], index=[8, 2]), [31, 4]),
        (pd.Series(["a", "b"], index=["first", "second"]), ["a", "b"]),
        (np.array([b"a", b"b"]), ["a", "b"]),
        (pd.Series({"id": "a", "fox": 0.7, "cat": 0.3})[["fox", "cat"]], {"fox": 0.7, "cat": 0.3}),
        ([{"class": b"cat", "box": [0, 1]}], [{"class": "cat", "box": [0, 1]}]),
        (np.dtype("float32"), "float32"),
        ({b"a": 0.5}, {"a": 0.5}),
        ({"a"}, ["a"]),
        (range(2), [0, 1]),
        (dict(zip(np.array([3, 4]), np.array([0.25, 0.75]), strict=True)), {"3": 0.25, "4": 0.75}),
        (dict(zip(np.array([False, True]), [0.25, 0.75], strict=True)), {"false": 0.25, "true": 0.75}),
        (Decimal("1.10"), "1.10"),
        (uuid.UUID(int=1), "00000000-0000-0000-0000-000000000001"),
        (datetime(2027, 1, 2, 3, tzinfo=UTC), "2027-01-02T03:00:00Z"),
        (pd.Timestamp("2027-01-02 12:00", tz="Asia/Tokyo"), "2027-01-02T12:00:00+09:00"),
        (np.datetime64("2027-01-02T03:00:00.000000001"), "2027-01-02T03:00:00"),
        (np.datetime64("2027-01-02"), "2027-01-02T00:00:00"),
        *[(gap, None) for gap in (float("nan"), np.float32("nan"), pd.NA, pd.NaT, np.datetime64("NaT", "ns"))],
        (float("inf"), "inf"),
        (np.float32("-inf"), "-inf"),
    ],
    ids=repr,
)
def test_values_as_models_give_them(value, expected):
    assert written([{"prediction": value}]) == [{"prediction": expected}]


@given(st.dictionaries(st.text(), st.text() | st.integers() | st.floats(allow_nan=False, allow_infinity=False)))
def test_an_event_is_one_line_that_says_the_same(event):
    assert b"\n" not in encode(event)
    assert written([event]) == [event]


def test_a_frame_keeps_its_types_gaps_and_named_index():
    frame = pd.DataFrame(
        {
            "id": [2**60 + 1, 5],
            "prediction": [1.5, np.nan],
            "outcome": pd.array([None, 3], "Int64"),
            "region": pd.Categorical(["north", None]),
            "timestamp": pd.to_datetime(["2027-01-02 12:00", None]).tz_localize("Asia/Tokyo"),
        }
    ).set_index("id")
    first = {"prediction": 1.5, "outcome": None, "region": "north", "timestamp": "2027-01-02T12:00:00+09:00"}
    second = {"prediction": None, "outcome": 3, "region": None, "timestamp": None}
    assert written(rows(frame, {"v": "a"})) == [{"id": 2**60 + 1, **first, "v": "a"}, {"id": 5, **second, "v": "a"}]


@pytest.mark.parametrize(
    ("table", "columns"),
    [
        (None, {"a": np.array([1, 2]), "b": "x"}),
        (None, {"a": pd.Series([1, 2], index=[9, 0]), "b": np.str_("x")}),
        (None, {"a": (number for number in (1, 2)), "b": ["x", "x"]}),
        (None, {"a": {1: 0, 2: 0}.keys(), "b": "x"}),
        (None, {"a": pd.DataFrame({"y": [1, 2]}, index=["k", "l"]), "b": "x"}),
        (None, {"a": pd.Series([1, 2], index=[1, 0]), "b": pd.Series(["x", "x"])}),
        ({"a": range(1, 3)}, {"b": np.array("x")}),
        ([{"a": 1}, {"a": 2}], {"b": "x"}),
        (({"a": number, "b": "x"} for number in (1, 2)), {}),
    ],
)
def test_tables_in_any_form(table, columns):
    assert written(rows(table, columns)) == [{"a": 1, "b": "x"}, {"a": 2, "b": "x"}]


def test_series_with_the_same_labels_in_different_orders_are_never_lined_up():
    with pytest.raises(ValueError, match="'a' and 'b' have the same labels in different orders"):
        rows(None, {"a": pd.Series({"k": 1, "l": 2}), "b": pd.Series({"l": 2, "k": 1})})


def test_columns_of_unequal_length_are_never_lined_up():
    with pytest.raises(ValueError, match="'a': 2, 'b': 3"):
        rows(None, {"a": [1, 2], "b": [1, 2, 3]})
