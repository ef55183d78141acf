"""What the decoder needs to know of a task: how to read its predictions and outcomes."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

from monitor.columns import Column, Ints, Rows
from monitor.config import ModelConfig
from monitor.decode.cells import Cells

# Takes outcomes and the group of each, numbered from 0. Gives one outcome for each group.
Combine = Callable[[Column, Ints], Column]


def field_column(name: str) -> str:
    return f"field:{name}"


class TaskDecoder(ABC):
    """Reads the flat columns `prediction` and `outcome`, of numbers or of bytes, with NaN or None for the absent."""

    further_fields: Sequence[str] = ()  # that it reads beside those which every task has
    number_fields: Sequence[str] = ()  # that mostly hold one number, and so may have a decimal comma in a CSV file
    number_or_class_fields: Sequence[str] = ()  # those of them in which `1` may be a class, where `1.0` is a number
    has_predictions = True  # False if that column only marks the events which an outcome can join
    has_outcomes = True  # False if that column only marks the events which need no other
    is_scalar = False  # whether a prediction is one value, which a model server may wrap in lists, as in [[3.2]]

    # Where set, a second outcome for an id is combined with the present one instead of replacing it.
    combine_outcomes: Combine | None = None

    def __init__(self, model: ModelConfig) -> None:
        self.model = model
        # The numbers that travel with a prediction for its metrics: the field of each, by its column.
        named = (field for metric in model.custom_metrics.values() for field in metric.fields.values())
        self.carried_numbers = {field_column(field): field for field in named}

    @abstractmethod
    def predictions(self, cells: dict[str, Cells]) -> Rows:
        """The column `prediction` and any others that go with it; nothing if no record has one."""

    @abstractmethod
    def outcomes(self, cells: Cells) -> Column:
        """The column `outcome`."""

    def why_empty(self) -> str:
        """What is wrong with an event that holds neither."""
        return f"has neither {self.model.predicted_by[0]!r} nor {self.model.fields.outcome!r}"

    def from_model_output(self, output: Any) -> Any:
        """A scalar task's prediction, from one row of what a model returned. It may raise `Invalid`."""
        return output

    def check_installed(self) -> None:  # noqa: B027
        """Raises a `UserError` if running the task needs a library that is missing. A config is valid without it."""
