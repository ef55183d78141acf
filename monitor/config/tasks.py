"""A model's keys that say what it predicts and how it is scored."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from monitor.config.values import Section, Text, listed, mistake

TaskName = Literal["regression", "binary", "multiclass", "multilabel", "ranking"]

MAX_CLASSES = 50_000

# The keys that only some tasks have.
_TASKS_OF = {
    "classes": ("binary", "multiclass", "multilabel", "detection", "segmentation"),
    "threshold": ("binary", "multilabel"),
    "scores": ("binary",),
    "zero_guard": ("regression",),
}


class ZeroGuard(Section):
    epsilon: Annotated[float, Field(ge=0)] = 1e-8
    policy: Literal["skip", "floor"] = "skip"

    @model_validator(mode="after")
    def _floor_is_chosen(self) -> Self:
        if self.policy == "floor" and not ("epsilon" in self.model_fields_set and self.epsilon):
            raise mistake("`floor` divides by epsilon, so give an `epsilon` above 0 in the outcome's unit", "policy")
        return self


class MetricSpec(Section):
    """Written `rmse` or `{huber: {delta: 1}}`."""

    name: str
    parameters: dict[str, Any] = {}


def _metric_spec(given: object) -> object:
    if isinstance(given, str):
        return {"name": given}
    if isinstance(given, dict) and len(given) == 1:
        ((name, parameters),) = given.items()
        if isinstance(parameters, dict | None):
            return {"name": name, "parameters": parameters}
    raise ValueError("write a metric as its name, or with parameters as in {huber: {delta: 1}}")


WrittenMetric = Annotated[MetricSpec, BeforeValidator(_metric_spec)]


class TaskSettings(Section):
    task: TaskName
    metrics: Annotated[tuple[WrittenMetric, ...], BeforeValidator(listed)] | None = None
    classes: Annotated[tuple[Text, ...], Field(min_length=1, max_length=MAX_CLASSES)] | None = None
    threshold: float = 0.5
    scores: Literal["probability", "raw"] = "probability"
    zero_guard: ZeroGuard = ZeroGuard()

    @model_validator(mode="after")
    def _keys_suit_the_task(self) -> Self:
        for key, tasks in _TASKS_OF.items():
            if key in self.model_fields_set and self.task not in tasks:
                raise mistake(f"does not apply to {self.task} models, only to: {', '.join(tasks)}", key)
        if self.classes is not None and len(set(self.classes)) < len(self.classes):
            raise mistake("lists a class twice", "classes")
        if self.task == "binary" and self.classes is not None and len(self.classes) != 2:
            raise mistake("a binary model has two classes: [negative, positive]", "classes")
        if self.task in ("multiclass", "multilabel") and len(self.classes or ()) < 2:
            raise mistake(f"a {self.task} model must list its classes, at least two, as in [cat, dog, fox]", "classes")
        if self.scores == "probability" and not 0 <= self.threshold <= 1:
            raise mistake("must be from 0 to 1, unless `scores: raw`", "threshold")
        return self
