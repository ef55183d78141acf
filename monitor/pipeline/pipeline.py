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
    """Without `durable`, nothing is synced, and the folder is for one run.

    Models share no state: the methods that take a model may run for different ones at once, and the daemon uses those.
    """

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
        before = self.models
        models = self.models_for(plans)
        with ExitStack() as undo:
            for name, model in models.items():
                if name not in before:
                    undo.callback(model.close, self.clock())
                    self.open_model(model)
            undo.pop_all()
        self.models = models
        for plan in plans:
            if plan.name in before:
                self.reconfigure_model(models[plan.name], plan)
        for name in before.keys() - models.keys():
            before[name].close(self.clock())

    def models_for(self, plans: Sequence[Plan]) -> dict[str, Model]:
        """Those that run already, once it is checked that they can take their plans, and new ones that are not open."""
        models = {}
        for plan in plans:
            plan.decoder.task.check_installed()
            model = self.models.get(plan.name)
            if model:
                model.check(plan)
            models[plan.name] = model or Model(self.folder.of_model(plan.name), plan, self.clock(), self._durable)
        return models

    def open_model(self, model: Model) -> None:
        """It raises only if the store does not suit the config."""
        try:
            with self._isolated(model, "refresh", let_through=SchemaError):
                model.open(self.clock())
        finally:
            model.is_opening = False

    def reconfigure_model(self, model: Model, plan: Plan) -> None:
        """Call it even where the config is the same: its files may not be, and a restart would read them too."""
        with self._isolated(model, "refresh"):
            model.reconfigure(plan, self.clock())
            model.open(self.clock())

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
        for model in self.models.values():
            self.tick_model(model)

    def refresh(self) -> None:
        for model in self.models.values():
            self.refresh_model(model)

    def join_step(self, model: Model) -> None:
        with self._isolated(model, "tick"):
            model.check_undamaged()
            model.join_step(self.clock())

    def tick_model(self, model: Model) -> None:
        """The periodic work: joining, settling, expiry and saving."""
        with self._isolated(model, "tick"):
            model.check_undamaged()
            model.tick(self.clock(), not self.in_grace, INDEX_BUDGET // len(self.models))

    def refresh_model(self, model: Model) -> None:
        """Brings its `report` up to date, with every event accepted so far."""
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
