import http.client
import json
import signal
import ssl
import subprocess

import pytest

from monitor.config.server import Tls
from monitor.errors import UserError
from monitor.service.tls import Certificate
from tests.support.certificates import self_signed
from tests.support.daemon import eventually, run
from tests.support.outside import program


def request(monitor, trusted, path, body=None, **headers):
    """Returns the status and the body."""
    context = ssl.create_default_context(cafile=trusted)
    connection = http.client.HTTPSConnection("127.0.0.1", monitor.port, context=context, timeout=60)
    try:
        connection.request("POST" if body else "GET", path, body, {"Content-Type": "application/json", **headers})
        response = connection.getresponse()
        return response.status, response.read().decode()
    finally:
        connection.close()


def test_everything_is_served_over_tls_and_nothing_without(daemon, tmp_path):
    certificate, _ = self_signed(tmp_path)
    monitor = daemon(tls={"cert_file": "../tls.crt", "key_file": "../tls.key"}, auth={"token": "secret"})
    event = json.dumps({"prediction": 1, "outcome": 3})

    with pytest.raises(ConnectionError):
        monitor.request("GET", "/metrics")
    with pytest.raises(ssl.SSLCertVerificationError):
        request(monitor, self_signed(tmp_path, "other")[0], "/metrics")
    assert request(monitor, certificate, "/v1/models/m/events", event)[0] == 401
    assert request(monitor, certificate, "/v1/models/m/events", event, Authorization="Bearer secret")[0] == 200
    assert 'model_pairs_total{model="m"} 1.0' in request(monitor, certificate, "/metrics")[1]
    assert monitor.stop() == 0
    assert f"https://127.0.0.1:{monitor.port}" in monitor.log and "Traceback" not in monitor.log


def test_a_reload_takes_a_renewed_certificate_and_refuses_half_of_one(daemon, tmp_path):
    certificate, key = self_signed(tmp_path)
    old = certificate.read_bytes()
    monitor = daemon(tls={"cert_file": str(certificate), "key_file": str(key)})

    self_signed(tmp_path)
    renewed = certificate.rename(tmp_path / "renewed.crt")
    certificate.write_bytes(old)
    monitor.process.send_signal(signal.SIGHUP)
    eventually(lambda: "not reloaded" in monitor.log)
    assert request(monitor, certificate, "/-/ready")[0] == 200

    renewed.replace(certificate)
    monitor.process.send_signal(signal.SIGHUP)
    assert eventually(lambda: request(monitor, certificate, "/-/ready"))[0] == 200


def test_an_unusable_key_stops_the_start_and_is_named(tmp_path):
    certificate, _ = self_signed(tmp_path)
    self_signed(tmp_path, "other")
    for key in "absent.key", "other.key", "tls.crt":
        with pytest.raises(UserError, match=f"with .*{key}"):
            Certificate(Tls(cert_file=certificate, key_file=tmp_path / key))

    lock = ["pkey", "-in", "tls.key", "-out", "locked.key", "-aes256", "-passout", "pass:secret"]
    subprocess.run([program("openssl"), *lock], cwd=tmp_path, check=True)
    config = tmp_path / "config.yaml"
    config.write_text("tls: {cert_file: tls.crt, key_file: locked.key}\nmodels: {m: {task: regression}}")
    done = run("serve", config, "--listen", "127.0.0.1:0", stdin=subprocess.DEVNULL, start_new_session=True)
    assert done.returncode == 1 and "locked.key is encrypted" in done.stderr and "Traceback" not in done.stderr
