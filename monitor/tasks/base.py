"""The traits of a task. `TaskDecoder` has those for reading events, and `monitor.tasks.abilities` the optional ones."""

import re
from abc import abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from monitor.columns import Column, Floats, Rows
from monitor.config import ModelConfig
from monitor.config.tasks import MetricSpec
from monitor.decode.cells import Classes
from monitor.decode.task import TaskDecoder
from monitor.errors import SettingError, suggest
from monitor.metrics.configured import ConfiguredMetric, configure
from monitor.metrics.custom import custom_metric
from monitor.metrics.custom.inputs import CustomInputs
from monitor.metrics.registry import Metric

FEW_CLASSES = 20  # up to this many, the default metrics include those with a series per class

PictureKind = Literal["residuals", "score_curves", "confusion", "classes", "first_hits", "pair_scores", "pair_values"]
Shown = float | str  # a prediction or an outcome on the status page: a number, or a few words


class Worsening(NamedTuple):
    """The words for a loss that gets worse."""

    noun: str
    past: str
    participle: str
    comparative: str


class Nouns(NamedTuple):
    """What pages and alerts call a task's events. Each takes an s in the plural."""

    prediction: str = "prediction"
    outcome: str = "outcome"
    pair: str = "pair"

    def put_into(self, text: str) -> str:
        """A text that was written with the default nouns. It must hold nothing of the user's."""
        return re.sub(r"\b(prediction|outcome|pair)(?=s?\b)", lambda found: getattr(self, found[0]), text)


_RISE = Worsening("rise", "rose", "risen", "higher")
_FALL = Worsening("fall", "fell", "fallen", "lower")


class Task(TaskDecoder):
    # The config
    keys: ClassVar[tuple[str, ...]] = ()  # the task-specific keys that it takes, such as `threshold`
    schema: ClassVar[type[ModelConfig]] = ModelConfig  # a subclass, if it has keys or fields that no other task has
    class_count: ClassVar[Literal["two", "listed", "any"]] = "any"  # what `classes` must hold

    # Metrics and alerts
    metrics: ClassVar[Mapping[str, Metric]]
    main_metrics: tuple[str, ...] = ()  # those that get a default alert, best first
    prediction_metrics: ClassVar[Mapping[str, Metric]] = {}  # that need no outcome. They are always measured
    censorable_metrics: ClassVar[tuple[str, ...] | None] = None  # that stay true under `censored`; None if all do
    loss_name: str  # for people
    worst_loss: float | None = 1.0  # None if a loss has the outcome's unit. The task then needs a `signal`
    loss_is_signed = False  # whether it has no natural zero. It is then judged by its ranks, and needs no `signal`
    loss_sign = 1  # -1 if people know the loss as its negative: a figure of which more is better
    signal_predicts_outcome = False  # whether both are numbers on one scale
    distribution: ClassVar[Literal["numbers", "classes"] | None] = None  # what `prediction` holds, if PSI applies

    # The status page
    nouns: ClassVar[Nouns] = Nouns()
    spellings: ClassVar[Mapping[str, str]] = {}  # of the words in its metrics' names that are not plain lower case
    pictures: ClassVar[tuple[PictureKind, ...]] = ()
    sampled_pairs: ClassVar[int] = 5000  # how many of the newest pairs the page reads
    pair_metrics: ClassVar[tuple[str, ...]] = ()  # the first of these that is defined ranks the largest errors
    pair_score_name: ClassVar[str] = ""  # what the pictures `pair_scores` and `pair_values` call that metric

    @abstractmethod
    def loss(self, pairs: Rows) -> Floats:
        """The loss of each pair: 0 when perfect, never negative unless `loss_is_signed`, and NaN if undefined."""

    def mean_loss_name(self, pairs: Rows) -> str:
        """What people call the mean loss of these pairs."""
        return self.loss_name

    def has_only_classes(self, pairs: Rows) -> bool:
        """Whether a classifier's predictions all name a class, where they could have been probabilities."""
        return False

    def as_known(self, loss: float) -> float:
        """A loss as the figure that people call by that name."""
        return self.loss_sign * loss + 0.0  # never -0

    @property
    def worsening(self) -> Worsening:
        return _RISE if self.loss_sign > 0 else _FALL

    def claimed_loss(self, pairs: Rows) -> Floats | None:
        """The loss that each prediction would have on average if it were calibrated. None if it claims none."""
        return None

    def benchmark_loss(self, pairs: Rows) -> Floats | None:
        """The loss of the rival in `fields.benchmark`, whose trouble excuses the model's; NaN where it is absent."""
        return None

    def signal(self, rows: Rows) -> Floats | None:
        """A number for each prediction, on which its expected loss depends and in which a stuck model shows.

        It needs no outcome. None if the task has no such number.
        """
        return None

    def misfit(self, pairs: Rows) -> str | None:
        """In words, what makes these pairs too bad to come from a model; None if nothing does."""
        return None

    @abstractmethod
    def example_events(self) -> list[dict[str, Any]]:
        """A few whole pairs without ids, which a new user can post."""

    @abstractmethod
    def show(self, pair: Rows) -> tuple[Shown, Shown]:
        """The prediction and the outcome of one pair, for people."""

    def write_predictions(self, rows: Rows) -> dict[str, list[Any]]:
        """The reverse of `predictions`: what an event would hold, by the standard name of its field.

        It overrules `write_outcomes`.
        """
        return {"prediction": rows["prediction"].tolist()}

    def write_outcomes(self, outcomes: Column) -> list[Any]:
        """The reverse of `outcomes`."""
        return list(outcomes.tolist())

    def write_classes(self, positions: Column) -> list[Any]:
        """Each class's name, or None for NaN. If all the names are whole numbers, they are given as numbers."""
        are_numbers = all(re.fullmatch(r"0|-?[1-9][0-9]{0,14}", name) for name in self.class_names)
        names = [*(map(int, self.class_names) if are_numbers else self.class_names), None]
        return [names[position] for position in np.nan_to_num(positions, nan=-1).astype(int).tolist()]

    @property
    def class_names(self) -> tuple[str, ...]:
        return self.model.classes or ("0", "1")

    @cached_property
    def classes(self) -> Classes:
        return Classes(self.class_names)

    def metric(self, name: str) -> Metric:
        """A built-in metric or one of the user's, as it applies to this model."""
        if name in self.model.custom_metrics and isinstance(self, CustomInputs):
            return custom_metric(self, name)
        return self.metrics[name]

    def configure(self, spec: MetricSpec, *path: str | int) -> ConfiguredMetric:
        """The metric that the config names at `path`."""
        names = [*self.metrics, *self.model.custom_metrics]
        if spec.name not in names:
            raise SettingError(f"{spec.name!r} is not a {self.model.task} metric; {suggest(spec.name, names)}", *path)
        return configure(self.metric(spec.name), self.model, spec, self.class_names, path)

    def can_know(self, name: str) -> bool:
        """False for a metric that takes the outcomes which `censored` hides, such as precision and recall."""
        if not self.model.fields.censored or self.censorable_metrics is None:
            return True
        return name in self.censorable_metrics or name not in self.metrics

    def of_predictions(self) -> list[ConfiguredMetric]:
        metrics = self.prediction_metrics.values()
        return [configure(one, self.model, MetricSpec(name=one.name), self.class_names, ()) for one in metrics]

    def default_metrics(self) -> list[MetricSpec]:
        """What is measured when the config lists no metrics."""
        defaults = [one for one in self.metrics.values() if one.default and not one.unsuited(self.model)]
        if len(self.class_names) > FEW_CLASSES:
            defaults = [one for one in defaults if not one.labels]
        specs = [MetricSpec(name=one.name, overall_only=bool(one.labels)) for one in defaults]
        return specs + [MetricSpec(name=name) for name in self.model.custom_metrics]

    def _event(self, prediction: Any, outcome: Any) -> dict[str, Any]:
        return {self.model.fields.prediction: prediction, self.model.fields.outcome: outcome}
