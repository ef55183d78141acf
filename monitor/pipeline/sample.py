"""A bounded copy of a model's newest pairs, for work that should not hold up the model's jobs."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from monitor.columns import Rows, concat, length, size_in_bytes, take
from monitor.decode.batch import segment_column
from monitor.errors import UserError
from monitor.join.joiner import Joiner
from monitor.pipeline.model import Model
from monitor.pipeline.plan import Plan
from monitor.pipeline.schema import check_schema
from monitor.store.cache import Cache
from monitor.store.folder import Folder, partitions_of
from monitor.store.index import IdIndex
from monitor.store.ledger import Ledger
from monitor.store.reader import read_only
from monitor.store.records import Identity, Schema
from monitor.windows.segments import MISSING

MOST_BYTES = 32 << 20
MOST_VARIANTS = 8


@dataclass(frozen=True)
class Sample:
    plan: Plan
    pairs: Rows  # oldest first; `stream` is the position of each one's stream
    variants: dict[int, str]  # the most frequent ones' names, by their hash


def newest_pairs(model: Model, now: float, limit: int) -> Sample:
    """Call it in a job of the model."""
    with ExitStack() as stack:
        ledgers = [stack.enter_context(stream.opened(now)).ledger for stream in model.streams]
        return _sample(model.plan, ledgers, limit)


def newest_pairs_in_folder(data_dir: Path, plan: Plan, limit: int) -> Sample:
    """From a stopped daemon's data folder, which stays as it is."""
    own = Folder.model_path(data_dir, plan.name)
    if not own.is_dir():
        raise UserError(f"the data folder {data_dir} holds nothing of {plan.name}")
    with closing(Folder(data_dir, read_only=True)), ExitStack() as stack:
        ledgers = [stack.enter_context(_joined(folder, plan)) for folder in (own, *partitions_of(own))]
        return _sample(plan, ledgers, limit)


def texts_of(model: Model, pairs: Rows, row: int, now: float) -> tuple[str | None, dict[int, str]]:
    """The id of a sampled pair, and the names of its segment values by their hash."""
    with model.streams[int(pairs["stream"][row])].opened(now) as opened:
        return opened.ledger.texts_of(int(pairs["event"][row]))


@contextmanager
def _joined(folder: Path, plan: Plan) -> Iterator[Ledger]:
    """A read-only ledger, with the events that wait in the inbox. Nothing settles: late outcomes may yet come."""
    with read_only(folder) as files:
        ledger = files.ledger
        schema = ledger.get(Schema)
        if schema and files.inbox.accepted:
            check_schema(schema, plan, folder)
        if ledger.progress.joined < files.inbox.accepted:
            with closing(Cache(files.scratch, ledger.get(Identity) or Identity(""), durable=False)) as cache:
                joiner = Joiner(files.inbox, ledger, IdIndex(cache, ledger), plan.decoder)
                while ledger.progress.joined < files.inbox.accepted:
                    with ledger.transaction():
                        joiner.take_accepted()
        yield ledger


def _sample(plan: Plan, ledgers: Sequence[Ledger], limit: int) -> Sample:
    parts: list[Rows] = []
    for position, ledger in enumerate(ledgers):
        blocks = _newest_blocks(ledger, limit, MOST_BYTES // len(ledgers))
        parts += [block | {"stream": np.full(length(block), position, np.int16)} for block in reversed(blocks)]
    pairs = concat(parts)
    if pairs:
        pairs = take(pairs, np.argsort(pairs["arrival"], kind="stable")[-limit:])
    return Sample(plan, pairs, _variants(plan, ledgers, pairs))


def _newest_blocks(ledger: Ledger, rows_wanted: int, bytes_left: int) -> list[Rows]:
    blocks = []
    for block in ledger.pairs.newest_first():
        blocks.append(block)
        rows_wanted -= length(block)
        bytes_left -= size_in_bytes(block)
        if rows_wanted <= 0 or bytes_left <= 0:
            break
    return blocks


def _variants(plan: Plan, ledgers: Sequence[Ledger], pairs: Rows) -> dict[int, str]:
    field = plan.config.variant
    if not field or segment_column(field) not in pairs:
        return {}
    hashes, from_end, counts = np.unique(pairs[segment_column(field)][::-1], return_index=True, return_counts=True)
    variants = {}
    for at in np.argsort(-counts, kind="stable")[:MOST_VARIANTS]:
        newest = -1 - from_end[at]
        names = ledgers[int(pairs["stream"][newest])].segment_names(int(pairs["event"][newest]))
        variants[int(hashes[at])] = names.get(int(hashes[at]), MISSING)
    return variants
