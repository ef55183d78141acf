"""Narrows a step of the join that has failed down to the event at fault, whether it raised or killed the process."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from monitor.errors import StoreError
from monitor.join.joiner import STEP_ROWS
from monitor.store.attempts import (
    StepAttempt,
    has_settle_attempt,
    read_step_attempt,
    write_settle_attempt,
    write_step_attempt,
)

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
        self.settling_has_failed = has_settle_attempt(folder)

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
        with self._blaming_events(acquit=lambda: self._note(StepAttempt())):
            yield self._last.events

    @contextmanager
    def settling(self) -> Iterator[None]:
        """Around a step that settles predictions. If it does not end well, `settling_has_failed`."""
        self._note_settling(True)
        with self._blaming_events(acquit=self.acquit_settling):
            yield
        self.acquit_settling()

    def acquit_settling(self) -> None:
        self._note_settling(False)

    @contextmanager
    def _blaming_events(self, acquit: Callable[[], None]) -> Iterator[None]:
        try:
            yield
        except StoreError:  # the disk is at fault
            acquit()
            raise
        except Exception as error:
            self.cause = f"{type(error).__name__}: {error}"
            raise StepError(f"a step of the join failed: {self.cause}") from error

    def _note_settling(self, is_under_way: bool) -> None:
        self.settling_has_failed = is_under_way
        write_settle_attempt(self._folder, is_under_way)

    def _failures(self, joined: int) -> int:
        last = self._last
        return last.failures + 1 if (last.joined, last.events) == (joined, 1) else 0

    def _note(self, attempt: StepAttempt) -> None:
        self._last = attempt
        write_step_attempt(self._folder, attempt)
