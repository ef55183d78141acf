"""What the commands print: users' text made safe, tables, and a progress bar."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rich.table import Table

ShowProgress = Callable[[str, float], None]  # what is being done, and the share of it that is done

QUIET_SECONDS = 1.0  # quicker work needs no bar, and is spared the import of rich


def visible(text: str) -> str:
    """The text with escapes for whatever cannot be seen, or would steer a terminal."""
    return "".join(one if one.isprintable() else ascii(one)[1:-1] for one in text)


def printable(text: str) -> str:
    """As `visible`, with escapes too for whatever would fail in the terminal's encoding."""
    return visible(text).encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding)


def table(head: Sequence[str], rows: Iterable[Sequence[str]], **style: Any) -> "Table":
    """A table with names on the left and numbers on the right. `style` goes to rich's `Table`."""
    from rich.table import Table

    made = Table(pad_edge=False, **style)
    for position, title in enumerate(head):
        made.add_column(printable(title), justify="right" if position else "left", overflow="fold")
    for row in rows:
        made.add_row(*map(printable, row))
    return made


def table_lines(head: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    """A `table` as plain text, in which no cell is cut or wrapped."""
    from rich.console import Console

    console = Console(width=sys.maxsize, color_system=None, markup=False, emoji=False)
    with console.capture() as captured:
        console.print(table(head, rows, box=None))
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
