"""A model's keys that say where it fetches events, besides those that are posted to it."""

import glob
import os
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, PrivateAttr, SecretStr, ValidationInfo, model_validator

from monitor.config.schedule import Schedule, WrittenSchedule
from monitor.config.values import MINUTE, Delay, Duration, SecretUrl, Section, Text, listed, mistake

# The librdkafka settings on which the join and the counting rest.
FIXED_OPTIONS = {
    "group.protocol": "classic",
    "partition.assignment.strategy": "range",  # the only one that keeps partition N of every topic together
    "auto.offset.reset": "error",  # so that no gap is skipped unseen
    "enable.auto.offset.store": "false",
    "enable.partition.eof": "true",
}
_OWN_KEYS = {"bootstrap.servers": "brokers", "metadata.broker.list": "brokers", "group.id": "group"}


def _comma_separated(given: Any) -> Any:
    return [name.strip() for name in given.split(",")] if isinstance(given, str) else given


_Names = Annotated[tuple[Text, ...], BeforeValidator(_comma_separated), Field(min_length=1)]


def _url_alone(given: Any) -> Any:
    return {"url": given} if isinstance(given, str) else given


def _has_url(settings: dict[str, SecretStr]) -> dict[str, SecretStr]:
    """The client's own error would quote the URL, with any password in it."""
    urls = _comma_separated(settings.get("url", SecretStr("")).get_secret_value())
    if not all(url.startswith(("http://", "https://")) for url in urls):
        raise ValueError("write the registry's URL as in https://registry:8081, by itself or under `url`")
    return settings


_RegistrySettings = Annotated[dict[str, SecretStr], BeforeValidator(_url_alone), AfterValidator(_has_url)]


class KafkaSource(Section):
    brokers: _Names
    topics: _Names
    group: Text | None = None
    options: dict[str, SecretStr] = {}
    schema_registry: _RegistrySettings | None = None

    @model_validator(mode="after")
    def _is_safe_to_consume(self) -> Self:
        for position, topic in enumerate(self.topics):
            if not (topic.isascii() and all(letter.isalnum() or letter in "._-" for letter in topic)):
                raise mistake("a topic's name has only letters, digits, `.`, `_` and `-`", "topics", position)
            if topic in self.topics[:position]:
                raise mistake("repeats an earlier entry", "topics", position)
        for name, value in self.options.items():
            if name in _OWN_KEYS:
                raise mistake(f"set `{_OWN_KEYS[name]}` instead, beside `options`", "options", name)
            if name in FIXED_OPTIONS and value.get_secret_value() != FIXED_OPTIONS[name]:
                raise mistake("leave this out: the monitor sets it, to count each event once", "options", name)
        return self

    def group_of(self, model: str) -> str:
        return self.group or f"model-monitor.{model}"


def _pattern_beside_config(pattern: str, info: ValidationInfo) -> str:
    folder: Path = (info.context or {}).get("folder", Path())
    return os.path.join(glob.escape(str(folder)), os.path.expanduser(pattern))


class FileSource(Section):
    path: Annotated[str, Field(min_length=1), AfterValidator(_pattern_beside_config)]


class SqlSource(Section):
    url: SecretUrl
    query: Annotated[str, Field(min_length=1)]
    cursor: Text | None = None
    schedule: WrittenSchedule = Schedule(every=5 * MINUTE)
    overlap: Delay = 15 * MINUTE
    timeout: Duration = 10 * MINUTE
    _folder: Path = PrivateAttr(Path())

    @model_validator(mode="after")
    def _note_folder(self, info: ValidationInfo) -> Self:
        self._folder = (info.context or {}).get("folder", Path())
        return self

    @property
    def folder(self) -> Path:
        """The config's, where a relative path to a SQLite file starts."""
        return self._folder


class SourceSpec(Section):
    kafka: KafkaSource | None = None
    file: FileSource | None = None
    sql: SqlSource | None = None

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if [self.kafka, self.file, self.sql].count(None) != 2:
            kinds = "`kafka: {brokers: ..., topics: [...]}`, `file: {path: ...}` or `sql: {url: ..., query: ...}`"
            raise mistake(f"write either {kinds}")
        return self


class SourceSettings(Section):
    sources: Annotated[tuple[SourceSpec, ...], BeforeValidator(listed)] = ()

    @model_validator(mode="after")
    def _events_can_meet(self) -> Self:
        if self.kafka and len(self.sources) > 1:
            raise mistake(
                "Kafka must be a model's only source, since a prediction meets its outcome only within a partition. "
                "List several topics under its `topics`",
                "sources",
            )
        return self

    @property
    def kafka(self) -> KafkaSource | None:
        return next((source.kafka for source in self.sources if source.kafka), None)

    @property
    def sql_sources(self) -> list[SqlSource]:
        return [source.sql for source in self.sources if source.sql]

    @property
    def file_patterns(self) -> list[str]:
        return [source.file.path for source in self.sources if source.file]
