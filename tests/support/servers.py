"""Outside programs that a test runs for a while."""

import subprocess
from contextlib import contextmanager

from tests.support.daemon import eventually


@contextmanager
def server(command, log, ready, **options):
    """Runs `command` until the block ends, which starts once `ready()` is true."""
    with open(log, "a") as output:
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=output, **options)
    try:
        eventually(lambda: process.poll() is not None or ready(), seconds=120)
        assert process.poll() is None, log.read_text()
        yield process
    finally:
        process.kill()
        process.wait()
