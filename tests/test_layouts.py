"""Data in the layouts that other tools write."""

import base64
import json

import duckdb
import pandas as pd
import pytest
import yaml

from monitor import Client
from monitor.decode.files.folders import files_in
from monitor.decode.files.sample import sample_file
from monitor.decode.files.uploads import uploads_of
from monitor.errors import UserError
from monitor.pipeline.plan import load
from monitor.replay.run import replay
from monitor.replay.summary import summarise
from monitor.replay.tables import as_text
from monitor.status.describe import describe
from tests.support.daemon import Daemon, run
from tests.support.rig import DAY, START, Rig, ndjson
from tests.test_rows import exported

ANIMALS = {
    "task": "multiclass",
    "classes": ["cat", "dog", "fox"],
    "fields": {"prediction": {"cat": "proba_cat", "dog": "proba_dog", "fox": "proba_fox"}, "outcome": "y_true"},
}
ANIMAL_ROWS = """proba_cat,proba_dog,proba_fox,prediction,y_true
0.8,0.1,0.1,cat,cat
0.2,0.7,0.1,dog,dog
0.1,0.3,0.6,fox,fox
"""
LOG_LOSS = pytest.approx(0.363548, abs=1e-6)


@pytest.fixture
def play(tmp_path):
    def play(*files, text=False, **model):
        """Each file is a path, its text, or its events."""
        config = tmp_path / "c.yaml"
        config.write_text(yaml.safe_dump({"models": {"m": {"task": "regression", "alerts": [], **model}}}))
        paths = []
        for number, file in enumerate(files):
            paths.append(tmp_path / f"{number}" if isinstance(file, str | list) else file)
            if paths[-1] is not file:
                paths[-1].write_bytes(file.encode() if isinstance(file, str) else ndjson(file))
        result = replay(load(config)[1][0], paths, START, lambda *_: None, None, with_page=False)
        summary = summarise(result)
        return as_text(result) if text else summary | summary["metrics"]["all"]

    return play


def parquet(path, query):
    path.parent.mkdir(parents=True, exist_ok=True)
    duckdb.sql(f"COPY ({query}) TO '{path}' (FORMAT parquet)")
    return path


def test_a_column_for_each_class_in_every_form(play, tmp_path):
    (tmp_path / "a.csv").write_text(ANIMAL_ROWS)
    table = duckdb.sql(f"FROM '{tmp_path}/a.csv'")
    events = [dict(zip(table.columns, row, strict=True)) for row in table.fetchall()]
    german = ANIMAL_ROWS.replace(",", ";").replace(".", ",")
    for file in ANIMAL_ROWS, german, events, parquet(tmp_path / "a.parquet", f"FROM '{tmp_path}/a.csv'"):
        found = play(file, **ANIMALS)
        assert (found["accuracy"], found["log_loss"], found["rejected"]) == (1, LOG_LOSS, 0)


def test_a_column_for_each_quantile_or_binary_class(play):
    fields = {"prediction": {"0.1": "low", "0.5": "prediction", "0.9": "high"}}
    spread = play("low,prediction,high,outcome\n1,2,4,3\n,,,\n2,5,6,1\n", fields=fields, metrics=["pinball", "mae"])
    whole = [{"0.1": 1, "0.5": 2, "0.9": 4}, {"0.1": 2, "0.5": 5, "0.9": 6}]
    events = [{"prediction": one, "outcome": y} for one, y in zip(whole, [3, 1], strict=True)]
    assert spread["metrics"] == play(events, metrics=["pinball", "mae"])["metrics"] and spread["mae"] == 2.5

    rows = "p0,p1,outcome\n0.1,0.9,1\n0.8,0.2,0\n0.5,0.9,0\n"
    found = play(rows, task="binary", fields={"prediction": {"0": "p0", "1": "p1"}}, metrics=["brier"])
    assert found["brier"] == pytest.approx(0.025) and "sums to 1.4" in found["errors"][0]["error"]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (
            ANIMALS | {"fields": {"prediction": {"cat": "a", "cow": "b"}}},
            r"prediction: 'cow' is not one of the classes",
        ),
        (ANIMALS | {"fields": {"prediction": {"cat": "a", "dog": "a"}}}, r"prediction.dog: 'cat' is read from 'a' too"),
        ({"fields": {"prediction": {"90": "a"}}}, "'90' is not a quantile level"),
        ({"fields": {"prediction": {"0.5": "outcome"}}}, "the prediction is read from 'outcome' too"),
        ({"fields": {"id": {"prediction": "a"}}}, r"fields.id.outcome: is required"),
        ({"fields": {"id": {"prediction": "a", "outcome": ["a", "b"]}}}, "as many fields"),
        (ANIMALS, "has no column 'proba_fox'"),
    ],
)
def test_a_wrong_layout_is_refused(play, model, message):
    with pytest.raises(UserError, match=message):
        play("proba_cat,proba_dog,y_true\n0.5,0.5,cat\n", **model)


def test_an_outcomes_own_key_joins_no_stranger(play):
    outcomes = "id,prediction_id,outcome\n1,2,20\n2,,99\n"
    found = play(
        "id,prediction\n1,10\n2,21\n", outcomes, fields={"id": {"prediction": "id", "outcome": "prediction_id"}}
    )
    assert (found["samples"], found["mae"]) == (1, 1)
    assert [(error["line"], error["field"]) for error in found["errors"]] == [(3, "prediction_id")]


@pytest.mark.parametrize("form", ["csv", "ndjson", "parquet"])
@pytest.mark.parametrize(
    ("model", "columns", "events"),
    [
        (
            ANIMALS,
            {"cat": "a", "dog": "b", "fox": "c"},
            [({"a": 0.3, "b": 0.7, "c": 0}, "dog"), ({"prediction": "fox"}, "cat")],
        ),
        ({"task": "binary"}, {"0": "a", "1": "b"}, [({"a": 0.3, "b": 0.7}, 1), ({"a": 0.9, "b": 0.1}, 0)]),
        (
            {},
            {"0.10": "a", "0.5": "prediction"},
            [({"a": 1, "prediction": 2}, 3), ({"prediction": {"0.5": 1, "0.7": 2}}, 5)],
        ),
    ],
)
def test_an_export_replays_the_same(play, tmp_path, form, model, columns, events):
    fields = {"prediction": columns, "id": {"prediction": "asked", "outcome": "answered"}}
    model = {"task": "regression"} | model | {"fields": fields}
    sent = [{"asked": n, **prediction} for n, (prediction, _) in enumerate(events)]
    sent += [{"answered": n, "outcome": outcome} for n, (_, outcome) in enumerate(events)]
    rig = Rig(tmp_path / "rig", **model)
    assert not rig.send(*sent)
    rig.wait(1)
    (tmp_path / "export").write_bytes(exported(rig, form))
    assert json.loads(exported(rig, "ndjson").splitlines()[0])["a"] == pytest.approx(events[0][0]["a"])
    rig.close()
    found = play(tmp_path / "export", **model)
    assert not found["errors"]
    assert found["samples"] == 2 and found["metrics"]["all"] == pytest.approx(play(sent, **model)["metrics"]["all"])


def test_a_row_whose_outcome_is_not_in_yet(play):
    model = {"fields": {"prediction": "predicted", "outcome": "actual", "timestamp": "date"}}
    rows = "date,predicted,actual\n2026-12-01,2.5,3.5\n2026-12-02,6.5,\n"
    events = [
        {"date": "2026-12-01", "predicted": 2.5, "actual": 3.5},
        {"date": "2026-12-02", "predicted": 6.5, "actual": None},
    ]
    for file in rows, events:
        found = play(file, **model)
        assert (found["rejected"], found["counts"]["pending_predictions"], found["samples"], found["mae"]) == (
            0,
            1,
            1,
            1,
        )
    assert play(rows + "2026-12-03,,4\n", **model)["rejected"] == 1
    found = play(rows + '2026-12-03,1,\\N\n2026-12-04,1,<NA>\n2026-12-05,1,"1,000.5"\n', **model)
    assert (found["rejected"], found["counts"]["pending_predictions"]) == (0, 3)


def test_the_daemon_takes_the_layouts_from_every_sender(tmp_path):
    fields = ANIMALS["fields"] | {"id": {"prediction": "asked", "outcome": "answered"}}
    daemon = Daemon(tmp_path, {"m": ANIMALS | {"fields": fields}, "table": ANIMALS}).start()
    try:
        rows = b"asked,proba_cat,proba_dog,proba_fox\n1,0.8,0.1,0.1\n"
        assert daemon.post(rows, content_type="text/csv")[0] == 200
        assert (
            daemon.post([{"asked": 2, "proba_cat": 0.3, "proba_dog": 0.7}, {"answered": 3, "y_true": "fox"}])[0] == 200
        )
        with Client("m", url=daemon.url) as client:
            client.prediction({"fox": 0.6, "dog": 0.4}, id=3)
            client.outcome("cat", id=1)
            client.outcome("dog", id=2)
        (tmp_path / "a.csv").write_text(ANIMAL_ROWS + "0.5,0.5,0,cat,\n")
        sent = run("send", tmp_path / "a.csv", "--model", "table", "--url", daemon.url)
        assert sent.returncode == 0 and "4 rows accepted" in sent.stdout
        losses = daemon.scrape().all("model_log_loss", window="last_1000")
        assert [one.value for one in losses] == [LOG_LOSS] * 2
        for orient in "columns", "index", "split":
            _, answer = daemon.post(FRAME.to_json(orient=orient).encode(), content_type="application/json")
            assert 'orient="records"' in answer["errors"][0]["error"]
    finally:
        daemon.kill()


def sagemaker(id, data, encoding):
    output = {"observedContentType": "text/csv", "mode": "OUTPUT", "data": data, "encoding": encoding}
    request = {"mode": "INPUT", "data": "14,eu\n", "encoding": "CSV"}
    metadata = {"eventId": f"uuid-{id}", "inferenceId": id, "inferenceTime": "2026-03-04T10:15:00Z"}
    return {"captureData": {"endpointInput": request, "endpointOutput": output}, "eventMetadata": metadata}


@pytest.mark.parametrize(
    ("data", "encoding", "path"),
    [
        ("0.75\n", "CSV", ""),
        ("0.25,0.75\n", "CSV", ""),
        ("yes,0.75\n", "CSV", ".1"),
        ('{"predictions": [{"score": 0.75}]}', "JSON", ".predictions.0.score"),
        (base64.b64encode(b'{"score": 0.75}').decode(), "BASE64", ".score"),
    ],
)
def test_sagemakers_capture_pairs_with_its_ground_truth(play, data, encoding, path):
    fields = {
        "id": {"prediction": "eventMetadata.inferenceId", "outcome": "eventMetadata.eventId"},
        "prediction": f"captureData.endpointOutput.data{path}",
        "outcome": "groundTruthData.data",
        "timestamp": "eventMetadata.inferenceTime",
    }
    truth = {"groundTruthData": {"data": "1", "encoding": "CSV"}, "eventMetadata": {"eventId": "a"}}
    capture = [sagemaker("a", data, encoding), sagemaker("batch", "0.2,0.8\n0.3,0.7\n", "CSV")]
    region = "captureData.endpointInput.data.1"
    found = play(capture, [truth], task="binary", fields=fields, segments=[region], metrics=["brier"])
    assert (found["samples"], found["brier"], list(found["segments"][region])) == (1, 0.0625, ["eu"])
    assert [error["line"] for error in found["errors"]] == [2]


def test_json_in_a_cell_of_a_table(play, tmp_path):
    query = """SELECT '{"predictions": [2.5]}' AS response, 3 AS outcome, [7, 8] AS pair"""
    duckdb.sql(f"COPY ({query}) TO '{tmp_path}/a.csv'")
    for file in tmp_path / "a.csv", parquet(tmp_path / "a.parquet", query):
        found = play(file, fields={"prediction": "response.predictions.0"}, segments=["pair.1"])
        assert found["mae"] == 0.5 and list(found["segments"]["pair.1"]) == ["8"]


def test_sparks_vectors(play, tmp_path):
    dense = "{type: 1::TINYINT, size: NULL::INT, indices: NULL::INT[], values: [0.25, 0.75]::DOUBLE[]}"
    sparse = "{type: 0::TINYINT, size: 2, indices: [0], values: [1]::DOUBLE[]}"
    file = parquet(tmp_path / "a.parquet", f"FROM (VALUES ({dense}, 1.0), ({sparse}, 0.0)) t(probability, outcome)")
    as_text = 'probability,outcome\n"[0.25,0.75]",1.0\n"(2,[0],[1.0])",0.0\n'
    for one in file, as_text:
        for path in "probability", "probability.1":
            found = play(one, task="binary", fields={"prediction": path}, metrics=["brier"])
            assert (found["samples"], found["brier"]) == (2, 0.03125)

    vectors = [
        {"type": 1, "values": [0.8, 0.1, 0.1]},
        {"type": 0, "size": 3, "indices": [1, 2], "values": [0.7, 0.3]},
        "0.1,0.3,0.6",
        {"type": 0, "size": 10**9, "indices": [1], "values": [1.0]},
    ]
    events = [{"prediction": one, "outcome": number % 3} for number, one in enumerate(vectors)]
    found = play(events, task="multiclass", classes=[0, 1, 2])
    assert found["log_loss"] == LOG_LOSS and "for each of the 3 classes" in found["errors"][0]["error"]


@pytest.fixture(params=["parquet", "csv", "json"])
def partitioned(request, tmp_path):
    """A folder with all that Spark leaves in one. The errors are 1 in `e/u`, 2 in `us`, and 3 without a region."""
    folder = tmp_path / "preds"
    for error, region in enumerate(["e%2Fu", "us", "__HIVE_DEFAULT_PARTITION__"], 1):
        part = folder / "day=2026-12-01" / f"region={region}" / f"part-0.{request.param}"
        part.parent.mkdir(parents=True)
        duckdb.sql(f"""COPY (SELECT 0 AS prediction, {error} AS outcome, E'a,\\n"b' AS note) TO '{part}'""")
        part.with_name(f".{part.name}.crc").write_bytes(b"crc\0\xff")
    (folder / "_temporary").mkdir()
    for name in "_temporary/part-1", "part-1.tmp":
        (folder / name).write_bytes(part.read_bytes())
    (folder / "_SUCCESS").touch()
    part.with_name("part-2").touch()
    return folder


def test_a_partitioned_folder_is_read_whole(play, partitioned):
    found = play(partitioned, segments=["region"], fields={"timestamp": "day"})
    assert (found["samples"], found["period"][0]) == (3, "2026-12-01T00:00:00Z")
    assert {name: one["mae"] for name, one in found["segments"]["region"].items()} == {
        "e/u": 1,
        "us": 2,
        "__missing__": 3,
    }
    sample = sample_file(partitioned, 100)
    assert dict(zip(sample["region"], map(int, sample["outcome"]), strict=True)) == {"e/u": 1, "us": 2, None: 3}

    sent = ""
    for number, path in enumerate(files_in([partitioned])):
        (upload,) = uploads_of(path)
        sent += (
            upload.body.decode().partition("\n")[2] if number and path.suffix == ".csv" else upload.body.decode() + "\n"
        )
    assert play(sent, segments=["region"], fields={"timestamp": "day"}) == found


def test_a_folder_with_old_versions_of_its_rows_is_refused(play, tmp_path):
    (tmp_path / "table" / "_delta_log").mkdir(parents=True)
    with pytest.raises(UserError, match="this Delta table also holds rows that were replaced"):
        play(tmp_path / "table")


FRAME = pd.DataFrame({"prediction": [1.0, 2.0, 3.0], "outcome": [2.0, 5.0, None]})


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("orient", ["columns", "index", "split", "table", "records"])
def test_a_frame_that_pandas_wrote_as_json(play, tmp_path, orient, indent):
    found = play(FRAME.to_json(orient=orient, indent=indent))
    assert (found["accepted"], found["samples"], found["mae"]) == (3, 2, 2)
    assert sample_file(tmp_path / "0", 10)["outcome"] == [2, 5, None]
    assert play(b"".join(one.body for one in uploads_of(tmp_path / "0")).decode()) == found


def test_nan_in_a_frame_rejects_only_its_row(play):
    found = play(json.dumps(FRAME.to_dict()))
    assert found["samples"] == 2 and [(one["line"], one["field"]) for one in found["errors"]] == [(3, "outcome")]


@pytest.mark.parametrize("text", [FRAME.to_json(orient="values"), FRAME.set_axis(list("abc")).to_json()])
def test_a_frame_without_clear_columns_is_refused_with_the_remedy(play, text):
    with pytest.raises(UserError, match='orient="records", lines=True'):
        play(text)


@pytest.mark.parametrize("model", [{}, {"settle": "1d"}, {"settle": "1d", "default_outcome": 0}])
def test_ids_of_both_sides_are_shown_if_none_pair(play, tmp_path, model):
    predictions = [{"id": f"order-{n}", "prediction": n} for n in range(5)]
    outcomes = [{"id": n, "outcome": n} for n in range(5)]
    shown = "ids such as 'order-0', 'order-1', 'order-2', and outcomes such as '0', '1', '2'."
    assert shown in play(predictions, outcomes, text=True, **model)
    assert not play(predictions, [*outcomes, {"id": "order-1", "outcome": 1}], **model)["warnings"]

    rig = Rig(tmp_path / "rig", task="regression", **model)

    def warnings():
        rig.wait(DAY)
        rig.scrape()
        return " ".join(describe(rig.model.report, rejections=rig.model.rejections)["warnings"])

    rig.send(*predictions)
    rig.send(*outcomes)
    rig.scrape()
    assert bool(describe(rig.model.report)["warnings"]) == (not model)
    assert shown in warnings()
    rig.model.rejections.forget_examples()
    assert "No outcome has found" in warnings() and "order" not in warnings()
    rig.send({"id": "order-1", "outcome": 1})
    assert "No outcome has found" not in warnings()
    rig.close()
