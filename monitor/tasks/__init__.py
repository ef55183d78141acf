"""The kinds of model. All that the other stages know of one is a trait of its `Task` class."""

from monitor.config import ModelConfig
from monitor.errors import SettingError, suggest
from monitor.series import collision
from monitor.tasks.base import Task
from monitor.tasks.binary.task import Binary
from monitor.tasks.detection import ObjectDetection
from monitor.tasks.multiclass.task import Multiclass
from monitor.tasks.multilabel import Multilabel
from monitor.tasks.ranking import Ranking
from monitor.tasks.regression.task import Regression
from monitor.tasks.score import Score
from monitor.tasks.segmentation import Segmentation

__all__ = ["TASKS", "Task", "checked_task", "task_of"]

TASKS: dict[str, type[Task]] = {
    "regression": Regression,
    "binary": Binary,
    "multiclass": Multiclass,
    "multilabel": Multilabel,
    "ranking": Ranking,
    "detection": ObjectDetection,
    "segmentation": Segmentation,
    "score": Score,
}


def task_of(model: ModelConfig) -> Task:
    """The task of a model that has been checked. It is cheap to make."""
    return TASKS[model.task](model)


def checked_task(model: ModelConfig) -> Task:
    """Raises a `SettingError` if the task is unknown, or the model's keys do not suit it."""
    if model.task not in TASKS:
        raise SettingError(f"{model.task!r} is not valid; {suggest(model.task, TASKS)}", "task")
    for key in sorted(model.model_fields_set):
        takers = [name for name, task in TASKS.items() if key in task.keys]
        if takers and model.task not in takers:
            raise SettingError(f"does not apply to {model.task} models, only to: {', '.join(takers)}", key)
    if model.classes is not None and len(model.classes) != 2 and TASKS[model.task].class_count == "two":
        raise SettingError(f"a {model.task} model has two classes: [negative, positive]", "classes")
    if len(model.classes or ()) < 2 and TASKS[model.task].class_count == "listed":
        cause = f"a {model.task} model must list its classes, at least two, as in [cat, dog, fox]"
        raise SettingError(cause, "classes")
    if model.fields.confidence and (TASKS[model.task].class_count != "two" or model.scores == "raw"):
        raise SettingError("applies only to binary models whose scores are probabilities", "fields", "confidence")
    for key in "benchmark", "scale":
        if getattr(model.fields, key) and not issubclass(TASKS[model.task], Regression):
            raise SettingError("applies only to regression models", "fields", key)
    built_in = {name for task in TASKS.values() for name in (*task.metrics, *task.prediction_metrics)}
    for name in model.custom_metrics:
        clash = collision(name, built_in)
        if clash:
            raise SettingError(f"{clash}; try `my_{name}_metric`", "custom_metrics", name)
    return task_of(model)
