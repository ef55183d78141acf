"""The ids of stored events, and the names of their segment values and categories: a row for each accepted batch."""

from collections.abc import Sequence

import msgspec
import numpy as np

from monitor.columns import Floats, Ints, size_in_bytes
from monitor.decode.batch import Texts
from monitor.store.blocks import Blocks
from monitor.store.record_file import RecordFile

unpack_texts = msgspec.msgpack.Decoder(Texts).decode


class StoredTexts(Blocks):
    """A row has `seq`, that of its batch's last event, and the packed `texts`."""

    def __init__(self, file: RecordFile) -> None:
        super().__init__(file, "text")

    def add(self, last_seqs: Ints, packed: Sequence[bytes], arrivals: Floats) -> None:
        rows = {"seq": last_seqs, "texts": np.fromiter(packed, object, len(packed))}
        self.append(rows, {"arrival_to": (np.maximum, arrivals)})

    def find(self, seqs: Ints, keys: set[int], most_bytes: int) -> tuple[list[str | None], dict[int, str]]:
        """The ids of these ascending `seqs`, and the names that their batches have for these `keys`.

        It stops once it has read `most_bytes`, so it may give only the first ids.
        """
        ids: list[str | None] = []
        names: dict[int, str] = {}
        for _, block, share in self.holding(seqs):
            batches = block["seq"].searchsorted(seqs[share])
            from_end = block["seq"][batches] - seqs[share]
            texts = {batch: unpack_texts(block["texts"][batch]) for batch in np.unique(batches).tolist()}
            for batch, place in zip(batches.tolist(), from_end.tolist(), strict=True):
                held = texts[batch].ids
                ids.append(held[-1 - place] if place < len(held) else None)
            for one in texts.values():
                names.update((key, one.segments[key]) for key in keys.intersection(one.segments))
            most_bytes -= size_in_bytes(block)
            if most_bytes <= 0:
                return ids, names
        return ids + [None] * (len(seqs) - len(ids)), names
