"""Starts a daemon on loopback and fuzzes it from its own OpenAPI description.

Exits 1 on a 5xx answer, an answer that the description does not allow, or a traceback or warning in the daemon's log.

    uv run --with schemathesis python benchmarks/fuzz_api.py [EXAMPLES_PER_OPERATION] [SEED]
"""

import os
import random
import re
import subprocess
import sys

from harness import Server

from monitor import Client

TOKEN = "fuzz"
CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
HOOKS = """
import schemathesis
schemathesis.serializer.alias(["application/x-ndjson", "text/csv"], "text/plain")
"""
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
    (folder / "hooks.py").write_text(HOOKS)
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{url}/openapi.json", *options]
    return subprocess.run(command, cwd=folder, env=os.environ | {"SCHEMATHESIS_HOOKS": "hooks"}).returncode


def main():
    models = {task: {"task": task, "segments": ["decision"], **settings} for task, settings in TASKS.items()}
    with Server(models, auth={"token": TOKEN}) as server:
        failed = fuzz(server.folder, server.url, *sys.argv[1:])
        # aiohttp logs a traceback of its own for each request that is not valid HTTP.
        entries = re.split(r"\n(?=\d{4}-\d\d-\d\d )", server.log)
        faults = {entry.partition("\n")[2] for entry in entries if re.search(r"/monitor/.*\.py|Warning:", entry)}
        print(*faults, sep="\n\n")
        return failed or bool(faults)


if __name__ == "__main__":
    sys.exit(main())
