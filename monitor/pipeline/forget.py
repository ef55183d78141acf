"""Erases ids from a model, as a privacy request asks."""

from collections.abc import Iterable
from contextlib import ExitStack, suppress
from typing import Any

import msgspec

from monitor.columns import Mask, Rows
from monitor.config import ModelConfig
from monitor.decode.batch import OUTCOME, STALE, joined_id
from monitor.decode.cells import Invalid, text
from monitor.decode.spelling import spelling
from monitor.errors import UserError
from monitor.join.links import links_before_and_after
from monitor.join.sifting import Sifted
from monitor.pipeline.model import Model
from monitor.pipeline.stream import Stream
from monitor.store.erasure import erase
from monitor.store.folder import partitions_of
from monitor.store.ledger import LEDGER
from monitor.store.rewriting import check_room_to_rewrite


def read_ids(given: Iterable[Any], model: ModelConfig) -> set[str]:
    """Each id in its stored spelling, and as given, as 0.1.0 stored it.

    One of several fields is a list, or that list as JSON text.
    """
    fields = model.fields.id
    ids = set()
    for position, id in enumerate(given):
        parts = [id] if len(fields) == 1 else id
        if isinstance(parts, str):
            with suppress(msgspec.DecodeError):
                parts = msgspec.json.decode(parts)
        if not isinstance(parts, list) or len(parts) != len(fields):
            raise UserError(f"ids[{position}]: expected a list with a value for each of {', '.join(fields)}")
        try:
            texts = [text(part) or "" for part in parts]
        except Invalid as invalid:
            raise UserError(f"ids[{position}]: {invalid.cause}") from None
        if not all(texts):
            raise UserError(f"ids[{position}]: is empty")
        for spelled in texts, list(map(spelling, texts)):
            ids.add(joined_id(spelled) if len(fields) > 1 else spelled[0])
    return ids


def forget(model: Model, ids: set[str], now: float) -> int:
    """Returns how many of them were stored. It covers the folders of partitions that have moved away too."""
    model.check_undamaged()
    model.refresh(now, may_settle=False)
    held = {stream.folder for stream in model.streams}
    folders = [folder for folder in partitions_of(model.stream.folder) if folder not in held]
    idle = [Stream(folder, model.plan, now, durable=True) for folder in folders]
    streams = [*model.streams, *idle]
    with ExitStack() as stack:
        for stream in idle:
            stack.callback(stream.close, now)
            stream.catch_up(now)
            stream.reconfigure(model.plan, now)
        for stream in streams:
            check_room_to_rewrite(stream.folder / LEDGER)
        # This saves all that is in memory and closes the ledgers. It is read from them again afterwards.
        model.reconfigure(model.plan, now)
        found = erase([stream.folder for stream in streams], ids, _waiting_outcomes)
        for stream in streams:
            stream.inbox.wipe(stream.progress.joined)
    model.rejections.forget_examples()
    model.refresh(now, may_settle=False)
    return found


def _waiting_outcomes(stored: Rows) -> Mask:
    """An id that is predicted again may have some, if they are stamped before all its predictions."""
    events = Sifted(stored, {}, first_seq=0)
    links, _ = links_before_and_after(events, settle=None)
    waits: Mask = (events.kind & (OUTCOME | STALE) == OUTCOME) & (events.met == 0) & (links.partner < 0)
    return waits
