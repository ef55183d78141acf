import asyncio
import base64
import gzip
import json
import uuid
import zlib
from datetime import UTC, datetime

import aiohttp
import pytest
import yaml
from sklearn.metrics import log_loss

from monitor.decode.kserve import MAX_ROWS, MAX_UNPACKED, RESPONSE, LoggedResponse
from monitor.service.server import running
from tests.support.daemon import free_port

HEADERS = {"Ce-Specversion": "1.0", "Ce-Type": RESPONSE, "Ce-Id": "call", "Content-Type": "application/json"}


def tensor(data, shape, name="output-0"):
    return {"name": name, "shape": shape, "datatype": "FP32", "data": data}


@pytest.fixture
def read(rig):
    """Gives the fields of each event in a logged response, and the errors."""

    def read(response, headers=None, output=None, column=None, id_source=None, **model):
        decoder = rig(**model).model.plan.decoder
        body = response if isinstance(response, bytes) else json.dumps(response).encode()
        parsed = LoggedResponse(decoder, HEADERS | (headers or {}), output, column, id_source).parse(decoder.json, body)
        return decoder.json.records(parsed.items), [problem.error for problem in parsed.problems.values()]

    return read


@pytest.mark.parametrize(
    "response",
    [{"predictions": [{"low": 1, "high": 3}]}, {"outputs": [tensor([1], [1, 1], "low"), tensor([3], [1], "high")]}],
)
def test_an_output_for_each_quantile(read, response):
    records, errors = read(response, task="regression", fields={"prediction": {"0.1": "low", "0.9": "high"}})
    assert (records["low"], records["high"], errors) == ([1], [3], [])


@pytest.mark.parametrize(
    ("response", "options"),
    [
        ({"predictions": [0.25, 0.5]}, {}),
        ({"predictions": [[0.25], [0.5]]}, {}),
        ({"predictions": [[0.75, 0.25], [0.5, 0.5]]}, {}),
        ({"predictions": [[0.25, 0.75], [0.5, 0.5]]}, {"column": 0, "classes": ["stay", "leave"]}),
        ({"predictions": [{"prediction": 0.25}, {"prediction": 0.5}]}, {}),
        ({"predictions": [{"p": [0.75, 0.25], "label": 0}, {"p": [0.5, 0.5], "label": 1}]}, {"output": "p"}),
        ({"outputs": [tensor([0.25, 0.5], [2])]}, {}),
        ({"outputs": [tensor([0.25, 0.5], [2, 1])], "id": None}, {}),
        ({"outputs": [tensor([0.75, 0.25, 0.5, 0.5], [2, 2])]}, {}),
        ({"outputs": [tensor([[0.75, 0.25], [0.5, 0.5]], [2, 2])]}, {}),
        ({"outputs": [tensor([0, 1], [2], "label"), tensor([0.25, 0.5], [2], "p")]}, {"output": "p"}),
        ({"outputs": [tensor([0, 1], [2], "label"), tensor([0.25, 0.5], [2], "prediction")]}, {}),
    ],
)
def test_a_batch_in_any_form(read, response, options):
    assert read(response, task="binary", **options) == ({"id": ["call/0", "call/1"], "prediction": [0.25, 0.5]}, [])


def test_the_id_is_a_named_header_or_the_bodys_or_the_events(read):
    response, named = {"id": "body", "outputs": [tensor([1], [1])]}, {"Ce-Metadata": '{"X-Trip-Id": ["header"]}'}
    assert read(response, named, fields={"id": "trip_id"})[0]["trip_id"] == ["header"]
    assert read(response, fields={"id": "trip_id"})[0]["trip_id"] == ["body"]
    assert read({"predictions": [1]}, {"Ce-Metadata": "null"})[0]["id"] == ["call"]
    assert read({"predictions": [{"id": 7, "prediction": 1}] * 2})[0]["id"] == [7, 7]
    events, _ = read({"predictions": [1, 2]}, fields={"id": ["order", "row"], "prediction": "eta"})
    assert events == {"order": ["call", "call"], "row": [0, 1], "eta": [1, 2]}


ANSWERED, LOGGED = (str(uuid.UUID(int=number, version=4)) for number in (1, 2))


@pytest.mark.parametrize(
    ("answered", "logged", "id_source", "expected"),
    [
        (ANSWERED, "order-1", None, "order-1"),
        ("order-1", LOGGED, None, "order-1"),
        (ANSWERED, LOGGED, None, ANSWERED),
        (ANSWERED, LOGGED, "ce-id", LOGGED),
        (ANSWERED, "trace-1", "response", ANSWERED),
        ("", LOGGED, "response", LOGGED),
    ],
)
def test_a_made_up_id_gives_way_to_the_callers(read, answered, logged, id_source, expected):
    events, _ = read({"id": answered, "outputs": [tensor([1], [1])]}, {"Ce-Id": logged}, id_source=id_source)
    assert events["id"] == [expected]


def test_gzip_and_deflate_need_no_header(read):
    body = b'{"predictions": [3]}'
    for packed in gzip.compress(body), *(zlib.compress(body, level) for level in (1, 3, 6, 9)):
        assert read(packed) == ({"id": ["call"], "prediction": [3]}, [])


@pytest.mark.parametrize(
    ("filler", "count", "cause"), [(b" ", MAX_UNPACKED, "limit of 16 MiB"), (b"[],", 2_000_000, "2,500,000 values")]
)
def test_a_small_body_cannot_unpack_to_a_huge_one(read, filler, count, cause):
    _, (error,) = read(gzip.compress(b'{"predictions": [' + filler * count + b"1]}", 1))
    assert cause in error


def test_segments_come_from_headers_outputs_and_the_version(read):
    response = {"model_version": "7", "outputs": [tensor([1.5], [1], "prediction"), tensor(["van"], [1, 1], "vehicle")]}
    headers = {"Ce-Metadata": '{"X-Country": ["DE"]}', "Ce-Namespace": "shop"}
    events, _ = read(response, headers, segments=["model_version", "country", "namespace", "vehicle"])
    expected = {"model_version": ["7"], "country": ["DE"], "namespace": ["shop"], "vehicle": ["van"]}
    assert events == {"id": ["call"], "prediction": [1.5], **expected}


@pytest.mark.parametrize(
    "response",
    [b"", {"name": "m", "ready": True}, {"platform": "onnx", "outputs": [{"name": "y"}]}, {"predictions": []}],
)
def test_other_answers_of_the_server_are_passed_over(read, response):
    assert read(response) == ({}, [])


@pytest.mark.parametrize(
    ("response", "options", "cause"),
    [
        (b'{"outputs": []}\x00\x01', {}, "not a V1 or V2 response"),
        (gzip.compress(b'{"predictions": [1]}', mtime=0)[:-3], {}, "cut short"),
        (b"\x1f\x8b is no gzip", {}, "damaged"),
        ({"result": 3}, {}, "only ['result']"),
        ({"outputs": [tensor([1], [1], "a"), tensor([1], [1], "b")]}, {}, "?output=NAME"),
        ({"outputs": [tensor([1, 2, 3], [2, 2])]}, {}, "3 values do not fill the shape [2, 2]"),
        ({"outputs": [tensor([], [10**12, 0])]}, {}, "do not fill"),
        ({"predictions": [0] * (MAX_ROWS + 1)}, {}, "limit of 50,000 rows"),
        ({"predictions": [[1, 2]]}, {"column": 2}, "has no ?column=2"),
        ({"predictions": [[0.25, 0.75]]}, {"task": "binary", "classes": ["stay", "leave"]}, "probability of 'leave'"),
    ],
)
def test_what_cannot_be_read_is_rejected_with_its_cause(read, response, options, cause):
    _, (error,) = read(response, **options)
    assert cause in error


def test_logged_calls_meet_their_outcomes_with_the_token_in_the_url(daemon):
    served = daemon({"m": {"task": "binary"}}, auth={"token": "other", "ingest_token": "secret"})
    # Go's HTTP client sends the user and password of a URL like this.
    headers = HEADERS | {"Authorization": f"Basic {base64.b64encode(b'kserve:secret').decode()}"}
    headers["Ce-Time"] = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%f123Z")

    def log(body, **changes):
        changes = {name.replace("_", "-"): value for name, value in changes.items()}
        response = served.request("POST", "/v1/models/m/kserve", body, headers | changes)
        return response.status, json.loads(response.body).get("accepted")

    probabilities = [[0.83, 0.17], [0.09, 0.91]]
    body = json.dumps({"predictions": probabilities}).encode()
    assert log(body) == log(gzip.compress(body), Content_Encoding="gzip") == (200, 2)
    assert log(b'{"instances": [[1], [2]]}', Ce_Type="org.kubeflow.serving.inference.request") == (200, 0)
    assert log(body, Ce_Id="why", Ce_Component="explainer") == (200, 0)
    assert log(b"\x00") == (422, 0)
    assert log(body, Authorization="") == (401, None)
    served.post([{"id": "call/0", "outcome": 0}, {"id": "call/1", "outcome": 1}], Authorization="Bearer secret")
    scrape = served.scrape()
    assert scrape.get("model_log_loss", window="1h") == pytest.approx(log_loss([0, 1], probabilities))
    assert scrape.get("model_predictions_total") == 2
    assert scrape.get("model_rejected_events_total", reason="malformed") == 1


def test_knative_gets_an_empty_reply_unless_the_event_is_rejected(daemon):
    served = daemon()

    def deliver(body, query="", **headers):
        response = served.request("POST", f"/v1/models/m/kserve{query}", body, HEADERS | {"Prefer": "reply"} | headers)
        return response.status, bool(response.body)

    assert deliver(b'{"predictions": [1]}', "?id=Ce-Id") == deliver(b"{}", **{"Ce-Type": "other"}) == (200, False)
    assert deliver(b"{}") == (422, True)
    assert deliver(b"{}", "?id=other") == (400, True)
    assert served.scrape().get("model_predictions_total") == 1


@pytest.mark.parametrize(("busy_tries", "status"), [(3, 200), (10**6, 429)])
def test_a_busy_daemon_holds_the_event_for_a_while(tmp_path, monkeypatch, busy_tries, status):
    config, port = tmp_path / "config.yaml", free_port()
    config.write_text(yaml.safe_dump({"listen": f"127.0.0.1:{port}", "models": {"m": {"task": "regression"}}}))
    monkeypatch.setattr("monitor.service.routes.kserve.HOLD_SECONDS", 0.5)

    async def log():
        async with running(config) as daemon, aiohttp.ClientSession() as session:
            submit, tries = daemon.intake.submit, iter(range(busy_tries, -1, -1))

            def busy_at_first(*arguments):
                monkeypatch.setattr("monitor.service.intake.MAX_UNPROCESSED", -next(tries))
                return submit(*arguments)

            daemon.intake.submit = busy_at_first
            url = f"http://127.0.0.1:{port}/v1/models/m/kserve"
            return (await session.post(url, data=b'{"predictions": [1]}', headers=HEADERS)).status

    assert asyncio.run(log()) == status
