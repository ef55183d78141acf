"""A model's stores, for long work that pauses so that joins and scrapes get their turn."""

from collections.abc import Generator, Iterator
from contextlib import ExitStack
from typing import TypeVar

from monitor.errors import StoreError
from monitor.pipeline.model import Model

T = TypeVar("T")


def without_pauses(work: Generator[None, None, T]) -> T:
    """The result of such work, where nothing else needs a turn."""
    try:
        while True:
            next(work)
    except StopIteration as end:
        result: T = end.value
        return result


class OpenStores:
    """They hold every event that was accepted before they were asked for. For the model's jobs."""

    def __init__(self, model: Model, now: float) -> None:
        model.check_undamaged()
        self._name = model.plan.name
        self._now = now
        self._streams = model.streams
        self.opened = []
        model.catch_up(now)
        for stream in self._streams:
            with stream.opened(now) as opened:
                self.opened.append(opened)

    def guarding(self, work: Iterator[T]) -> Iterator[T]:
        """What `work` gives, for as long as no reload, rebalance or failure has closed a store during a pause."""
        while all(stream.is_open(opened) for stream, opened in zip(self._streams, self.opened, strict=True)):
            with ExitStack() as stack:
                # With several, damage that the work meets would be laid to them all. It stops the model either way.
                for stream in self._streams:
                    stack.enter_context(stream.opened(self._now))
                found = next(work, None)
            if found is None:
                return
            yield found
        raise StoreError(f"the store of {self._name} was closed meanwhile, as by a reload; ask again")
