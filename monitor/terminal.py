"""What the commands that read files show while they work."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

ShowProgress = Callable[[str, float], None]  # what is being done, and the share of it that is done

QUIET_SECONDS = 1.0


def printable(text: str) -> str:
    """A file's text must not steer the terminal, nor fail in its encoding."""
    shown = text if text.isprintable() else "".join(one if one.isprintable() else ascii(one)[1:-1] for one in text)
    return shown.encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding)


@contextmanager
def progress_bar() -> Iterator[ShowProgress]:
    """It appears on a terminal only, and only once the work has taken a while."""
    with ExitStack() as stack:
        started, bar = time.monotonic(), None

        def show(doing: str, share: float) -> None:
            nonlocal bar
            if bar is None and sys.stderr.isatty() and time.monotonic() - started > QUIET_SECONDS:
                from rich.console import Console
                from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

                columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
                bar = Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=4)
                stack.enter_context(bar).add_task("", total=1)
            if bar:
                bar.update(bar.task_ids[0], description=printable(doing), completed=share)

        yield show
