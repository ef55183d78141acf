"""The series that say whether a daemon can take in events. A fleet's merger repeats them for each replica."""

from monitor.export.families import Families
from monitor.pipeline.supply import FAULTS, Supply


def add_disk(families: Families, free: int, size: int, labels: dict[str, str]) -> None:
    families.add("model_monitor_disk_free_bytes", "Free space on the data folder's disk.", free, labels)
    families.add("model_monitor_disk_size_bytes", "Size of the data folder's disk.", size, labels)


def add_intake(families: Families, unreported: int, stores: bool, supply: Supply, labels: dict[str, str]) -> None:
    def add(name: str, help: str, value: float | None, **more: str) -> None:
        if value is not None:
            families.add(f"model_monitor_{name}", help, value, labels | more)

    add("unprocessed_events", "Accepted events that this scrape lacks.", unreported)
    add("storage_ok", "0 while events cannot be stored or joined.", stores)
    if supply.kind:
        add("rebuilding", "1 while the windows lack events that the source has yet to read.", supply.rebuilding)
    if supply.kind in ("kafka", "file"):
        add("source_up", "0 while the model's source cannot be read.", not supply.error)
        add("source_lag_seconds", "How long ago the source was last known to be read in full.", supply.behind)
    if supply.kind == "file":
        add("followed_files", "Files that match the model's patterns.", supply.held)
        add("file_lag_bytes", "Bytes in those files that have not been read.", supply.lag)
    if supply.kind == "kafka":
        add("kafka_partitions", "Partitions that this replica holds.", supply.held)
        add("kafka_lag_messages", "Messages in those partitions that have not been read.", supply.lag)
        for fault in FAULTS:
            add("kafka_misconfigured", "1 for a set-up that breaks the join.", fault in supply.faults, cause=fault)
