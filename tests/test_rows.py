"""Stored rows, given out through the endpoint, the command and the client."""

import csv
import io
import json
from contextlib import nullcontext

import pandas as pd
import pytest
from aiohttp.test_utils import make_mocked_request
from hypothesis import example, given
from hypothesis import strategies as st

from monitor import Client
from monitor.config.server import Address, ServerSettings
from monitor.decode.files.escapes import escaped, unescaped
from monitor.errors import StoreError, UserError
from monitor.pipeline.periods import PeriodQuery, periods_of
from monitor.replay.run import replay
from monitor.rows.formats import CONTENT_TYPES, write
from monitor.rows.reading import read_rows
from monitor.rows.selection import Selection
from monitor.rows.table import EventTable
from monitor.service.access import Access
from monitor.service.answers import Refusal
from monitor.store.blocks import BLOCKS_A_SLICE
from tests.support.daemon import Daemon, run
from tests.support.rig import DAY, Rig
from tests.tasks.samples import PREDICTING, events
from tests.tasks.test_every_metric import model_of

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")

AWKWARD = [
    "=1+1",
    "+cmd|x",
    "-2+3",
    "@SUM(A1)",
    "\t=1",
    " a",
    "a ",
    "a",
    "'=1",
    "'a",
    "N/A",
    "NA",
    "-5",
    'x,"y"\nz',
    "total",
]


def exported(rig, form, **selection):
    chosen = Selection(**selection)
    table = EventTable(rig.model.plan.task, chosen.pending)
    parts = (part for found in read_rows(rig.model, chosen, rig.now) for part in table.parts(found))
    return b"".join(write(form, table, parts, rig.folder))


def rows(rig, **selection):
    return [json.loads(line) for line in exported(rig, "ndjson", **selection).splitlines()]


def assert_replays_the_same(rig, field=""):
    def flat(periods):
        return {
            (one.start, one.segment, key): value
            for one in periods
            for key, value in (one.metrics | {"samples": one.samples}).items()
        }

    stored = flat(periods_of(rig.model, PeriodQuery("month"), rig.now))
    by_segment = {one.segment: one.samples for one in periods_of(rig.model, PeriodQuery("month", field=field), rig.now)}
    assert stored
    for form in CONTENT_TYPES:
        path = rig.folder / f"pairs.{form}"
        path.write_bytes(exported(rig, form))
        result = replay(rig.model.plan, [path], rig.now, lambda *_: None, None, False, by="month")
        assert not result.contents.rejected
        assert flat(result.periods) == pytest.approx(stored, rel=1e-9), form
        segments = zip(result.whole.segments, result.whole.samples, strict=True)
        assert {one.value or None: size for one, size in segments if one.field == field} == by_segment, form


@pytest.mark.parametrize("task", PREDICTING)
def test_every_task_replays_to_the_same_metrics(tmp_path, task):
    rig = Rig(tmp_path, **model_of(task), alerts=[])
    made = events(task, 60)
    assert not rig.send(*(event | {"outcome": None} for event in made))
    answered = made[5:] if task == "detection" else made[:4:-1]  # equal scores of boxes go by the order of arrival
    assert not rig.send(*({"id": one["id"], "outcome": one["outcome"]} for one in answered))
    assert_replays_the_same(rig, "part")
    assert [row["id"] for row in rows(rig, pending=True)] == list("01234")


def test_own_names_variants_weights_and_an_id_of_two_fields_replay_the_same(tmp_path):
    fields = {"id": ["shop", "day"], "prediction": "out.p", "outcome": "y", "timestamp": "@at", "weight": "w"}
    settings = {"fields": fields, "timestamp_format": "%d/%m/%Y", "variant": "version", "features": ["weight"]}
    rig = Rig(tmp_path, task="regression", **settings, segments=["shop"], settle="1h", default_outcome=0)
    for day in range(1, 9):
        key = {"shop": f"s{day % 3}", "day": day}
        made = [key | {"out": {"p": day * version}, "version": version, "w": day, "weight": 70} for version in (1, 2)]
        assert not rig.send(*(one | {"@at": f"0{day}/01/2027"} for one in made), *[key | {"y": 5}] * (day > 2))
    rig.wait(DAY)
    assert_replays_the_same(rig, "version")
    first = rows(rig)[0]
    assert (first["id"], first["shop"], first["prediction"], first["weight"]) == ('["s1","1"]', "s1", 1, 70)


def test_classes_scores_and_decisions_replay_the_same(tmp_path):
    rig = Rig(tmp_path, task="binary", classes=["-no", "=yes"], metrics=["accuracy", "log_loss", "auc"])
    predictions = [0.3, 1.0, "=yes", "-no", 0.9, 0.0]
    rig.send(*({"prediction": p, "outcome": y} for p in predictions for y in ("-no", "=yes", "=yes")))
    rig.send({"prediction": 0.1, "outcome": "=yes", "decision": "=yes"})
    assert_replays_the_same(rig)


def test_no_text_becomes_a_formula_and_each_comes_back(tmp_path):
    rig = Rig(tmp_path, task="regression", segments=["s"], features=["f"])
    assert not rig.send(*({"id": one, "s": one, "f": one, "prediction": -1.5, "outcome": 2} for one in AWKWARD))
    cells = {cell for row in csv.reader(io.StringIO(exported(rig, "csv").decode())) for cell in row}
    assert {cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))} == {"-1.5", "-5", "-5.0"}
    assert [(row["id"], row["s"]) for row in rows(rig)] == [(one, one) for one in AWKWARD]
    assert_replays_the_same(rig, "s")


@given(st.text("'=- a5N/A\t", min_size=1))
@example("'NA")
def test_an_escape_is_undone(text):
    assert unescaped(escaped(text).strip()) == unescaped(escaped(text, is_id=True).strip()) == text


def test_a_late_pair_keeps_its_id_and_partitions_are_read_too(tmp_path):
    rig = Rig(tmp_path, partitions=["0"], task="regression")
    rig.send({"id": "late", "prediction": 1})
    rig.wait(13 * DAY)
    rig.send({"id": "late", "outcome": 1})
    rig.send({"id": "other", "prediction": 1, "outcome": 1}, partition="0")
    rig.wait(10 * DAY)
    assert [row["id"] for row in rows(rig)] == ["late", "other"]


def test_scattered_pairs_are_gathered_and_keep_their_ids_and_their_order(tmp_path, monkeypatch):
    monkeypatch.setattr("monitor.rows.reading._WIDE_SPAN", 100)
    rig = Rig(tmp_path, task="regression", alerts=[])
    rig.send(*({"id": number, "prediction": number} for number in range(200)))
    order = [number for low in range(100) for number in (low, 199 - low)]
    for number in order:
        rig.send({"id": number, "outcome": 1})
        rig.model.stream.catch_up(rig.now)
    found = [one for one in read_rows(rig.model, Selection(limit=190), rig.now) if one.ids]
    assert len(found[0].ids) > BLOCKS_A_SLICE
    assert [int(id) for one in found for id in one.ids] == order[:190]
    assert [number for one in found for number in one.rows["prediction"]] == order[:190]


def test_an_export_survives_expiry_and_fails_on_a_reload(tmp_path):
    rig = Rig(tmp_path, task="regression", alerts=[])
    for number in range(100):
        rig.send({"id": number, "prediction": 1, "outcome": 1})
        rig.model.stream.catch_up(rig.now)
    reloaded, expired = (read_rows(rig.model, Selection(), rig.now) for _ in range(2))
    next(reloaded)
    next(expired)
    rig.wait(20 * DAY)
    assert 0 < sum(len(found.ids) for found in expired) < 100
    rig.reload()
    with pytest.raises(StoreError, match="closed meanwhile"):
        list(reloaded)


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    model = {"task": "regression", "segments": ["origin"], "features": ["miles", "plane"]}
    daemon = Daemon(tmp_path_factory.mktemp("served"), {"m": model, "idle": model}, auth="none").start()
    made = [
        {"id": at, "prediction": at, "outcome": 1, "origin": origin, "miles": 100 * at, "plane": f"p:{at % 2}"}
        for at, origin in enumerate(["EWR", "JFK", "LGA", None])
    ]
    daemon.post([one | {"timestamp": f"2026-01-0{one['id'] + 1}"} for one in made] + [{"id": "w", "prediction": 2}])
    yield daemon
    daemon.kill()


@pytest.mark.parametrize(
    ("arguments", "ids"),
    [
        ({}, "0123"),
        ({"where": {"origin": ["EWR", "LGA"], "miles": {"from": 100}}}, "2"),
        ({"where": {"origin": None}}, "3"),
        ({"where": {"plane": "p:1", "miles": 100}}, "1"),
        ({"since": pd.Timestamp("2026-01-02", tz="UTC"), "until": "2026-01-04"}, "12"),
        ({"since": "1h"}, ""),
        ({"limit": 2}, "01"),
        ({"pending": True}, "w"),
    ],
)
def test_the_client_selects_rows(served, arguments, ids):
    assert [row["id"] for row in Client("m", served.url).pairs(**arguments)] == list(ids)


def test_the_command_writes_each_format_or_nothing(served, tmp_path):
    export = ("export", "--url", served.url, "--model", "m", "-o")
    assert run(*export, tmp_path / "a.csv.gz", "--where", "origin=JFK").returncode == 0
    (row,) = pd.read_csv(tmp_path / "a.csv.gz").to_dict("records")
    assert (row["id"], row["timestamp"], row["plane"]) == (1, "2026-01-02T00:00:00.000000Z", "p:1")
    failed = run(*export, tmp_path / "b.parquet", "--where", "orign=JFK")
    assert "did you mean 'origin'" in failed.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["a.csv.gz"]
    assert served.request("GET", "/v1/models/idle/pairs").body.startswith(b"id,timestamp,outcome_timestamp,prediction")
    assert served.request("GET", "/v1/models/idle/pairs?format=parquet").body.endswith(b"PAR1")


@pytest.mark.parametrize("query", ["format=xls", "limit=0", "limit=x", "pending=1", "where=x", "since=x", "wher=a:b"])
def test_a_bad_parameter_is_refused(served, query):
    assert served.request("GET", f"/v1/models/m/pairs?{query}").status == 400
    with pytest.raises(UserError, match="404"):
        Client("nobody", served.url).pairs()


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.test"},
        {"Host": "10.0.0.5:10464"},
        {"X-Forwarded-For": "10.0.0.5"},
        {"Forwarded": "for=10.0.0.5"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_without_a_token_rows_are_for_direct_callers_on_loopback(served, headers):
    assert served.request("GET", "/v1/models/m/pairs", headers=headers).status == 403
    assert served.request("GET", "/v1/models/m/history", headers=headers).status == 200
    assert served.request("GET", "/v1/models/m/pairs", headers={"Sec-Fetch-Site": "same-origin"}).status == 200


@pytest.mark.parametrize(("token", "is_refused"), [(None, True), ("secret", False)])
def test_a_caller_from_afar_needs_a_token(token, is_refused):
    config = ServerSettings(auth={"token": token} if token else "none")
    request = make_mocked_request("GET", "/", {"Host": "localhost"}).clone(remote="192.0.2.1")
    with pytest.raises(Refusal) if is_refused else nullcontext():
        Access(config, Address("0.0.0.0", 1)).check_rows(request)
