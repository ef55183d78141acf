from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

from monitor.columns import Column, Rows
from monitor.config import ModelConfig
from monitor.decode.cells import Cells

Combine = Callable[[Column, Column], Column]


class Task(ABC):
    """`prediction` and `outcome` are flat columns, of numbers or of bytes, with NaN or None where a half is absent."""

    further_fields: Sequence[str] = ()

    # Where set, a second outcome for an id is combined with the present one instead of replacing it.
    combine_outcomes: Combine | None = None

    def __init__(self, model: ModelConfig) -> None:
        self.model = model

    def check_installed(self) -> None:  # noqa: B027
        """Raises a `UserError` if running the task needs a library that is missing. A config is valid without it."""

    @abstractmethod
    def predictions(self, cells: dict[str, Cells]) -> Rows:
        """The column `prediction` and any others that go with it; nothing if no record has one."""

    @abstractmethod
    def outcomes(self, cells: Cells) -> Column: ...
