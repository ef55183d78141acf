"""A run of a file's rows, and how its rejections are worded."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from pathlib import Path

from monitor.decode.batch import Batch, Problem, Problems
from monitor.decode.cells import Records, as_list
from monitor.decode.events import Decoder
from monitor.decode.paths import follow, opened


@dataclass
class Chunk:
    """Some rows of a file."""

    records: Records
    size: int
    lines: Callable[[], Sequence[int]]  # each row's line; in Parquet or a JSON array, its place
    columns: Collection[str]  # what the file has; the config's spelling where they match
    problems: Problems = field(default_factory=Problems)
    progress: float = 1.0  # the share of the file read so far

    def pieces(self, start: int, rows: int) -> Iterator["Chunk"]:
        """Its rows from `start` on, so many at a time."""
        for first in range(start, self.size, rows):
            yield self._between(first, min(first + rows, self.size))

    def _between(self, start: int, stop: int) -> "Chunk":
        records = {name: values[start:stop] for name, values in self.records.items()}
        problems = Problems({row - start: problem for row, problem in self.problems.items() if start <= row < stop})
        return Chunk(records, stop - start, lambda: self.lines()[start:stop], self.columns, problems, self.progress)

    def decode(self, decoder: Decoder, now: float, file: str) -> Batch:
        """Adds to `problems`. `file` is the name under which a rejected row is shown."""
        batch = decoder.decode(self.records, self.size, now, self.problems, self.columns)
        lines = cache(self.lines)
        batch.place = lambda row: f"{file}:{lines()[row]}"
        return batch

    def rejections(self) -> Iterator[tuple[int, Problem]]:
        """Each rejected row's line and problem, in order."""
        lines = self.lines() if self.problems else ()
        return ((lines[row], problem) for row, problem in sorted(self.problems.items()))

    def errors(self, path: Path, most: int) -> list[str]:
        """The first few rejections, as `file:line: field: cause`."""
        first = islice(self.rejections(), most) if most > 0 else ()
        return [describe_rejection(path, line, problem.field, problem.error) for line, problem in first]


def by_field(columns: Records, holders: Mapping[str, str]) -> Records:
    """Each field's values, from the column that holds it."""
    nested = {holder for name, holder in holders.items() if name != holder}
    roots = {holder: opened(as_list(columns[holder])) for holder in nested}
    return {
        name: columns[name] if name == holder else follow(name, holder, roots[holder])
        for name, holder in holders.items()
    }


def describe_rejection(path: Path, line: int, field: str | None, error: str) -> str:
    return f"{path}:{line}: {field}: {error}" if field else f"{path}:{line}: {error}"
