"""Short names for settings, by which stored or remote state is matched to the config that made it."""

import msgspec
from xxhash import xxh3_64_hexdigest


def fingerprint(*values: object) -> str:
    """A hash of plain values. It is the same in every process and every version of Python."""
    return xxh3_64_hexdigest(msgspec.json.encode(values))
