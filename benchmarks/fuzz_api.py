"""Starts a daemon on loopback and fuzzes it from its own OpenAPI description.

Exits 1 on a 5xx answer, an answer that the description does not allow, or a traceback in the daemon's log.

    uv run --with schemathesis python benchmarks/fuzz_api.py [EXAMPLES_PER_OPERATION] [SEED]
"""

import random
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

from monitor import Client

TOKEN = "fuzz"
CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
CLASSES = {"classes": ["0", "1", "2"]}
TASKS = {"regression": {}, "binary": {}, "ranking": {}}
TASKS |= dict.fromkeys(["multiclass", "multilabel", "detection", "segmentation"], CLASSES)


def fuzz(folder, url, examples="200", seed="0"):
    with Client("binary", url, token=TOKEN, timeout=60) as client:  # so that there is advice to give
        draw = random.Random(0).random
        client.log_many({"prediction": (score := draw()), "outcome": draw() < score} for _ in range(500))
    options = [f"--checks={CHECKS}", f"--max-examples={examples}", f"--seed={seed}", "--max-redirects=0"]
    options += [
        "--phases=examples,coverage,fuzzing",
        f"--header=Authorization: Bearer {TOKEN}",
        "--continue-on-failure",
    ]
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{url}/openapi.json", *options]
    return subprocess.run(command, cwd=folder).returncode


def main():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    models = {task: {"task": task, "segments": ["decision"], **settings} for task, settings in TASKS.items()}
    with tempfile.TemporaryDirectory() as folder, open(Path(folder, "log"), "w+") as log:
        config = Path(folder, "config.yaml")
        config.write_text(yaml.safe_dump({"listen": address, "auth": {"token": TOKEN}, "models": models}))
        daemon = subprocess.Popen([sys.executable, "-m", "monitor", "serve", config], stderr=log)
        try:
            failed = fuzz(folder, f"http://{address}", *sys.argv[1:])
        finally:
            daemon.terminate()
            daemon.wait()
        log.seek(0)
        print(logged := log.read())
    return failed or "Traceback" in logged


if __name__ == "__main__":
    sys.exit(main())
