"""What the benchmarks share: a server in a process of its own on loopback, and load to put on it."""

import asyncio
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

import aiohttp
import msgspec
import psutil
import uvloop
import yaml
from prometheus_client.parser import text_string_to_metric_families

MONITOR = [sys.executable, "-m", "monitor", "serve"]
NDJSON = {"Content-Type": "application/x-ndjson"}

ndjson = msgspec.json.Encoder().encode_lines


class Server:
    """Runs `command CONFIG` on a throwaway folder. Use it in a `with`."""

    def __init__(self, models, command=MONITOR, **settings):
        self._folder = tempfile.TemporaryDirectory(prefix="model-monitor-benchmark-")
        self.folder = Path(self._folder.name)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url, self.config = f"http://127.0.0.1:{self.port}", self.folder / "config.yaml"
        self._command, self._settings = command, {"listen": f"127.0.0.1:{self.port}", **settings}
        self.configure(models)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        self._folder.cleanup()

    def configure(self, models):
        draft = self.config.with_suffix(".new")
        draft.write_text(yaml.safe_dump(self._settings | {"models": models}))
        draft.rename(self.config)

    def start(self):
        """Returns the seconds until it was ready."""
        began = time.perf_counter()
        with open(self.folder / "log", "a") as log:
            self.process = psutil.Popen([*self._command, self.config], stdout=log, stderr=subprocess.STDOUT)
        while self.process.poll() is None and time.perf_counter() - began < 300:
            try:
                self.get("/-/ready")
                return time.perf_counter() - began
            except OSError:
                time.sleep(0.01)
        self.kill()
        raise RuntimeError(f"did not start: {self.log[-2000:]}")

    def kill(self):
        if self.process.poll() is None:
            self.process.kill()
        self.process.wait()

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def get(self, path):
        with urllib.request.urlopen(self.url + path, timeout=120) as response:
            return response.read().decode()

    def scrape(self):
        """The text of the first scrape that lacks no accepted event."""
        for _ in range(600):
            text = self.get("/metrics")
            behind = (line for line in text.splitlines() if line.startswith("model_monitor_unprocessed_events"))
            if all(line.endswith(" 0.0") for line in behind):
                return text
        raise RuntimeError(f"never caught up: {self.log[-2000:]}")

    def post(self, bodies, model="m", connections=8):
        """Posts every body, waiting where the server asks for it."""
        uvloop.run(self._post(iter(bodies), f"/v1/models/{model}/events", connections))

    async def _post(self, bodies, path, connections):
        async def send():
            for body in bodies:
                for _ in range(6000):
                    async with client.post(path, data=body, headers=NDJSON) as response:
                        answer = await response.read()
                    if response.status != 429:
                        break
                    await asyncio.sleep(0.02)
                assert response.status == 200, answer

        async with aiohttp.ClientSession(self.url) as client:
            await asyncio.gather(*(send() for _ in range(connections)))

    def cpu_seconds(self):
        return sum(self.process.cpu_times()[:2])

    def peak_megabytes(self):
        return int(Path(f"/proc/{self.process.pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024

    def disk_megabytes(self):
        return sum(path.stat().st_size for path in self.folder.glob("data/**/*") if path.is_file()) / 2**20


def value(scrape, name, **labels):
    """The sum of the matching series."""
    lines = "".join(line for line in scrape.splitlines(keepends=True) if line.startswith(name))
    samples = (sample for family in text_string_to_metric_families(lines) for sample in family.samples)
    return sum(one.value for one in samples if one.name == name and labels.items() <= one.labels.items())


def timed(work):
    """Returns the seconds that it took, and its result."""
    began = time.perf_counter()
    result = work()
    return time.perf_counter() - began, result


def row(case, result):
    """A line of the table in docs/performance.md."""
    print(f"| {case} | {result} |", flush=True)
