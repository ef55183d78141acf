"""Files as people save them give the same events as a clean one, or a message that names the cause."""

import gzip
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.columns import concat
from monitor.config import ModelConfig
from monitor.decode.events import Decoder
from monitor.decode.files import duck, read_file, reader
from monitor.errors import UserError
from monitor.tasks import checked_task

NOW = 1.8e9
CLEAN = """id,timestamp,region,prediction,outcome
007,2024-03-01T08:00:00Z,north,1234.5,1200
7,2024-03-13T09:30:00Z,São Paulo,0.25,-3
x,2024-03-14T00:00:00Z,NA,12,1.125
"""


def read(path, content=None, **model):
    """The events' columns, ids and segment names, and each rejection as (line, field, error)."""
    if content is not None:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    decoder = Decoder(checked_task(ModelConfig.model_validate({"task": "regression", **model})))
    parts, ids, names, errors = [], [], set(), []
    for chunk in read_file(path, decoder):
        batch = decoder.decode(chunk.records, chunk.size, NOW, chunk.problems)
        parts.append(batch.rows)
        ids += batch.texts.ids
        names |= set(batch.texts.segments.values())
        errors += [(line, problem.field, problem.error) for line, problem in chunk.rejections()]
    columns = {
        name: np.nan_to_num(values, nan=-99).tolist() for name, values in concat(parts).items() if name != "id_high"
    }
    return columns | {"ids": ids, "names": names, "errors": errors}


def without_shortcuts(patch):
    for name in "files.csv_parser.regular_block", "files.csv_columns.CsvColumn.floats":
        patch.setattr(f"monitor.decode.{name}", lambda *_: None)


@pytest.fixture(params=["row by row", "in bulk"])
def file(request, tmp_path, monkeypatch):
    if request.param == "row by row":
        without_shortcuts(monkeypatch)
    return tmp_path / "it's [1]*.csv"


SAVED = {
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r", 1).replace("0\n", "0\r\n"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands points": CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234").replace("1200", "1.200"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"').replace("1200", '"1,200"'),
    "tabs": CLEAN.replace(",", "\t"),
    "blank rows": CLEAN.replace("\n", "\n\n  \n,,,,\n"),
    "a title": "Export, by Finance; 2024\n\n" + CLEAN,
    "Excel's hint": "sep=,\n" + CLEAN,
    "header case and spaces": CLEAN.replace("id,timestamp,region", " ID ,TimeStamp,Region "),
    "spaces and quotes": CLEAN.replace(",", ", ").replace("north", '"north"'),
    "a last empty column": CLEAN.replace("\n", ",\n"),
    "other dates": CLEAN.replace("2024-03-01T08:00:00Z", "01.03.2024 08:00").replace(
        "2024-03-14T00:00:00Z", "14 Mar 2024"
    ),
    "offsets": CLEAN.replace("08:00:00Z", "13:30:00+05:30").replace("T09:30:00Z", " 09:30:00 UTC"),
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_saved_file_reads_as_the_clean_one(file, way):
    clean = read(file, CLEAN, segments=["region"])
    assert clean["ids"] == ["007", "7", "x"] and clean["names"] == {"north", "São Paulo", "NA"}
    assert clean["prediction"] == [1234.5, 0.25, 12] and not clean["errors"]
    assert read(file, SAVED[way], segments=["region"]) == clean


def test_a_bad_row_is_named_by_its_line_and_the_rest_count(file):
    lines = ["Title", "id,note,prediction,outcome", 'a,"two', 'lines",1,2', "", "b,,abc,2", "c,,1", "d,,1,5,2"]
    found = read(file, "\n".join([*lines, "e,,NaN,2", 'f,5" disk,3,N/A', "g,,4,4", "Total,,9,9"]))
    assert found["ids"] == ["a", "f", "g"] and found["outcome"] == [2, -99, 4]
    assert found["errors"] == [
        (6, "prediction", "'abc' is not a number"),
        (7, None, "has 3 cells, but the header has 4"),
        (8, None, "has 5 cells, but the header has 4"),
        (9, "prediction", "'NaN' is not a finite number"),
        (12, None, "looks like a row of totals, not an event"),
    ]


def test_a_quote_that_is_never_closed_swallows_no_rows(file):
    found = read(file, 'prediction,outcome,note\n1,1,"oops\n2,2,a\n3,3,"again\n4,4,b\n')
    assert found["outcome"] == [2, 4]
    assert found["errors"] == [(line, None, "has a quote that is never closed") for line in (2, 4)]


def test_blocks_end_between_rows(file, monkeypatch):
    rows = "".join(f'{n},"a\n\n""b""\nc",{n},{"x" if n == 30 else 1}\n' for n in range(40))
    whole = read(file, "id,note,prediction,outcome\n" + rows)
    assert len(whole["ids"]) == 39 and whole["errors"][0][0] == 122
    for size in range(30, 50, 3):
        monkeypatch.setattr(reader, "CSV_BLOCK", size)
        assert read(file) == whole


def test_a_missing_id_does_not_join_strangers(file):
    assert read(file, "id,prediction,outcome\nNA,1,1\nN/A,2,2\n")["ids"] == [None, None]


def test_what_is_ambiguous_is_not_guessed(file):
    assert "ambiguous" in read(file, "prediction;outcome\n1,234;5\n")["errors"][0][2]
    dated = "timestamp,prediction,outcome\n01/02/2024 10:00,1,1\n"
    assert '`timestamp_format: "%d/%m/%Y %H:%M"`' in read(file, dated)["errors"][0][2]
    february = datetime(2024, 2, 1, 10, tzinfo=UTC).timestamp()
    assert read(file, timestamp_format="%d/%m/%Y %H:%M")["outcome_time"] == [february]
    assert read(file, timestamp_format="%d/%m/%Y %H:%M", timezone="Asia/Tokyo")["outcome_time"] == [february - 9 * 3600]


@pytest.mark.parametrize(
    ("cell", "pattern"),
    [
        ("45323.5", "excel"),
        ("2024020112", "%Y%m%d%H"),
        ("1706788800000", "%d/%m/%Y"),
        ("2024-02-01T12:00Z", "%d/%m/%Y"),
    ],
)
def test_timestamp_formats(file, cell, pattern):
    found = read(file, f"timestamp,prediction,outcome\n{cell},1,1\n", timestamp_format=pattern)
    assert found["outcome_time"] == [1706788800]


@pytest.mark.parametrize(
    ("content", "model", "message"),
    [
        (CLEAN, {"segments": ["regoin"]}, "no column 'regoin' .did you mean 'region'.*'id', 'timestamp', 'region'"),
        ('{"prediction": 1, "a": {"b": 2}}', {"fields": {"id": "a.c"}}, "no column 'a.c'.*'prediction', 'a', 'a.b'"),
        ("a,b\n1,2\n", {}, "no column 'prediction' or 'outcome'.*'a', 'b'"),
        ("prediction,outcome,outcome\n1,2,3\n", {}, "two columns called 'outcome': 2 and 3"),
        (CLEAN.encode("cp1252"), {}, "not UTF-8"),
        (gzip.compress(CLEAN.encode())[:-12], {}, "cut short"),
        (b"PAR1 and no more", {}, "cannot be read as Parquet"),
        (b"PK\x03\x04", {}, "Excel workbook"),
        ("\n", {}, "is empty"),
    ],
)
def test_an_unusable_file_is_refused_with_the_cause(tmp_path, content, model, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path / "file", content, **model)


def test_nested_records_read_alike_in_every_form(tmp_path):
    records = [
        {"request": {"id": f"00{n}", "geo": {"zone": "ab"[n % 2]}}, "y": {"p": n / 4}, "outcome": n, "at": 1.7e9 + n}
        for n in range(1, 4)
    ]
    model = {"fields": {"id": "request.id", "prediction": "y.p", "timestamp": "at"}, "segments": ["request.geo.zone"]}
    lines = read(tmp_path / "a.ndjson", "\n".join(map(json.dumps, records)), **model)
    assert lines["ids"] == ["001", "002", "003"] and lines["prediction"] == [0.25, 0.5, 0.75]
    assert lines["names"] == {"a", "b"}
    assert read(tmp_path / "a.json", json.dumps(records, indent=2), **model) == lines
    flat = "".join(f"00{n},{'ab'[n % 2]},{n / 4},{n},{1.7e9 + n}\n" for n in range(1, 4))
    assert read(tmp_path / "a.csv", "request.id,request.geo.zone,y.p,outcome,at\n" + flat, **model) == lines
    query = f'SELECT * REPLACE (to_timestamp("at") AS "at") FROM \'{tmp_path}/a.ndjson\''
    duckdb.sql(f"COPY ({query}) TO '{tmp_path}/a.parquet'")
    assert read(tmp_path / "it's [1].parquet", (tmp_path / "a.parquet").read_bytes(), **model) == lines
    assert read(tmp_path / "a.gz", gzip.compress((tmp_path / "a.parquet").read_bytes()), **model) == lines


def test_ndjson_lines_are_numbered_across_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "JSON_BLOCK", 50)
    good = '{"prediction": 1, "outcome": 2}\n'
    found = read(tmp_path / "a", f"// log\n{good * 5}\n{{oops\n{good}")
    assert len(found["outcome"]) == 6 and [line for line, *_ in found["errors"]] == [1, 8]


NUMBERS = [
    "1",
    "0",
    "0.5",
    " 0.25 ",
    "1.0",
    "1e-3",
    "+.5",
    "0,5",
    "1.234",
    "",
    "N/A",
    "nan",
    "-inf",
    "0x1",
    "1_0",
    "yes",
]
TIMES = ["2024-03-01", "2024-03-01 08:00", "2024-03-01T08:00:00.25-03:30", "2024-02-30", "2024-03-01T24:00:00", ""]
TIMES += ["20240301", "1709280000123", "2024-03-01T08:00:00+0100", "2024-03-01T08:00Z", "epoch", "2999-01-01", "1/2/24"]
TIMES += ["01/02/2024 10:00", "31/02/2024 10:00", "1/2/2024 10:00", "2024-03-01 08:00:00.5", "0000-00-00", "2024-03"]
IDS = ["a", " b ", '"c;d"', "", "NA", '"e""f"', ' "g"', '"h" ', '5"', "\u00a0é\x1f", "\ufeffi", '"j\nk"', "Total"]
ROW = st.tuples(*map(st.sampled_from, [IDS, TIMES, NUMBERS, NUMBERS, NUMBERS])) | st.just(())


@settings(max_examples=120)
@given(
    st.lists(ROW, min_size=1, max_size=4),
    st.sampled_from(["regression", "binary"]),
    st.sampled_from(
        [{}, {"timezone": "CET"}, {"timestamp_format": "%d/%m/%Y %H:%M"}, {"timestamp_format": "%Y-%d-%m"}]
    ),
)
def test_the_shortcuts_for_regular_blocks_change_nothing(tmp_path_factory, rows, task, times):
    path = tmp_path_factory.getbasetemp() / "block.csv"
    text = "\n".join(["id;timestamp;prediction;outcome;size", *map(";".join, rows)])
    expected = read(path, text, task=task, features=["size"], **times)
    with pytest.MonkeyPatch.context() as patch:
        without_shortcuts(patch)
        found = read(path, task=task, features=["size"], **times)
    for result in expected, found:
        result["errors"] = [error[:2] for error in result["errors"]]
        if not any(result.get("form", ())):
            result.pop("form", None)
    assert found == expected


def test_reading_a_csv_file_does_not_import_pandas(tmp_path):
    (tmp_path / "a.csv").write_text(CLEAN + "y,,,N/A,1\n")
    (tmp_path / "config.yaml").write_text("models: {m: {task: regression, segments: [region]}}")
    command = [sys.executable, "-X", "importtime", "-m", "monitor", "replay", "config.yaml", "a.csv"]
    imports = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stderr
    assert "pyarrow.csv" in imports or "pyarrow._csv" in imports
    assert " pandas\n" not in imports


def test_a_row_group_may_be_larger_than_the_memory_limit(tmp_path, monkeypatch):
    monkeypatch.setitem(duck.SETTINGS, "memory_limit", "12MB")
    features = [f"f{number}" for number in range(18)]
    values = np.random.default_rng(0).random(100_000)
    table = pa.table(dict.fromkeys(["prediction", "outcome", *features], values))
    pq.write_table(table, tmp_path / "pages", use_dictionary=False, data_page_size=1 << 14)
    pq.write_table(table, tmp_path / "one_page", use_dictionary=False, max_rows_per_page=len(values))
    decoder = Decoder(checked_task(ModelConfig.model_validate({"task": "regression", "features": features})))

    def rows_in(name):
        return sum(chunk.size for chunk in read_file(tmp_path / name, decoder))

    with ThreadPoolExecutor(1) as thread:  # which starts a database of its own
        assert thread.submit(rows_in, "pages").result() == len(values)
        with pytest.raises(UserError, match="write it with smaller row groups"):
            thread.submit(rows_in, "one_page").result()


def test_periods_and_durations_are_read_in_a_process_without_pandas_types(tmp_path):
    months = pd.period_range("2026-11", periods=2, freq="M")
    frame = pd.DataFrame({"id": months, "prediction": pd.to_timedelta([90, 5], unit="s")})
    table = pa.table(frame).append_column("view", pa.array([[1], [2]], pa.list_view(pa.int64())))
    pq.write_table(table, tmp_path / "file")
    script = """if True:
        import pathlib, sys
        sys.modules["pandas"] = None
        from monitor.decode.files.opened import open_file
        from monitor.decode.files.parquet import open_parquet
        path = pathlib.Path(sys.argv[1])
        with open_file(path) as opened, open_parquet(path, opened) as file:
            print(file.read([0, 1], 0, 2))
    """
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path / "file"], text=True)
    assert printed.strip() == str([["2026-11", "2026-12"], ["PT90.000000000S", "PT5.000000000S"]])


@pytest.mark.parametrize("odd", ["", "7", "1.0", "0.5", "true", "x"])
def test_hard_predictions_are_read_the_same_beside_an_odd_one(tmp_path, odd):
    text = "prediction,outcome\n" + "0,1\n1,1\n" * 300
    alone = read(tmp_path / "file", text, task="binary")
    beside = read(tmp_path / "file", f"{text}{odd},1\n", task="binary")
    assert alone["prediction"] == beside["prediction"][:600] == [0, 1] * 300
    assert alone["form"] == beside["form"][:600]
    assert [line for line, *_ in beside["errors"]] == ([602] if odd in ("", "7", "x") else [])
