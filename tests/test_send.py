"""CSV over HTTP, and the command that posts files."""

import gzip
import subprocess

import duckdb

from tests.support.daemon import COMMAND, run

MODEL = {"m": {"task": "regression", "fields": {"prediction": "model.eta"}}}


def test_csv_over_http(daemon):
    server = daemon(MODEL)
    body = "\ufeffTrips\r\nID;Model.ETA;Outcome\r\n007;1,5;3,5\r\n\r\n7;x;1\r\n8;4;N/A\r\n".encode()
    status, answer = server.post(gzip.compress(body), content_type="text/csv; charset=utf-8", Content_Encoding="gzip")
    assert (status, answer["accepted"]) == (422, 2)
    assert answer["errors"] == [{"line": 5, "field": "model.eta", "error": "'x' is not a number"}]
    assert server.post([{"id": 8, "outcome": 0}, {"model": {"eta": 1}, "outcome": 4}])[0] == 200
    assert server.scrape().get("model_mae", window="last_1000") == 3

    status, answer = server.post(b"a,b\n1,2\n", content_type="text/csv")
    assert status == 400 and "The columns are: 'a', 'b'" in answer["error"]
    assert server.post(b"outcome\n\xff", content_type="text/csv")[0] == 400
    assert server.post(b"id,outcome\n", content_type="text/csv") == (200, {"accepted": 0, "rejected": 0, "errors": []})


def test_send_waits_for_the_daemon_and_a_second_run_doubles_nothing(daemon, tmp_path):
    server = daemon(MODEL)
    rows = "".join(f"{'.' * 200},1,{'x' if n == 4000 else 3}\n" for n in range(5000))
    (file := tmp_path / "pairs.csv").write_text(f"Last night\nnote,model.eta,outcome\n{rows}")
    options = ["--model", "m", "--url", server.url]

    server.stop()
    with subprocess.Popen([*COMMAND, "send", file, *options], text=True, stdout=-1, stderr=-1) as sending:
        assert "trying again" in sending.stderr.readline()
        server.start()
        assert sending.stderr.read() == f"{file}:4003: outcome: 'x' is not a number\n"
        assert "4,999 rows accepted, 1 rejected" in sending.stdout.read()
    assert sending.returncode == 1

    query = "SELECT i AS id, {'eta': 1} AS model, 'nan'::DOUBLE AS outcome FROM range(3) r(i)"
    duckdb.sql(f"COPY ({query}) TO '{tmp_path}/made.parquet'")
    (tmp_path / "seen.json").write_text('[\n{"id": 1,\n "outcome": 3}]')
    assert run("send", file, tmp_path / "made.parquet", tmp_path / "seen.json", *options).stdout.count("accepted") == 3
    scrape = server.scrape()
    assert (scrape.get("model_pairs_total"), scrape.get("model_pending_predictions")) == (5000, 2)
    assert "did you mean 'm'" in run("send", file, "--model", "mm", "--url", server.url).stderr
