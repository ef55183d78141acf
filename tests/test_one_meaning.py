"""A value means the same whether it comes by the client, JSON, CSV or Parquet."""

from contextlib import ExitStack, closing
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from itertools import count
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.decode.spelling import spelling, spellings
from monitor.rows.selection import Selection
from tests.support.rig import Rig
from tests.support.ways_in import (
    by_calls,
    by_client,
    by_csv,
    by_file,
    by_json,
    by_parquet,
    by_sent_file,
    by_sent_parquet,
    stored_pairs,
)

WAYS = [by_client, by_json, by_csv, by_parquet, by_sent_parquet]
DECEMBER = datetime(2026, 12, 1, tzinfo=UTC).timestamp()


@pytest.fixture
def rig(tmp_path):
    numbers = count()
    with ExitStack() as stack:
        yield lambda task="regression", **model: stack.enter_context(
            closing(Rig(tmp_path / str(next(numbers)), task=task, **model))
        )


def column(rig, name):
    return [pair[name] for pair in stored_pairs(rig)]


def for_json(frame):
    """pandas cannot write these to JSON, so a user writes their text."""
    frame = frame.copy()
    for name, values in frame.items():
        if isinstance(values.dtype, pd.PeriodDtype) or values.dtype == np.float32 or isinstance(values.iloc[0], UUID):
            frame[name] = values.astype(str)
    return frame


def take_in(rig, way, frame):
    return way(rig, for_json(frame) if way is by_json else frame)


SPELLINGS = {
    "1": ["1.0", "1.000", "1.0E0"],
    "0": ["-0.0"],
    "-7": ["-7.0"],
    "100000": ["1e+05"],
    "12345678": ["1.2345678E7"],
    "12345678901234567890": ["12345678901234567890.0"],
    "0.1": ["0.10000000149011612"],
    "true": ["True", "TRUE"],
    "2026-12-01": [
        *("2026-12-01T00:00:00", "2026-12-01 00:00", "2026-12-01T00:00:00.000Z", "2026-12-01 00:00:00+00"),
        *("2026-12-01 00:00:00 UTC", "2026-12-01T09:00:00+09:00", "2026-11-30 19:00:00 -0500"),
        *("2026/12/01", "01.12.2026", "01.12.2026 00:00", "1 Dec 2026", "December 1, 2026 12:00 AM"),
    ],
    "2026-12-01T05:30:00.25": ["2026-12-01 05:30:00.250000", "2026-12-01T06:30:00.25+01"],
    "2026-12-01T00:00:00.000000001": ["2026-12-01 00:00:00.000000001"],
    "01:02:03.5": ["01:02:03.500000"],
    "7 days": ["P7DT0H0M0S", "PT604800.000000S", "7 days 00:00:00", "7 days, 0:00:00"],
    "0 days 00:10:00": ["PT600S", "PT10M"],
    "-1 days 23:59:55": ["-PT5S", "P-1DT23H59M55S", "-1 days +23:59:55", "-1 day, 23:59:55"],
    "req-1": ["b'req-1'"],
    "caf\u00e9": ["cafe\u0301"],
    "it's": ['b"it\'s"'],
    "/wA=": [r"b'\xff\x00'"],
}
UNCHANGED = [
    "2026.12.01",
    "1.2.2026",
    "01/12/2026",
    "Gate 1 2026",
    "007",
    "007.0",
    "1.10",
    "1e5",
    "12e34",
    "1.5",
    "v1.0",
    "1.0.0",
    "P100D",
    "PT",
    "2026-02-31 00:00:00",
    "b''",
]


@pytest.mark.parametrize(("expected", "others"), [*SPELLINGS.items(), *((text, []) for text in UNCHANGED)])
def test_spellings(expected, others):
    for text in expected, *others:
        assert spelling(text) == expected
        assert spellings(["plain", None, text]) == ["plain", None, expected]


@given(st.lists(st.text("0123456789.:-+eETZP DSb'\\x\n", max_size=12) | st.none()))
def test_the_search_for_a_form_misses_none(texts):
    assert spellings(texts) == [text and spelling(text) for text in texts]


# Each kind of value as a function of a number, and the dtypes that it may have. Each part of a table picks its own.
KINDS = {
    "whole": (lambda n: n * 1001 - 3000, ["int64", "float64", "Int64", "float32", "str"]),
    "long": (lambda n: 2**62 + n, ["int64", "str", lambda one: one.map(Decimal)]),
    "fraction": (lambda n: n / 10, ["float64", "float32"]),
    "code": (lambda n: f"00{n}", ["str", "category", lambda one: one.map(str.encode)]),
    "text": (lambda n: f"l'été {n}", ["str", lambda one: one.map(str.encode)]),
    "uuid": (lambda n: UUID(int=n), ["object", "str"]),
    "date": (
        lambda n: date(2026, 12, 1) + timedelta(n),
        [
            *("object", "str", "datetime64[ns]", "datetime64[s]"),
            lambda one: pd.to_datetime(one).dt.to_period("D"),
            lambda one: pd.to_datetime(one, utc=True),
        ],
    ),
    "moment": (
        lambda n: datetime(2026, 12, 1) + n * timedelta(hours=8, milliseconds=250),
        ["datetime64[ms]", "datetime64[ns]", lambda one: one.dt.tz_localize("UTC").dt.tz_convert("Asia/Kolkata")],
    ),
    "month": (lambda n: pd.Period("1969-10") + n, ["period[M]", "str"]),
    "time": (lambda n: time(n, 30, 0, n % 2 * 500_000), ["object"]),
    "duration": (lambda n: timedelta(hours=12 * n - 24), ["timedelta64[s]", "timedelta64[ns]", "object"]),
    "flag": (lambda n: n % 2 == 0, ["bool", "boolean"]),
}
AMOUNTS = ["int64", "float64", lambda one: pd.to_timedelta(one, unit="s"), lambda one: one.map(Decimal)]


def typed(values, form):
    return form(values) if callable(form) else values.astype(form)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(data=st.data())
def test_a_table_split_between_the_ways_in_gives_the_same_pairs_and_segments(tmp_path_factory, data):
    kinds = {name: KINDS[data.draw(st.sampled_from(list(KINDS)), label=name)] for name in ("a", "b", "group")}
    numbers = data.draw(st.lists(st.integers(0, 9), min_size=2, max_size=6, unique=True))
    table = pd.DataFrame({name: [make(n) for n in numbers] for name, (make, _) in kinds.items()})
    table = table.assign(prediction=numbers, outcome=[60 * n - 90 for n in numbers]).drop_duplicates(["a", "b"])
    forms = {name: forms for name, (_, forms) in kinds.items()} | {"prediction": AMOUNTS, "outcome": AMOUNTS}
    parts = []
    for names in ["a", "b", "group", "prediction"], ["a", "b", "outcome"]:
        ways = data.draw(st.lists(st.sampled_from(WAYS), min_size=len(table), max_size=len(table)))
        for way in dict.fromkeys(ways):
            part = table[[one is way for one in ways]]
            columns = {name: typed(part[name], data.draw(st.sampled_from(forms[name]))) for name in names}
            parts.append((way, pd.DataFrame(columns)))

    def pairs_from(parts):
        model = {"task": "regression", "fields": {"id": ["a", "b"]}, "segments": ["group"]}
        with closing(Rig(tmp_path_factory.mktemp("rig"), **model)) as rig:
            assert [error for way, part in parts for error in take_in(rig, way, part)] == []
            return sorted(
                (one["prediction"], one["outcome"], one["id"], one["segment:group"]) for one in stored_pairs(rig)
            )

    split = pairs_from(data.draw(st.permutations(parts)))
    assert split == pairs_from([(by_client, table)])
    assert [pair[:2] for pair in split] == sorted(zip(table["prediction"], table["outcome"], strict=True))
    assert len({pair[3] for pair in split}) == table["group"].nunique()


def test_a_midnight_a_date_and_its_text_are_one_id(rig):
    model = rig(fields={"id": ["sku", "ds"]})
    by_parquet(model, pd.DataFrame({"sku": list("abcde"), "ds": pd.Timestamp("2026-12-01"), "prediction": 1}))
    days = [
        "2026-12-01",
        date(2026, 12, 1),
        pd.Timestamp("2026-12-01"),
        np.datetime64("2026-12-01"),
        pd.Period("2026-12-01"),
    ]
    by_calls(model, *({"id": id, "outcome": 2} for id in zip("abcde", days, strict=True)))
    assert column(model, "id") == [f'["{sku}","2026-12-01"]' for sku in "abcde"]


def test_whole_floats_in_csv_are_integers_and_codes_are_not(rig, tmp_path):
    model = rig(segments=["shop"], alerts=[{"metric": "mae", "above": 1, "where": {"shop": "7.0"}}])
    (tmp_path / "a.csv").write_text(
        "id,shop,prediction,outcome\n1,7,1,\n2.0,7.0,2,\n007,007,3,3\n1.0,,,1\n2,,,2\n7,,,9\n"
    )
    assert by_file(model, tmp_path / "a.csv") == []
    assert sorted(zip(column(model, "id"), column(model, "segment:shop"), strict=True)) == [
        ("007", "007"),
        ("1", "7"),
        ("2", "7"),
    ]
    assert model.model.plan.alerts[0].only.value == "7"
    with model.model.stream.opened(model.now) as opened:
        (pairs,) = opened.ledger.pairs.after(0)
    assert Selection(where={"shop": ["7.0"]}).matches(pairs, "arrival", model.model.plan.config).sum() == 2


@pytest.mark.parametrize("id", [b"req-1", bytearray(b"req-1"), np.bytes_(b"req-1"), np.array(b"req-1")], ids=repr)
def test_bytes_are_their_text(rig, id):
    model = rig("multiclass", classes=["cat", "dog"], segments=["shop"])
    assert (
        by_calls(model, {"id": id, "prediction": [[b"dog"]], "shop": b"north"}, {"id": "req-1", "outcome": b"dog"})
        == []
    )
    (pair,) = stored_pairs(model)
    assert (pair["id"], pair["segment:shop"], pair["prediction"], pair["outcome"]) == ("req-1", "north", 1, 1)


def test_bytes_that_are_no_text_are_their_base64(rig):
    model = rig()
    for number, way in enumerate([by_client, by_csv, by_parquet, by_sent_parquet]):
        way(model, pd.DataFrame({"id": [bytes([255, number, 39, 92])], "prediction": 1, "outcome": 2}))
    assert column(model, "id") == ["/wAnXA==", "/wEnXA==", "/wInXA==", "/wMnXA=="]


@pytest.mark.parametrize(
    ("model", "prediction", "outcome", "expected"),
    [
        (
            {"task": "multiclass", "classes": ["cat", "dog", "fox"]},
            pd.Series({"fox": 0.7, "dog": 0.2, "cat": 0.1}),
            "fox",
            2,
        ),
        ({"task": "multiclass", "classes": [0, 1, 2]}, pd.Series({2: 0.7, 1: 0.2, 0: 0.1}), 2, 2),
        ({"task": "multiclass", "classes": ["a", "b", "c"]}, pd.Series([0.1, 0.2, 0.7]), "c", 2),
        ({"task": "multiclass", "classes": ["a", "b"]}, pd.DataFrame({"p": {"b": 0.9, "a": 0.1}}), "b", 1),
        ({"task": "multiclass", "classes": ["a", "b"]}, pd.DataFrame({"b": [0.9], "a": [0.1]}), "b", 1),
        ({"task": "binary"}, {False: 0.2, True: 0.8}, True, 0.8),
        ({"task": "binary"}, {False: 1.0}, True, 0),
        ({"task": "binary"}, pd.Series({True: 0.8, False: 0.2}), True, 0.8),
        ({}, pd.Series({0.9: 30, 0.5: 20, 0.1: 5}), 1, 20),
        ({}, pd.Series({"trip-1": 3.5}), 1, 3.5),
        ({"task": "binary"}, pd.Series({False: 0.75}), True, 0.25),
        ({"task": "binary", "classes": ["no", "yes"]}, pd.Series({"no": 1.0}), "yes", 0),
        ({"task": "binary"}, pd.Series({"row-1": 0.75}), True, 0.75),
        *[
            ({"task": "multiclass", "classes": ["a", "b", "c"]}, one, "c", 2)
            for one in (
                pd.Series({"c": 1.0}),
                pd.Series({"c": Decimal("0.7"), "b": Decimal("0.2"), "a": Decimal("0.1")}),
                next(pd.DataFrame({"c": [0.7], "b": [0.2], "a": [0.1]}).itertuples(index=False)),
                pd.DataFrame({"c": [0.7], "b": [0.2], "a": [0.1]}).to_records(index=False)[0],
            )
        ],
        ({}, pd.DataFrame({"eta": [3.5]}, index=[17]), pd.DataFrame({0: [1]}), 3.5),
        *[({}, one, 1, 600) for one in (timedelta(seconds=600), pd.Timedelta("10min"), "0:10:00", "PT10M")],
        *[({}, np.timedelta64(600, "s").astype(f"m8[{unit}]"), 1, 600) for unit in ("ns", "s", "m")],
        ({}, np.array([600 * 10**9], "m8[ns]"), 1, 600),
        ({}, {0.5: timedelta(days=1)}, 1, 86400),
    ],
)
def test_predictions_as_libraries_give_them(rig, model, prediction, outcome, expected):
    model = rig(**model)
    assert by_calls(model, {"prediction": prediction, "outcome": outcome}) == []
    assert column(model, "prediction") == [expected]


def test_a_series_of_one_item_keeps_its_label(rig):
    model = rig("ranking", metrics=["mrr"])
    assert by_calls(model, {"prediction": ["book"], "outcome": pd.Series({"book": 3})}) == []
    assert model.scrape().get("model_mrr", window="1h") == 1


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("container", [list, np.array])
@pytest.mark.parametrize(
    ("model", "prediction", "outcome", "metric", "expected"),
    [
        ({"task": "ranking"}, ["a b", "it's", "c, 1 2"], "c, 1 2", "mrr", 1 / 3),
        ({"task": "multiclass", "classes": [0, 1, 2]}, [0.75, 0.0, 0.25], 2, "log_loss", np.log(4)),
    ],
)
def test_a_column_of_lists(rig, way, container, model, prediction, outcome, metric, expected):
    model = rig(**model, metrics=[metric])
    outcome = [outcome] if metric == "mrr" else outcome
    assert way(model, pd.DataFrame({"prediction": [container(prediction)], "outcome": [outcome]})) == []
    assert model.scrape().get(f"model_{metric}", window="1h") == pytest.approx(expected)


@pytest.mark.parametrize("way", [by_file, by_sent_file])
def test_an_index_of_consecutive_ids_and_categorical_durations_in_parquet(rig, way):
    model = rig()
    frame = pd.DataFrame({"prediction": pd.Categorical(pd.to_timedelta([540, 550], unit="s"))})
    frame.set_axis(pd.RangeIndex(5, 9, 2, name="id")).to_parquet(model.folder / "table")
    assert way(model, model.folder / "table") == []
    by_calls(model, {"id": 7, "outcome": 600})
    assert column(model, "prediction") == [550]


@pytest.mark.parametrize("way", [by_client, by_csv, by_parquet, by_sent_parquet])
def test_an_id_that_a_float_has_rounded_is_rejected(rig, way):
    (error,) = way(rig(), pd.DataFrame({"id": [2.0**52, 2.0**60], "prediction": 1, "outcome": 2}))
    assert "lost its last digits" in error


def test_an_id_that_a_spreadsheet_has_rounded_is_rejected(rig):
    model = rig()
    (error,) = by_csv(model, pd.DataFrame({"id": ["1.23457E+17", "1.2345678E12"], "prediction": 1, "outcome": 2}))
    assert "save the column as text" in error
    assert column(model, "id") == ["1234567800000"]


@pytest.mark.parametrize("way", WAYS)
def test_durations_are_seconds(rig, way):
    model = rig(features=["wait"])
    frame = pd.DataFrame({"prediction": [540], "outcome": [600], "wait": [90]}).astype("m8[s]").astype("m8[ns]")
    assert way(model, frame) == []
    assert model.scrape().get("model_mae", window="1h") == 60
    assert column(model, "feature:wait") == [90]


@pytest.mark.parametrize("way", [by_file, by_sent_file])
@pytest.mark.parametrize(
    ("field", "eta", "kind"),
    [
        ("eta.length", {"length": 540_000}, pa.struct({"length": pa.duration("ms")})),
        ("eta", {"0.5": 540_000}, pa.struct({"0.5": pa.duration("ms")})),
        ("eta", [("0.5", 540_000)], pa.map_(pa.string(), pa.duration("ms"))),
        ("eta.0.0", [[540_000]], pa.list_(pa.list_(pa.duration("ms")))),
    ],
)
def test_a_duration_has_its_unit_at_any_depth_of_a_file_that_pandas_did_not_write(rig, way, field, eta, kind):
    model = rig(fields={"prediction": field})
    columns = {
        "id": [1, 2],
        "eta": pa.array([eta, None], kind),
        "outcome": pa.array([600 * 10**6] * 2, pa.duration("us")),
    }
    pq.write_table(pa.table(columns), model.folder / "table")
    assert way(model, model.folder / "table") == []
    assert [(pair["prediction"], pair["outcome"]) for pair in stored_pairs(model)] == [(540, 600)]


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("frequency", ["Y", "Q", "Q-MAR", "M", "W", "W-WED", "B", "D", "2D", "h", "min", "s", "ms"])
def test_periods_in_parquet_are_those_of_the_client(rig, frequency):
    model = rig()
    periods = [*pd.period_range("1969-02-03", periods=6, freq=frequency), pd.Period("2026-12-01", frequency)]
    by_parquet(model, pd.DataFrame({"id": periods, "prediction": 1}))
    by_client(model, pd.DataFrame({"id": periods, "outcome": 2}))
    assert len(stored_pairs(model)) == 7


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    ("timestamp", "pattern", "expected"),
    [
        (pd.Period("2026-12-01"), None, DECEMBER),
        (pd.Period("2026-12"), None, DECEMBER),
        (pd.Period("2026-12-01", "W-MON"), None, DECEMBER),
        (20261201, None, DECEMBER),
        (20261201.0, None, DECEMBER),
        (202612010000, None, DECEMBER),
        (20261201000005, None, DECEMBER + 5),
        (202612.0, "%Y%m", DECEMBER),
        (46357, "excel", DECEMBER),
        (46095, "unix", 46095),
        (pd.Timestamp("1970-08-23 12:06:41"), None, 20261201),
        (46095, None, "`excel`"),
        (0, None, "too small for a Unix time"),
        (pd.Period("2026", "Y"), None, "too small for a Unix time"),
        (pd.Period("2026Q4"), None, "is a quarter"),
        (pd.Timestamp(int(DECEMBER), unit="us"), None, "wrong unit"),
        ("01/02/2026 10:30", None, '"%d/%m/%Y %H:%M"'),
    ],
    ids=str,
)
def test_a_time_is_right_or_refused(rig, way, timestamp, pattern, expected):
    model = rig(**({"timestamp_format": pattern} if pattern else {}))
    errors = take_in(model, way, pd.DataFrame({"timestamp": [timestamp], "prediction": 1, "outcome": 2}))
    if isinstance(expected, str):
        assert len(errors) == 1 and expected in errors[0]
    else:
        assert (errors, column(model, "prediction_time")) == ([], [expected])
