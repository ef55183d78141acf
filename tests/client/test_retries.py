"""Nothing is lost or doubled when the daemon, or the way to it, fails."""

import http.server
import signal
import subprocess
import sys
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from monitor import Client
from monitor.client.outbox import Stats
from monitor.client.posting import NDJSON, Endpoint, NotDelivered
from tests.support.daemon import eventually, free_port
from tests.support.outside import program

APP = """
from monitor import Client

client = Client("m", "{url}", timeout=60)
client.log(prediction=0, outcome=0)  # still in the buffer when the workers are forked

def app(request, respond):
    client.log(prediction=0, outcome=int(request["QUERY_STRING"]))
    client.outcome(0, client.prediction(0))
    respond("200 OK", [])
    return []
"""


def test_daemon_restarts_under_load_from_gunicorn(daemon, tmp_path):
    served, port = daemon(), free_port()
    (tmp_path / "app.py").write_text(APP.format(url=served.url))
    options = [f"--bind=127.0.0.1:{port}", "--preload", "--workers=3", "--max-requests=150", "--graceful-timeout=90"]
    server = subprocess.Popen([sys.executable, "-m", "gunicorn", *options, "--timeout=90", "app:app"], cwd=tmp_path)
    numbers, answered, enough = count(1), [], threading.Event()

    def ask():
        number = next(numbers)
        urllib.request.urlopen(f"http://127.0.0.1:{port}/?{number}", timeout=90).close()
        answered.append(number)
        return True

    def load():
        while not enough.is_set():
            ask()

    def let_requests_pass():
        goal = len(answered) + 300
        eventually(lambda: len(answered) > goal)

    try:
        eventually(ask)
        with ThreadPoolExecutor(3) as threads:
            loads = [threads.submit(load) for _ in range(3)]
            try:
                for stop in served.kill, served.stop, served.kill:
                    let_requests_pass()
                    stop()
                    served.start()
                let_requests_pass()
            finally:
                enough.set()
        for one in loads:
            one.result()
    finally:
        server.terminate()
        server.wait(90)

    scrape, pairs = served.scrape(), 1 + 2 * len(answered)
    assert [scrape.get(f"model_{what}_total") for what in ("predictions", "outcomes", "pairs")] == [pairs] * 3
    assert scrape.get("model_mae", window="1h") == pytest.approx(sum(answered) / pairs, rel=1e-9)


@pytest.fixture
def faulty_proxy():
    """Passes each request on, but spoils the first answers: None hangs up, and a number is a proxy's own status."""
    servers = []

    def start(served, faults):
        class Handler(http.server.BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                answer = served.request("POST", self.path, body, dict(self.headers))
                if not faults:
                    self.send_response(answer.status)
                    self.end_headers()
                    self.wfile.write(answer.body)
                elif status := faults.pop(0):
                    self.send_error(status)

        servers.append(http.server.HTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=servers[-1].serve_forever, args=[0.01]).start()
        return f"127.0.0.1:{servers[-1].server_port}"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def test_a_lost_answer_doubles_nothing(daemon, faulty_proxy):
    ids = {"plain": "id", "renamed": "trip", "composite": ["store", "day"]}
    served = daemon({name: {"task": "regression", "fields": {"id": id}} for name, id in ids.items()})
    for name in ids:
        with Client(name, faulty_proxy(served, faults := [None, 502]), timeout=60) as client:
            client.log_many(prediction=[1, 1, 1], outcome=2)
        assert not faults
        assert client.stats == Stats(accepted=3)
    assert served.scrape().by("model", "model_pairs_total") == dict.fromkeys(ids, 3)

    for url in faulty_proxy(served, [None]), f"127.0.0.1:{free_port()}":
        with pytest.raises(NotDelivered) as failure:
            Endpoint("plain", url).post(b"{}", NDJSON)
        assert failure.value.passing


def test_over_tls_events_wait_until_the_daemon_knows_their_token_and_model(daemon, tmp_path, caplog):
    tls = {"cert_file": str(tmp_path / "cert.pem"), "key_file": str(tmp_path / "key.pem")}
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        [program("openssl"), *request.split(), "-out", tls["cert_file"], "-keyout", tls["key_file"]], check=True
    )
    served = daemon(auth={"token": "old"}, tls=tls)
    url = f"https://127.0.0.1:{served.port}"
    with pytest.raises(NotDelivered, match="CERTIFICATE_VERIFY_FAILED"):
        Endpoint("m", url, "old").post(b"{}", NDJSON)
    with Client("new", url, token="sécret", ca_file=tls["cert_file"], timeout=60) as client:
        client.prediction(1)
        eventually(lambda: "answered 401" in caplog.text)
        served.configure({"new": {"task": "regression"}}, auth={"token": "sécret"}, tls=tls)
        served.process.send_signal(signal.SIGHUP)
    assert client.stats == Stats(accepted=1)
    assert "sécret" not in caplog.text
