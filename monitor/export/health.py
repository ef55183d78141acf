"""The series that say whether a daemon can take in events. A fleet's merger repeats them for each replica."""

from monitor.export.families import Families
from monitor.pipeline.source_status import FAULTS, SourceStatus


def add_disk(families: Families, free: int, size: int, labels: dict[str, str]) -> None:
    families.add("model_monitor_disk_free_bytes", "Free space on the data folder's disk.", free, labels)
    families.add("model_monitor_disk_size_bytes", "Size of the data folder's disk.", size, labels)


def add_intake(
    families: Families, unreported: int, stores: bool, source_status: SourceStatus, labels: dict[str, str]
) -> None:
    def add(name: str, help: str, value: float | None, **more: str) -> None:
        if value is not None:
            families.add(f"model_monitor_{name}", help, value, labels | more)

    add("unprocessed_events", "Accepted events that this scrape lacks.", unreported)
    add("storage_ok", "0 while events cannot be stored or joined.", stores)
    if source_status.kind:
        add("rebuilding", "1 while the windows lack events that the source has yet to read.", source_status.rebuilding)
    if source_status.kind in ("kafka", "file"):
        add("source_up", "0 while the model's source cannot be read.", not source_status.error)
        add("source_lag_seconds", "How long ago the source was last known to be read in full.", source_status.behind)
    if source_status.kind == "file":
        add("followed_files", "Files that match the model's patterns.", source_status.held)
        add("file_lag_bytes", "Bytes in those files that have not been read.", source_status.lag)
    if source_status.kind == "kafka":
        add("kafka_partitions", "Partitions that this replica holds.", source_status.held)
        add("kafka_lag_messages", "Messages in those partitions that have not been read.", source_status.lag)
        for fault in FAULTS:
            add(
                "kafka_misconfigured",
                "1 for a set-up that breaks the join.",
                fault in source_status.faults,
                cause=fault,
            )
