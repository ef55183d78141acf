"""Spark ML's vectors: `{type, size, indices, values}` in Parquet and JSON, and `(3,[0,2],[0.2,0.8])` as text."""

import re
from typing import Any

import msgspec

_SPARSE = 0
_KEYS = frozenset(["type", "size", "indices", "values"])
_SPARSE_TEXT = re.compile(r"\s*\((\d+,\s*\[[^][]*\],\s*\[[^][]*\])\)\s*")


class Vector(msgspec.Struct):
    type: int
    values: list[float]
    size: int | None = None
    indices: list[int] | None = None

    @property
    def length(self) -> int:
        return (self.size or 0) if self.type == _SPARSE else len(self.values)

    def entries(self) -> dict[int, float]:
        """The values by their index. A sparse vector leaves out its zeros."""
        indices = (self.indices or []) if self.type == _SPARSE else range(len(self.values))
        return dict(zip(indices, self.values, strict=True))


def as_vector(value: Any) -> Vector | None:
    """The vector that a value spells, if it is one."""
    try:
        if isinstance(value, str) and (text := _SPARSE_TEXT.fullmatch(value)):
            size, indices, values = msgspec.json.decode(f"[{text[1]}]")
            value = {"type": _SPARSE, "size": size, "indices": indices, "values": values}
        if type(value) is not dict or "values" not in value or not value.keys() <= _KEYS:
            return None
        vector = msgspec.convert(value, Vector)
        return vector if all(0 <= index < vector.length for index in vector.entries()) else None
    except (msgspec.DecodeError, ValueError):
        return None
