"""What a model has not taken in: rows that were rejected, and requests that were refused as a whole."""

import re
import threading
from collections import Counter
from dataclasses import dataclass, replace
from typing import NamedTuple

from monitor.decode.batch import SHOWN_IDS, Batch, Problem

MOST_CAUSES = 50  # past this, new wordings share one entry for their field and reason
MOST_EXAMPLES = 3
LONGEST_ERROR = 1000

_NUMBERS = re.compile(r"[\d.]+")


class Example(NamedTuple):
    error: str
    id: str | None = None
    place: str | None = None  # such as a line of a file


@dataclass(frozen=True)
class Rejection:
    field: str | None
    reason: str  # of rows, the `reason` label; of requests, the HTTP status
    wording: str  # of the latest, without the value at fault
    count: int = 0
    at: float = 0.0  # of the latest
    examples: tuple[Example, ...] = ()  # from the latest batches


class Rejections:
    """True totals by cause, each with a few examples. Any thread may call it."""

    def __init__(self) -> None:
        self.by_reason: Counter[str] = Counter()
        self.lone_ids: dict[str, list[str]] = {}  # the latest of each kind, in case they turn out not to pair
        self._rows = _Tally()
        self._requests = _Tally()

    @property
    def rows(self) -> list[Rejection]:
        return self._rows.most_common()

    @property
    def requests(self) -> list[Rejection]:
        return self._requests.most_common()

    def add_rows(self, batch: Batch, now: float) -> None:
        for kind, ids in batch.lone_ids.items():
            if ids:
                self.lone_ids[kind] = list(dict.fromkeys([*ids, *self.lone_ids.get(kind, ())]))[:SHOWN_IDS]
        alike: dict[Problem, list[int]] = {}
        for row, problem in sorted(batch.problems.items()):
            alike.setdefault(Problem(problem.field, problem.reason, problem.cause), []).append(row)
        for problem, rows in alike.items():
            examples = tuple(
                Example(batch.problems[row].error, batch.rejected_ids.get(row), batch.place(row))
                for row in rows[:MOST_EXAMPLES]
            )
            self.by_reason[problem.reason] += len(rows)
            self._rows.add(Rejection(problem.field, problem.reason, problem.cause, len(rows), now, examples))

    def add_request(self, status: int, error: str, now: float) -> None:
        self._requests.add(Rejection(None, str(status), error[:LONGEST_ERROR], 1, now))

    def forget_examples(self) -> None:
        """After a privacy request. Any example may quote a forgotten id, in whichever field it was sent."""
        self._rows.forget_examples()
        self.lone_ids = {}


class _Tally:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._by_key: dict[tuple[str | None, str, str], Rejection] = {}

    def add(self, new: Rejection) -> None:
        """Wordings that differ only in their numbers, such as a column or a sum, are one cause."""
        key = new.field, new.reason, _NUMBERS.sub("", new.wording)
        with self._lock:
            if key not in self._by_key and len(self._by_key) >= MOST_CAUSES:
                key = new.field, new.reason, ""
            old = self._by_key.get(key, replace(new, count=0, examples=()))
            examples = (*new.examples, *old.examples)[:MOST_EXAMPLES]
            self._by_key[key] = replace(new, count=old.count + new.count, examples=examples)

    def forget_examples(self) -> None:
        with self._lock:
            self._by_key = {key: replace(cause, examples=()) for key, cause in self._by_key.items()}

    def most_common(self) -> list[Rejection]:
        with self._lock:
            return sorted(self._by_key.values(), key=lambda cause: -cause.count)
