"""What the commands print: users' text made safe, tables, and a progress bar."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

ShowProgress = Callable[[str, float], None]  # what is being done, and the share of it that is done

QUIET_SECONDS = 1.0  # quicker work needs no bar, and is spared the import of rich


def printable(text: str) -> str:
    """The text with escapes for whatever would steer the terminal, or fail in its encoding."""
    shown = "".join(one if one.isprintable() else ascii(one)[1:-1] for one in text)
    return shown.encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding)


def table_lines(head: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    """A plain table with names on the left and numbers on the right. No cell is cut or wrapped."""
    from rich.console import Console
    from rich.table import Table

    table = Table(box=None, pad_edge=False)
    for position, title in enumerate(head):
        table.add_column(printable(title), justify="right" if position else "left")
    for row in rows:
        table.add_row(*map(printable, row))
    console = Console(width=sys.maxsize, color_system=None, markup=False, emoji=False)
    with console.capture() as captured:
        console.print(table)
    return captured.get().splitlines()


@contextmanager
def progress_bar() -> Iterator[ShowProgress]:
    """A bar on standard error. It appears on a terminal only, and only once the work has taken a while."""
    with ExitStack() as stack:
        started = time.monotonic()
        bar = None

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
