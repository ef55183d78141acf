"""The installed command, as a user runs it."""

import http.client
import json
import socket
import subprocess
import sys
import time

import yaml

from tests.support.rig import ndjson
from tests.support.scrape import Scrape

COMMAND = [sys.executable, "-m", "monitor"]


def run(*arguments, **options):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=120, **options)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(check, seconds=60):
    """Polls another process until `check` gives something true."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            if result := check():
                return result
        except OSError:
            pass
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(0.05)


class Daemon:
    def __init__(self, folder, models, **settings):
        folder.mkdir(exist_ok=True)
        self.folder, self.config, self.port = folder, folder / "config.yaml", free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.process = None
        self.configure(models, **settings)

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def configure(self, models, **settings):
        content = {"listen": f"127.0.0.1:{self.port}", **settings, "models": models}
        self.config.write_text(yaml.safe_dump(content, sort_keys=False))

    def start(self, **options):
        with open(self.folder / "log", "a") as log:
            self.process = subprocess.Popen([*COMMAND, "serve", self.config], stdout=log, stderr=log, **options)
        eventually(lambda: self.process.poll() is not None or not socket.create_connection(self._address).close())
        assert self.process.poll() is None, self.log
        return self

    def stop(self):
        self.process.terminate()
        return self.process.wait(30)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def request(self, method, path, body=None, headers=None):
        """Returns the response, with its `body` read."""
        connection = http.client.HTTPConnection(*self._address, timeout=60)
        try:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            response.body = response.read()
            return response
        finally:
            connection.close()

    def post(self, events, model="m", content_type="application/x-ndjson", **headers):
        """Returns the status and the answer."""
        body = events if isinstance(events, bytes) else ndjson(events)
        headers = {"Content-Type": content_type} | {name.replace("_", "-"): value for name, value in headers.items()}
        response = self.request("POST", f"/v1/models/{model}/events", body, headers)
        return response.status, json.loads(response.body)

    def scrape(self):
        """The first scrape that lacks no accepted event."""

        def complete():
            scrape = Scrape(self.request("GET", "/metrics").body.decode())
            return not any(one.value for one in scrape.all("model_monitor_unprocessed_events")) and scrape

        return eventually(complete)

    @property
    def _address(self):
        return "127.0.0.1", self.port
