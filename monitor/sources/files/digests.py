"""The hashes by which a dropped file is recognised: of its bytes, and of the values in its rows."""

import os
from collections import defaultdict
from contextlib import closing
from pathlib import Path

from xxhash import xxh3_128

from monitor.decode.batch import Problems
from monitor.decode.cells import Cells, Values, as_list, text
from monitor.decode.events import Decoder
from monitor.decode.features import feature_values
from monitor.decode.files import read_file
from monitor.decode.files.chunk import Chunk
from monitor.decode.files.folders import partition_of
from monitor.sources.files.checkpoint import READ_BYTES


def byte_digests(path: bytes, sizes: set[int]) -> dict[int, bytes]:
    """A hash of so many first bytes of the file, for each size. Its folders' fields are part of its content."""
    hashed = xxh3_128(ascii(partition_of(Path(os.fsdecode(path)))).encode())
    digests = {}
    with open(path, "rb") as file:
        for size in sorted(sizes):
            while data := file.read(min(READ_BYTES, size - file.tell())):
                hashed.update(data)
            digests[size] = hashed.digest()
    return digests


class RowsHash:
    """Parquet and gzip have other bytes each time that they are written, even where the rows are the same.

    Each column is hashed apart, so that the digest does not depend on where the chunks end.
    """

    def __init__(self, decoder: Decoder) -> None:
        self._numeric = {*decoder.number_fields, *decoder.plain_features}
        self._columns: dict[str, xxh3_128] = defaultdict(xxh3_128)

    def add(self, chunk: Chunk, rows: int) -> None:
        """Adds the chunk's first rows."""
        if rows:
            for name, values in chunk.records.items():
                self._columns[name].update(self._as_bytes(name, values[:rows]))

    def digest(self) -> bytes:
        return xxh3_128(ascii(sorted((name, one.digest()) for name, one in self._columns.items())).encode()).digest()

    def _as_bytes(self, name: str, values: Values) -> bytes:
        """By value, since one text or gap in a chunk changes the type of all the numbers in its column."""
        if name in self._numeric:
            return feature_values(Cells(name, values, Problems()), {}).tobytes()
        cells = as_list(values)
        if not {int, float}.isdisjoint(map(type, cells)):
            cells = [text(cell) if isinstance(cell, int | float) else cell for cell in cells]
        return ascii(cells)[1:-1].encode() + b", "


def rows_digest(path: bytes, decoder: Decoder, rows: int) -> bytes:
    """A hash of so many first rows of the file."""
    hashed = RowsHash(decoder)
    with closing(read_file(Path(os.fsdecode(path)), decoder)) as chunks:
        for chunk in chunks:
            hashed.add(chunk, min(rows, chunk.size))
            rows -= chunk.size
            if rows <= 0:
                break
    return hashed.digest()
