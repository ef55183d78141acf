"""Calls users' functions in child processes. Only a process can be stopped in any call, and crash alone."""

import subprocess
import sys
import threading
import weakref
from collections import defaultdict
from collections.abc import Sequence
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from monitor.columns import Column

IMPORT_SECONDS = 60.0  # for a new process to import numpy and the user's module


class RaisedError(Exception):
    """The function has raised. The arguments are the exception's name and text."""


class CutOffError(Exception):
    """The function has not returned, and its process is gone."""


class _Child:
    def __init__(self) -> None:
        self._connection, theirs = Pipe()
        with theirs:
            command = [sys.executable, "-P", "-u", str(Path(__file__).with_name("child.py")), str(theirs.fileno())]
            self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, pass_fds=[theirs.fileno()])
        self._end = weakref.finalize(self, _end, self.process, self._connection)
        self.imported: set[str] = set()

    def call(self, name: str, timeout: float, arrays: Sequence[Column], keywords: dict[str, Any]) -> Column:
        try:
            self._connection.send((name, sys.path, timeout, arrays, keywords))
            if not self._connection.poll(timeout):
                self._end()
                raise CutOffError(f"it did not return within {timeout:g} s")
            answer: Column | tuple[str, str] = self._connection.recv()
        except (EOFError, OSError):
            self._end()
            raise CutOffError(f"its process ended with status {self.process.returncode}") from None
        if isinstance(answer, tuple):
            raise RaisedError(*answer)
        return answer


_lock = threading.Lock()
_idle: defaultdict[str, list[_Child]] = defaultdict(list)  # by the version of the module that they have imported


def call_apart(name: str, version: str, timeout: float, arrays: Sequence[Column], keywords: dict[str, Any]) -> Column:
    """For any thread. Models share the idle processes, so there are only as many as calls have run at once."""
    with _lock:
        _idle[version] = [one for one in _idle[version] if one.process.poll() is None]
        child = _idle[version].pop() if _idle[version] else None
    child = child or _Child()
    try:
        if name not in child.imported:
            child.call(name, max(timeout, IMPORT_SECONDS), (), {})
            child.imported.add(name)
        found = child.call(name, timeout, arrays, keywords)
    except RaisedError:
        _release(version, child)
        raise
    _release(version, child)
    return found


def _release(version: str, child: _Child) -> None:
    with _lock:
        _idle[version].append(child)


def _end(process: subprocess.Popen[bytes], connection: Connection) -> None:
    process.kill()
    process.wait()
    connection.close()
