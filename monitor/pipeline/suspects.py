"""Narrows a step of the join that has failed down to the event at fault, whether it raised or killed the process."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from monitor.errors import StoreError
from monitor.join.joiner import STEP_ROWS
from monitor.store.attempts import StepAttempt, read_step_attempt, write_step_attempt

NARROWING = 64  # so that a full step comes down to one event after two or three failures, since each may be a restart
MOST_FAILURES = 2  # of one event alone. A single one may have been a `kill` or a passing lack of memory


class StepError(StoreError):
    """A step has failed over its events. To try again at once is progress."""


class Suspects:
    """The events of a failed step are taken again in smaller steps. `joined` is where the ledger stands."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._last = read_step_attempt(folder)
        self._limits: list[tuple[int, int]] = []  # up to which event a step takes at most how many; narrowest last
        self.cause = "the process died"  # of the last failure

    def is_guilty(self, joined: int) -> bool:
        """Whether the next event is to be set aside."""
        return self._failures(joined) >= MOST_FAILURES

    @contextmanager
    def attempt(self, joined: int, unprocessed: int) -> Iterator[int]:
        """Gives the most events that the step may take."""
        last = self._last
        if last.joined == joined:
            self._limits.append((joined + last.events, max(last.events // NARROWING, 1)))
        self._limits = [(until, most) for until, most in self._limits if until > joined]
        most = self._limits[-1][1] if self._limits else STEP_ROWS
        self._note(StepAttempt(joined, min(most, unprocessed), self._failures(joined)))
        try:
            yield self._last.events
        except StoreError:  # the disk is at fault
            self._note(StepAttempt())
            raise
        except Exception as error:
            self.cause = f"{type(error).__name__}: {error}"
            raise StepError(f"a step of the join failed: {self.cause}") from error

    def _failures(self, joined: int) -> int:
        last = self._last
        return last.failures + 1 if (last.joined, last.events) == (joined, 1) else 0

    def _note(self, attempt: StepAttempt) -> None:
        self._last = attempt
        write_step_attempt(self._folder, attempt)
