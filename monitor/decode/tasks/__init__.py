"""What a prediction and an outcome look like, for each kind of model."""

from monitor.decode.tasks.base import Task
from monitor.decode.tasks.binary import Binary
from monitor.decode.tasks.detection import Detection
from monitor.decode.tasks.multiclass import Multiclass
from monitor.decode.tasks.multilabel import Multilabel
from monitor.decode.tasks.ranking import Ranking
from monitor.decode.tasks.regression import Regression
from monitor.decode.tasks.segmentation import Segmentation

TASKS: dict[str, type[Task]] = {
    "regression": Regression,
    "binary": Binary,
    "multiclass": Multiclass,
    "multilabel": Multilabel,
    "ranking": Ranking,
    "detection": Detection,
    "segmentation": Segmentation,
}
