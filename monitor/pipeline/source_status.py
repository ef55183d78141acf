"""How the supply of a model's events stands, if it fetches them itself."""

import msgspec

# The set-ups that break a join or a baseline without an error. They are the values of the `cause` label.
FAULTS = (
    "missing_topic",
    "partition_counts",
    "missing_keys",
    "partitioners",
    "retention",
    "compaction",
    "skipped_messages",
    "posted_halves",
    "baseline_relearned",
)


class SourceStatus(msgspec.Struct, frozen=True):
    kind: str = ""  # kafka, file, sql, fleet, or nothing
    error: str | None = None  # why it cannot read just now
    rebuilding: bool = False  # its windows lack events that it will get, so no verdict can be trusted
    lag: int | None = None  # in messages, or in bytes of files
    behind: float | None = None  # in seconds
    held: int = 0  # partitions or files
    expected: list[str] = []  # the names of the parts that all replicas hold together
    faults: dict[str, str] = {}
    others: list[str] = []  # further notices, such as a merger's on its replicas
    gaps: int = 0  # how often lines of files were lost
    lost_lines: int = 0  # as far as they could be counted
    recent_gap: str | None = None  # a sentence

    @property
    def notices(self) -> list[str]:
        rebuilding = "Some events are still to be read, so metrics are partial and alerts keep their last verdict."
        return list(
            filter(None, [self.error, rebuilding if self.rebuilding else None, *self.faults.values(), *self.others])
        )
