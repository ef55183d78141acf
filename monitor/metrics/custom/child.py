"""The program that calls users' functions, in a process that can be killed.

It is run by its path and imports nothing of this package, which would triple its memory.
"""

import pkgutil
import signal
import sys
from contextlib import suppress
from multiprocessing.connection import Connection

import numpy as np


def serve(connection: Connection) -> None:
    """Answers each call with an array, or with the name and text of an exception. Without `arrays` it only imports."""
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGTERM:  # these are meant for the daemon, which may call on
        signal.signal(number, signal.SIG_IGN)
    np.seterr(all="ignore")
    while True:
        name, path, timeout, arrays, keywords = connection.recv()
        sys.path[:] = path
        signal.setitimer(signal.ITIMER_REAL, timeout + 5)  # ends a call that outlives the daemon
        answer: object
        try:
            function = pkgutil.resolve_name(name)
            found = np.asarray(function(*arrays, **keywords) if arrays else ())
            answer = np.empty(found.shape, object) if found.dtype.hasobject else found  # which may not be picklable
        except (Exception, SystemExit) as error:
            answer = type(error).__name__, str(error)
        signal.setitimer(signal.ITIMER_REAL, 0)
        connection.send(answer)


if __name__ == "__main__":
    with suppress(EOFError, ConnectionError):  # the daemon has gone
        serve(Connection(int(sys.argv[1])))
