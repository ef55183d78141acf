"""What the recording of a data folder in format 2 shares with its tests."""

import math
from contextlib import closing
from pathlib import Path

from monitor.pipeline.periods import PeriodQuery, periods_of
from monitor.store import notifications  # noqa: F401 (the pipeline imports all other records)
from monitor.store.record_file import RecordFile
from monitor.store.records import Record

RECORDED = Path(__file__).parent / "recorded" / "format-2.tar.gz"

KINDS = {kind.name(): kind for kind in Record.__subclasses__() if kind.__module__.startswith("monitor.")}


def record_files(folder):
    for path in sorted(folder.rglob("*.sqlite")):
        with closing(RecordFile(path, durable=True, journal="WAL" if path.stem == "inbox" else "PERSIST")) as file:
            yield file


def open_partition(pipeline):
    """As a Kafka source does, once it has read the partition to its end."""
    model = pipeline.models["partitioned"]
    stream = model.open_partition("0", model.stream.folder / "partitions" / "0", pipeline.clock())
    stream.set_watermark(math.inf)
    stream.end_rebuilding()
    return stream


def findings_of(pipeline):
    """What no series shows: each model's incidents, and its history by day."""
    found = {}
    for name, model in pipeline.models.items():
        days = periods_of(model, PeriodQuery("day"), pipeline.clock())
        found[name] = {
            "incidents": [incident.describe() for incident in model.report.incidents],
            "days": [day.metrics | {"start": day.start, "samples": day.samples} for day in days],
        }
    return found
