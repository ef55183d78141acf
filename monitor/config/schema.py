"""The whole config, and its validation with errors that name file, line, key and cause."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, ValidationError, ValidationInfo, model_validator
from pydantic_core import ErrorDetails

from monitor.config.alerts import AlertSettings
from monitor.config.document import Document
from monitor.config.events import EventSettings
from monitor.config.notify import NotifySettings
from monitor.config.server import ServerSettings
from monitor.config.sources import SourceSettings
from monitor.config.tasks import TaskSettings
from monitor.config.values import RelativePath, mistake
from monitor.config.windows import WindowSettings
from monitor.errors import UserError, suggest

_CAUSES = {
    "missing": "is required",
    "model_type": "expected keys and values",
    "dict_type": "expected keys and values",
    "tuple_type": "expected a list, as in [a, b]",
    "string_type": "expected one piece of text",
    "float_parsing": "expected a number such as 0.5, not {input!r}",
    "int_parsing": "expected a whole number, not {input!r}",
    "bool_parsing": "expected true or false, not {input!r}",
}


class ModelConfig(TaskSettings, EventSettings, WindowSettings, AlertSettings, SourceSettings):
    @property
    def slicings(self) -> tuple[tuple[str, ...], ...]:
        """The fields of each way to cut the pairs into segments. A variant is always one."""
        by_variant = [(self.variant,)] if self.variant else []
        return tuple(dict.fromkeys([*self.segments, *by_variant]))

    @property
    def predicted_by(self) -> list[str]:
        """The fields by which a file or an event shows that it holds predictions."""
        return list(self.fields.prediction_columns.values()) or [self.fields.prediction]


def _by_its_task(given: Any, info: ValidationInfo) -> Any:
    """Reads a model by its task's own schema, if the task adds keys."""
    schemas = (info.context or {}).get("schemas", {})
    schema = schemas.get(str(given.get("task"))) if isinstance(given, dict) else None
    return schema.model_validate(given, context=info.context) if schema else given


class Config(ServerSettings, NotifySettings):
    data_dir: Annotated[RelativePath, Field(validate_default=True)] = Path("data")
    models: Annotated[dict[str, Annotated[ModelConfig, BeforeValidator(_by_its_task)]], Field(min_length=1)]

    @model_validator(mode="after")
    def _names_suit_urls_and_folders(self) -> Self:
        for name in self.models:
            if not re.fullmatch(r"\w[\w.-]{0,62}", name):
                raise mistake("a model's name has up to 63 letters, digits, `_`, `-` and `.`", "models", name)
        return self

    @model_validator(mode="after")
    def _receivers_name_known_models(self) -> Self:
        for position, receiver in enumerate(self.notify):
            for name in set(receiver.models or ()) - self.models.keys():
                cause = f"no model is called {name!r}; {suggest(name, self.models)}"
                raise mistake(cause, "notify", position, "models")
        return self

    @model_validator(mode="after")
    def _each_model_gets_all_its_messages(self) -> Self:
        readers: dict[tuple[frozenset[str], str, str], str] = {}
        for name, model in self.models.items():
            kafka = model.kafka
            if not kafka:
                continue
            for topic in kafka.topics:
                other = readers.setdefault((frozenset(kafka.brokers), kafka.group_of(name), topic), name)
                if other != name:
                    cause = f"model {other!r} reads {topic!r} in this group too, so each would get only part of it"
                    raise mistake(cause, "models", name, "sources", 0, "kafka", "group")
        return self


def validate(document: Document, schemas: Mapping[str, type[ModelConfig]]) -> Config:
    """The document as a config. `schemas` has each task's schema for its models, by the task's name."""
    context = {"folder": document.path.absolute().parent, "schemas": schemas}
    try:
        return Config.model_validate(document.content, context=context)
    except ValidationError as invalid:
        errors = invalid.errors()
        # A list whose only entry is wrong is reported as too short as well.
        errors = [error for error in errors if error["type"] != "too_short"] or errors
        places = [(*error["loc"], *error.get("ctx", {}).get("path", ())) for error in errors]
        lines = [document.describe(place, explain(error)) for place, error in zip(places, errors, strict=True)]
        raise UserError("\n".join(lines[:20])) from None


def explain(error: ErrorDetails) -> str:
    if error["type"] == "literal_error":
        valid = re.findall(r"'([^']*)'", error["ctx"]["expected"])
        return f"{error['input']!r} is not valid; {suggest(str(error['input']), valid)}"
    if error["type"] in _CAUSES:
        return _CAUSES[error["type"]].format(input=error["input"])
    return re.sub(r"^(Value error, |(Input|Value|Tuple|String|Dictionary) )| after validation", "", error["msg"])
