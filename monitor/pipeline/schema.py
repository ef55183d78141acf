"""The settings that say how stored values are read, and so cannot change."""

from pathlib import Path

from monitor.errors import SchemaError
from monitor.pipeline.plan import Plan
from monitor.store.records import Schema


def schema_of(plan: Plan) -> Schema:
    return Schema(plan.config.task, plan.config.scores, list(plan.config.classes or ()))


def check_schema(stored: Schema, plan: Plan, folder: Path) -> None:
    """Refuses a config under which the events in `folder` would be misread."""
    new = schema_of(plan)
    if stored.classes:
        new.classes = new.classes[: len(stored.classes)]
    for key in Schema.__struct_fields__:
        if getattr(stored, key) != getattr(new, key):
            raise SchemaError(
                f"model {plan.name!r} has events stored with `{key}: {getattr(stored, key)}`, which this config would "
                f"misread. Put that back (new classes may go at the end), rename the model, or move {folder} aside"
            )
