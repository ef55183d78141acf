import base64
import gzip
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.daemon import Daemon

PAIR = b'{"prediction": 1, "outcome": 2}'
JSON = "application/json"


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    started = Daemon(tmp_path_factory.mktemp("http"), {"m": {"task": "regression"}}).start()
    yield started
    started.kill()


@pytest.mark.parametrize(
    ("body", "options", "accepted"),
    [
        (PAIR, {"content_type": JSON}, 1),
        (b"[%b, %b]" % (PAIR, PAIR), {"content_type": "Application/JSON; charset=utf-8"}, 2),
        (b"\xef\xbb\xbf%b\r\n\r\n%b\r\n" % (PAIR, PAIR), {}, 2),
        (gzip.compress(PAIR + b"\n") * 3, {"Content_Encoding": "gzip"}, 3),
        (b"", {}, 0),
        (b"[]", {"content_type": JSON}, 0),
    ],
)
def test_accepted(service, body, options, accepted):
    before = service.scrape().get("model_pairs_total")
    assert service.post(body, **options) == (200, {"accepted": accepted, "rejected": 0, "errors": []})
    assert service.scrape().get("model_pairs_total") == before + accepted


def test_bad_lines_are_numbered_and_the_rest_kept(service):
    deep = b'{"a": ' * 100_000
    status, answer = service.post(b"\n".join([PAIR, b"", b'{"id": 1, "outcome": NaN}', b"{oops", b"7", deep, PAIR]))
    assert (status, answer["accepted"], answer["rejected"]) == (422, 2, 4)
    places = [(error["line"], error["field"]) for error in answer["errors"]]
    assert places == [(3, "outcome"), (4, None), (5, None), (6, None)]


def test_a_bad_item_of_an_array_is_rejected_alone(service):
    status, answer = service.post(b'[%b, {"id": 1, "outcome": Infinity}, 3]' % PAIR, content_type=JSON)
    assert (status, answer["accepted"], [error["line"] for error in answer["errors"]]) == (422, 1, [2, 3])


def test_requests_that_are_committed_together_get_their_own_answers(service):
    def bad_line(number):
        return service.post(b"\n".join([PAIR] * number + [b"{}"]))[1]["errors"][0]["line"]

    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(bad_line, range(100))) == list(range(1, 101))


@pytest.mark.parametrize(
    ("status", "body", "options"),
    [
        (400, b"{oops", {"content_type": JSON}),
        (400, b"[" * 100_000, {"content_type": JSON}),
        (400, PAIR, {"Content_Encoding": "gzip"}),
        (403, PAIR, {"Origin": "http://other.example"}),
        (403, PAIR, {"Origin": "null"}),
        (403, PAIR, {"Host": "rebound.example"}),
        (404, PAIR, {"model": "n"}),
        (413, b"", {"Content_Length": str(17 << 20)}),
        (413, gzip.compress(b" " * (1 << 20)) * 1000, {"Content_Encoding": "gzip"}),
        (413, b"{}\n" * 600_000, {}),
        (415, PAIR, {"content_type": "text/plain"}),
        (415, PAIR, {"Content_Encoding": "br"}),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else str(value),
)
def test_refused(service, status, body, options):
    before = service.scrape()
    found, answer = service.post(body, **options)
    assert (found, list(answer)) == (status, ["error"])
    after, refusals = service.scrape(), "model_monitor_refused_requests_total"
    assert after.get(refusals, code=str(status)) == before.get(refusals, code=str(status)) + 1
    assert after.get("model_pairs_total") == before.get("model_pairs_total")


def test_stalled_uploads_hold_nothing_up(service):
    head = b"POST /v1/models/m/events HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    stalled = [socket.create_connection(("127.0.0.1", service.port)) for _ in range(50)]
    for connection in stalled:
        connection.sendall(head + b"Content-Length: 1000\r\n\r\n[")
    assert service.post(PAIR)[0] == 200
    for connection in stalled:
        connection.close()
    assert service.scrape().get("model_monitor_storage_ok") == 1
    assert "Traceback" not in service.log


def test_malformed_http_stays_out_of_the_log(service):
    with socket.create_connection(("127.0.0.1", service.port)) as connection:
        connection.sendall(b"GET / HTTP/1.1\r\nAuthorization: private\0\r\n\r\n")
        assert b" 400 " in connection.recv(100)
    assert "private" not in service.log


def test_a_token_guards_all_but_metrics_and_probes(daemon):
    service = daemon(auth={"token": "s3cret"})
    basic = "Basic " + base64.b64encode(b"anyone:s3cret").decode()
    tries = {"": 401, "Bearer wrong": 401, "Basic %%%": 401, "Bearer s3cret": 200, basic: 200}
    assert {header: service.post(PAIR, Authorization=header)[0] for header in tries} == tries
    paths = {"/": 401, "/metrics": 200, "/-/healthy": 200, "/-/ready": 200}
    assert {path: service.request("GET", path).status for path in paths} == paths
    assert "s3cret" not in service.log
