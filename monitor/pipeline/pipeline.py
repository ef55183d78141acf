"""All the models of one config, in one data folder."""

import logging
from collections.abc import Callable, Sequence
from contextlib import ExitStack, nullcontext, suppress
from pathlib import Path

from monitor import scratch
from monitor.errors import SchemaError, StoreError
from monitor.pipeline.model import Model
from monitor.pipeline.plan import Plan
from monitor.pipeline.suspects import StepError
from monitor.store.attempts import counting_deaths, deaths, forget_deaths
from monitor.store.folder import RESERVE_BYTES, Folder

log = logging.getLogger(__name__)

Clock = Callable[[], float]

INDEX_BUDGET = 2_000_000  # ids that wait in memory to be swept into the indexes, over all models
LONGEST_GRACE = 3600.0
MOST_OPEN_MODELS = 16  # each takes five descriptors, and up to 1.5 MB for the caches of SQLite
MOST_DEATHS = 7  # more than it takes to find and set aside an event that kills the process
_CLEARED_BY = {"open": "refresh", "join": "tick"}  # the work that tries again after a failure
_HALTED = (
    f"the daemon has died {MOST_DEATHS} times in a row while it worked on this model, which is now stopped. "
    "Give it more memory, or the model smaller windows or fewer segments; then reload"
)


class Pipeline:
    """Without `durable`, nothing is synced, and the folder is for one run.

    Models share no state: the methods that take a model may run for different ones at once, and the daemon uses those.
    """

    def __init__(self, data_dir: Path, plans: Sequence[Plan], clock: Clock, durable: bool = True) -> None:
        self.clock = clock
        self._durable = durable
        self.folder = Folder(data_dir)
        if durable:
            scratch.use_folder(data_dir, reserve=RESERVE_BYTES // 2)  # so that it never keeps a join from committing
        self.models: dict[str, Model] = {}
        self.is_crowded = False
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
        self.is_crowded = len(plans) > MOST_OPEN_MODELS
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
            if deaths(model.stream.folder) >= MOST_DEATHS:
                model.halted = _HALTED
            self._isolated(model, "open", model.open, let_through=SchemaError)
        finally:
            model.is_opening = False

    def reconfigure_model(self, model: Model, plan: Plan) -> None:
        """Call it even where the config is the same: its files may not be, and a restart would read them too."""
        forget_deaths(model.stream.folder)
        try:
            model.reconfigure(plan, self.clock())
        except Exception as error:
            self._note_failure(model, "open", error)
        else:
            self._isolated(model, "open", model.open)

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
        self._isolated(model, "join", model.join_step)

    def tick_model(self, model: Model) -> None:
        """The periodic work: joining, settling, expiry and saving."""
        self._isolated(model, "tick", lambda now: model.tick(now, not self.in_grace, INDEX_BUDGET // len(self.models)))

    def refresh_model(self, model: Model) -> None:
        """Brings its `report` up to date, with every event accepted so far."""
        self._isolated(model, "refresh", lambda now: model.refresh(now, not self.in_grace))

    def release_files(self, model: Model) -> None:
        """Call it after a model's work. Among many models, each keeps its files open only while it uses them."""
        if self.is_crowded and not model.damage:
            with suppress(StoreError):  # its next work meets that too
                for stream in model.streams:
                    stream.release_files(self.clock())

    def close(self) -> None:
        with ExitStack() as closing:
            closing.callback(self.folder.close)
            for model in self.models.values():
                closing.callback(model.close, self.clock())

    def _isolated(
        self, model: Model, kind: str, work: Callable[[float], None], let_through: type[Exception] | None = None
    ) -> None:
        """One model's trouble stops no other. Its events stay in its inbox, and the next call tries again."""
        # What has killed a process comes back in the next one as the first work of its kind.
        is_watched = self._durable and kind not in model.survived
        try:
            model.check_undamaged()
            with counting_deaths(model.stream.folder, kind) if is_watched else nullcontext():
                self._despite_bad_events(model, work)
            for stream in model.streams:
                stream.spill()
        except Exception as error:
            if type(error) is let_through:
                raise
            self._note_failure(model, kind, error)
        else:
            model.survived.add(kind)
            model.work_failures.pop(_CLEARED_BY.get(kind, kind), None)

    def _despite_bad_events(self, model: Model, work: Callable[[float], None]) -> None:
        """Each failed step leads to a smaller one, and at last to an event that is set aside."""
        logged = False
        while True:
            try:
                return work(self.clock())
            except StepError as error:
                if not logged:
                    log.exception("model %s: %s. Its events are taken in smaller steps", model.plan.name, error)
                logged = True

    def _note_failure(self, model: Model, kind: str, error: Exception) -> None:
        if not self._durable:
            raise error
        if str(error) not in model.work_failures.values():
            log.error("model %s: %s", model.plan.name, error, exc_info=not isinstance(error, StoreError))
        kind = _CLEARED_BY.get(kind, kind)
        model.work_failures[kind] = str(error)
        if model.damage and kind == "refresh":
            model.withdraw_report(self.clock())
