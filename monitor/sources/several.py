"""Runs several sources of one model side by side, so that one which hangs holds up no other."""

from collections.abc import Sequence

from msgspec.structs import replace

from monitor.pipeline.model import Model
from monitor.pipeline.source_status import SourceStatus
from monitor.sources.base import Source


class Several:
    def __init__(self, model: Model, sources: Sequence[Source]) -> None:
        self.model = model
        self.settings = model.plan.config.sources
        self._sources = sources

    def start(self) -> None:
        for source in self._sources:
            source.start()
        self.model.attach_source(self.source_status)

    def stop(self) -> None:
        for source in self._sources:
            source.stopping.set()
        for source in self._sources:
            source.stop()

    def source_status(self) -> SourceStatus:
        """The worst of theirs. The kind and its figures are those of the first."""
        each = [source.source_status() for source in self._sources]
        errors = [one.error for one in each if one.error]
        return replace(
            each[0],
            error=errors[0] if errors else None,
            rebuilding=any(one.rebuilding for one in each),
            behind=max(one.behind or 0.0 for one in each),
            others=[*errors[1:], *(notice for one in each for notice in one.others)],
        )
