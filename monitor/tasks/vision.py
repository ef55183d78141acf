"""What detection and segmentation share: pycocotools, and classes that the config need not list."""

from functools import cached_property
from types import ModuleType

import numpy as np

from monitor.columns import Ints
from monitor.decode.batch import Problems
from monitor.decode.cells import Cells
from monitor.decode.nested import hashes, positions, write_hashes
from monitor.errors import missing_extra
from monitor.tasks.base import Task

CLASS_BITS = 40  # of a class's key, which leaves room for a group beside it in one integer


def coco_masks() -> ModuleType:
    try:
        from pycocotools import mask
    except ImportError:
        raise missing_extra("scoring boxes or masks", "vision") from None
    module: ModuleType = mask
    return module


class Vision(Task):
    keys = ("classes",)
    pictures = ("pair_scores",)
    sampled_pairs = 100  # images are slow to compare

    def check_installed(self) -> None:
        coco_masks()

    def class_keys(self, names: Cells) -> Ints:
        """A hash of each name, `CLASS_BITS` long."""
        found = self._listed_hashes[positions(names, self.classes)] if self.model.classes else hashes(names)
        return np.right_shift(found, 63 - CLASS_BITS)

    def write_class_keys(self, keys: Ints) -> list[str]:
        """The reverse. Only the classes that the config lists have their names."""
        listed = self.model.classes or ()
        known = dict(zip((self._listed_hashes >> 63 - CLASS_BITS).tolist(), listed, strict=True)) if listed else {}
        return [known.get(key, stand_in) for key, stand_in in zip(keys.tolist(), write_hashes(keys), strict=True)]

    @cached_property
    def _listed_hashes(self) -> Ints:
        return hashes(Cells("classes", list(self.class_names), Problems()))
