"""What detection and segmentation share: pycocotools, and classes that the config need not list."""

from types import ModuleType

import numpy as np

from monitor.columns import Ints
from monitor.config import ModelConfig
from monitor.decode.batch import Problems
from monitor.decode.cells import Cells, Classes
from monitor.decode.tasks.base import Task
from monitor.decode.tasks.nested import hashes, positions
from monitor.errors import UserError


def coco_masks() -> ModuleType:
    try:
        from pycocotools import mask
    except ImportError:
        raise UserError("detection and segmentation need pycocotools: pip install 'model-monitor[vision]'") from None
    module: ModuleType = mask
    return module


class Vision(Task):
    def __init__(self, model: ModelConfig) -> None:
        super().__init__(model)
        self._classes = Classes(model.classes) if model.classes else None
        self._listed = hashes(Cells("classes", list(model.classes or ()), Problems()))

    def check_installed(self) -> None:
        coco_masks()

    def class_keys(self, names: Cells) -> Ints:
        """A 40-bit hash of each name, which leaves room for a group beside it in one integer."""
        found = self._listed[positions(names, self._classes)] if self._classes else hashes(names)
        return np.right_shift(found, 23)
