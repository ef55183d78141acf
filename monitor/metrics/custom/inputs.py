"""What a task provides so that users can write metrics of their own for it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable

from monitor.columns import Rows
from monitor.config import ModelConfig
from monitor.windows.accumulators import Accumulator


class CustomInputs(ABC):
    model: ModelConfig
    function_arguments: tuple[str, ...] = ("outcome", "prediction")  # the arrays that a function gets, in order
    has_positive_class = False  # whether river's binary metrics apply without a `pos_val`

    @abstractmethod
    def function_inputs(self, pairs: Rows) -> Rows:
        """The `function_arguments`, and the position of each `pair` that has them."""

    def river_inputs(self, pairs: Rows) -> Iterable[tuple[object, object]]:
        """Each outcome and prediction as river takes them. A prediction is None if it lacks what a loss needs."""
        return ()

    def river_classes(self) -> tuple[object, ...]:
        """What river calls each class, by position. A task that predicts numbers has none."""
        return ()

    def confusion(self) -> Accumulator | None:
        """The sums of `weight` and `pairs` by the positions of `outcome` and `prediction`, if there are classes."""
        return None
