"""All the models of one config, in one data folder."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from monitor.errors import SchemaError, StoreError
from monitor.pipeline.model import Model
from monitor.pipeline.plan import Plan
from monitor.store.folder import RESERVE_BYTES, Folder

log = logging.getLogger(__name__)

Clock = Callable[[], float]

INDEX_BUDGET = 2_000_000  # ids that wait in memory to be swept into the indexes, over all models
LONGEST_GRACE = 3600.0


class Pipeline:
    """Its methods are for one thread at a time. Without `durable`, nothing is synced, and the folder is for one run."""

    def __init__(self, data_dir: Path, plans: Sequence[Plan], clock: Clock, durable: bool = True) -> None:
        self.clock = clock
        self._durable = durable
        self.folder = Folder(data_dir)
        self.models: dict[str, Model] = {}
        self._grace_until = -float("inf")
        try:
            self.reconfigure(plans)
        except BaseException:
            self.folder.close()
            raise

    def reconfigure(self, plans: Sequence[Plan]) -> None:
        """All or nothing. A model that is left out keeps its folder."""
        now = self.clock()
        models = {}
        with ExitStack() as undo:
            for plan in plans:
                plan.decoder.task.check_installed()
                model = self.models.get(plan.name)
                if model:
                    model.check(plan)
                else:
                    model = Model(self.folder.of_model(plan.name), plan, now, self._durable)
                    undo.callback(model.close, now)
                    with self._isolated(model, "refresh", let_through=SchemaError):
                        model.open(now)
                models[plan.name] = model
            undo.pop_all()
        before = self.models
        self.models = models
        # Even where the config is the same: its files may not be, and a restart would read them too.
        for plan in plans:
            if plan.name in before:
                with self._isolated(models[plan.name], "refresh"):
                    models[plan.name].reconfigure(plan, now)
                    models[plan.name].open(now)
        for name in before.keys() - models.keys():
            before[name].close(now)

    def give_grace(self, missed: float) -> None:
        """After downtime or a jump of the clock, puts off settling and expiry so that the sources can catch up."""
        self._grace_until = self.clock() + min(missed, LONGEST_GRACE)

    @property
    def in_grace(self) -> bool:
        return self.clock() < self._grace_until

    def check_room(self) -> None:
        """Call it before accepting events."""
        if self.folder.free_bytes() < RESERVE_BYTES:
            raise StoreError(f"less than {RESERVE_BYTES >> 20} MiB of disk is free")

    def tick(self) -> None:
        """The periodic work: joining, settling, expiry and saving."""
        for model in self.models.values():
            with self._isolated(model, "tick"):
                model.check_undamaged()
                model.tick(self.clock(), not self.in_grace, INDEX_BUDGET // len(self.models))

    def refresh(self) -> None:
        """Gives each model a new `report`, with every event accepted so far."""
        for model in self.models.values():
            with self._isolated(model, "refresh"):
                model.check_undamaged()
                model.refresh(self.clock(), not self.in_grace)

    def close(self) -> None:
        with ExitStack() as closing:
            closing.callback(self.folder.close)
            for model in self.models.values():
                closing.callback(model.close, self.clock())

    @contextmanager
    def _isolated(self, model: Model, work: str, let_through: type[Exception] | None = None) -> Iterator[None]:
        """One model's trouble stops no other. Its events stay in its inbox, and the next call tries again."""
        try:
            yield
            model.work_failures.pop(work, None)
        except Exception as error:
            if not self._durable or type(error) is let_through:
                raise
            if str(error) not in model.work_failures.values():
                log.error("model %s: %s", model.plan.name, error, exc_info=not isinstance(error, StoreError))
            model.work_failures[work] = str(error)
            if model.damage and work == "refresh":
                model.withdraw_report(self.clock())
