"""Finds the set-ups that would break the join without any error."""

import zlib
from collections import deque
from collections.abc import Callable, Iterable, Mapping

from monitor.config.values import HOUR, format_duration

SAMPLED_KEYS = 256  # per topic
_BY_CHANCE = 1e-6
_U32 = 0xFFFFFFFF
_I31 = 0x7FFFFFFF


def murmur2(key: bytes) -> int:
    """MurmurHash2, with Kafka's seed."""
    factor = 0x5BD1E995
    whole = len(key) & ~3
    digest = 0x9747B28C ^ len(key)
    for start in range(0, whole, 4):
        word = int.from_bytes(key[start : start + 4], "little") * factor & _U32
        digest = (digest * factor ^ (word ^ word >> 24) * factor) & _U32
    if whole < len(key):
        digest = (digest ^ int.from_bytes(key[whole:], "little")) * factor & _U32
    digest = (digest ^ digest >> 13) * factor & _U32
    return (digest ^ digest >> 15) & _I31


def fnv1a(key: bytes) -> int:
    digest = 0x811C9DC5
    for byte in key:
        digest = (digest ^ byte) * 0x01000193 & _U32
    return min(digest, (1 << 32) - digest)  # the magnitude of a signed number


PARTITIONERS: dict[str, Callable[[bytes], int]] = {
    "murmur2 (Java)": murmur2,
    "CRC32 (librdkafka)": zlib.crc32,
    "FNV-1a (Sarama)": fnv1a,
}


class Faults:
    """What the messages themselves have shown."""

    def __init__(self) -> None:
        self._placed_by: dict[str, deque[frozenset[str]]] = {}
        self._noted: dict[str, tuple[float, str]] = {}  # by fault: until when it stands, and its message

    def note(self, fault: str, message: str, now: float) -> None:
        self._noted[fault] = now + HOUR, message

    def sample(self, topic: str, partition: int, count: int, keys: Iterable[bytes]) -> None:
        """Notes which partitioners would have put each key where it is."""
        self._placed_by.setdefault(topic, deque(maxlen=SAMPLED_KEYS)).extend(
            frozenset(name for name, digest in PARTITIONERS.items() if digest(key) % count == partition) for key in keys
        )

    def found(self, count: int, now: float) -> dict[str, str]:
        message = self._partitioners(count) if count > 1 else None
        if message:
            self.note("partitioners", message, now)
            self._placed_by.clear()
        return {fault: message for fault, (until, message) in self._noted.items() if now < until}

    def _partitioners(self, count: int) -> str | None:
        """One partitioner of the user's own for all messages is fine, so a fault needs a known one for some of them."""
        samples = [names for sampled in self._placed_by.values() for names in sampled]
        if not samples or frozenset.intersection(*samples):
            return None
        chance = 1 - (1 - 1 / count) ** len(PARTITIONERS)
        if not any(all(some) and chance ** len(some) < _BY_CHANCE for some in [samples, *self._placed_by.values()]):
            return None
        used = (f"{topic} by {_partitioners_of(sampled)}" for topic, sampled in sorted(self._placed_by.items()))
        return (
            f"Producers place keys differently ({'; '.join(used)}), so a prediction and its outcome land in different "
            "partitions and never meet. Set partitioner=murmur2_random in librdkafka producers."
        )


def _partitioners_of(samples: deque[frozenset[str]]) -> str:
    common = frozenset.intersection(*samples)
    if common:
        return min(common)
    return "several partitioners" if all(samples) else "an unknown partitioner"


def topic_faults(counts: Mapping[str, int], settings: Mapping[str, Mapping[str, str]], needed: float) -> dict[str, str]:
    """From each topic's number of partitions and its settings. Messages are `needed` for that many seconds."""
    faults = {}
    missing = [topic for topic, count in counts.items() if not count]
    if missing:
        faults["missing_topic"] = f"The topic {missing[0]} does not exist, or this client may not read it."
    elif len(set(counts.values())) > 1:
        listed = ", ".join(f"{topic} has {count}" for topic, count in counts.items())
        faults["partition_counts"] = f"The topics differ in partitions ({listed}), so most events never pair."
    for topic, own in settings.items():
        policy = own.get("cleanup.policy", "delete")
        kept = int(own.get("retention.ms", -1)) / 1000
        if "delete" in policy and 0 <= kept < needed:
            faults["retention"] = short_retention(topic, kept, needed)
        if "compact" in policy and len(counts) == 1:
            faults["compaction"] = (
                f"The topic {topic} is compacted, so an outcome erases its prediction, and a rebuild would lose the "
                "pair. Set cleanup.policy=delete."
            )
    return faults


def short_retention(topic: str, kept: float, needed: float) -> str:
    return (
        f"The topic {topic} keeps messages for {format_duration(kept)}, less than max_delay "
        f"({format_duration(needed)}), so a replica that rebuilds from it loses predictions that still wait."
    )
