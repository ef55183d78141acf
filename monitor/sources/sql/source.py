"""Runs one query whenever it is due, and commits its new rows together with the cursor reached."""

import logging
from collections.abc import Mapping
from contextlib import closing
from datetime import UTC, datetime
from itertools import compress
from typing import Any

import msgspec

from monitor.client.values import encode
from monitor.columns import Mask
from monitor.decode.batch import Batch, no_events
from monitor.decode.cells import Records
from monitor.decode.files.chunk import by_field
from monitor.decode.files.expected import check_columns, holders, respelled
from monitor.decode.records import Unreadable
from monitor.errors import UserError
from monitor.pipeline.model import Model
from monitor.pipeline.plan import Plan
from monitor.pipeline.source_status import SourceStatus
from monitor.sources.base import Host, Source
from monitor.sources.sql.cursor import Changes, Columns, Cursor, identity, is_ahead
from monitor.sources.sql.database import Fetched, QueryError, fetch, open_engine
from monitor.sources.watermarks import Watermark

log = logging.getLogger(__name__)

_CURSOR = ""  # its name among the columns that are read, which no field can have
POLL_SECONDS = 0.25  # between looks at the clock, which may jump


def check_sql_sources(plan: Plan) -> None:
    """Refuses a URL that cannot work here, and a query that would count its rows twice. It connects to nothing."""
    seen = set()
    for position, source in enumerate(plan.config.sources):
        spec = source.sql
        if not spec:
            continue
        place = f"models.{plan.name}.sources[{position}].sql"
        if identity(spec) in seen:
            raise UserError(f"{place}: repeats an earlier source")
        seen.add(identity(spec))
        try:
            open_engine(spec)
        except UserError as error:
            raise UserError(f"{place}.url: {error}") from None


class Sql(Source):
    """The `position`-th of a model's `sql` sources.

    Its watermark is the start of the last run that was read to its end. So between two runs nothing settles or expires
    that the next one may bring an outcome for.
    """

    def __init__(self, model: Model, host: Host, position: int, mark: Watermark) -> None:
        super().__init__(model, host)
        self._specs = model.plan.config.sql_sources
        self._position = position
        self._spec = self._specs[position]
        self._name = f"SQL query {position + 1}" if len(self._specs) > 1 else "SQL query"
        self._mark = mark
        self._engine = open_engine(self._spec)
        self._due_at = self.began_at
        self._left_out = 0  # rows of the last run whose cursor was unusable
        self._has_logged_edit = False

    def source_status(self) -> SourceStatus:
        """It is behind only once a run is overdue."""
        behind = max(0.0, self.clock() - max(self._due_at, self.began_at))
        notices = []
        if self._left_out:
            notices.append(
                f"The {self._name} has rows whose `{self._spec.cursor}` is NULL or in the future: {self._left_out:,}. "
                "They are not read until that changes. If that is as it should be, leave them out with WHERE."
            )
        return SourceStatus("sql", self.error, self._mark.rebuilding, behind=behind, others=notices)

    def read(self) -> None:
        while not self.stopping.is_set():
            cursor = self.resume()
            while not self._is_due(cursor):
                if self.stopping.wait(POLL_SECONDS):
                    return
            self.run(cursor)

    def resume(self) -> Cursor:
        cursor = Cursor(self.model.stream.inbox, self._specs, self._position)
        if cursor.is_inherited and not self._has_logged_edit:
            log.info(
                "model %s: the %s has changed, and goes on from %s", self.model.plan.name, self._name, cursor.value
            )
            self._has_logged_edit = True
        self._schedule(cursor)
        self._mark.set_watermark(min(cursor.checkpoint.fetched_at, self.clock()))
        if cursor.checkpoint.fetched_at or cursor.value is None:  # otherwise its first run was cut short
            self._mark.end_rebuilding()
        return cursor

    def run(self, cursor: Cursor) -> None:
        """Fetches what the database holds now."""
        began_at = self.clock()
        left_out = 0
        self._save(cursor.begin())
        try:
            with closing(fetch(self._engine, self._spec, cursor.value, self.stopping)) as batches:
                for fetched in batches:
                    if self.wait_for_room():
                        left_out += self._take(cursor, fetched, began_at)
        except Unreadable as error:
            raise UserError(f"the {self._name} {error}") from None
        except QueryError as error:
            raise UserError(f"the {self._name} fails: {error}") from None
        if not self.stopping.is_set():
            self._save(cursor.finish(began_at))
            self._left_out = left_out
            self._schedule(cursor)
            self._mark.set_watermark(began_at)
            self._mark.end_rebuilding()
            self.report(None)

    def _schedule(self, cursor: Cursor) -> None:
        if cursor.checkpoint.is_complete:
            self._due_at = self._spec.schedule.next_after(cursor.checkpoint.fetched_at, self.model.plan.zone)

    def _is_due(self, cursor: Cursor) -> bool:
        """A run that was cut short goes on at once. A last run in the future means that the clock was set back."""
        return not (cursor.checkpoint.is_complete and cursor.checkpoint.fetched_at <= self.clock() < self._due_at)

    def _take(self, cursor: Cursor, fetched: Fetched, began_at: float) -> int:
        """Returns how many of the rows are left for a later run."""
        decoder = self.model.plan.decoder
        cursor_name = self._spec.cursor
        # Checked first, so that a wrong name stops the cursor instead of costing every row.
        names = respelled(fetched.columns, decoder.fields)
        fields = holders(decoder.fields, names)
        check_columns(decoder.model, list(dict.fromkeys([*names, *fields])))
        places = {name: names.index(name) for name in fields.values()}
        rows = fetched.rows
        if cursor_name:
            place = respelled(fetched.columns, [cursor_name]).index(cursor_name)
            places[_CURSOR] = place
            rows = [row for row in rows if row[place] is not None]
            while rows and is_ahead(rows[-1][place], self.clock()):
                rows.pop()
        if rows:
            typed = {name: _in_utc([row[place] for row in rows]) for name, place in sorted(places.items())}
            values = typed.get(_CURSOR, [None] * len(rows))
            table = _as_the_client_sends(typed)
            is_new, changes = cursor.advance(table, values, began_at - self._spec.overlap)
            if is_new.any():
                if not cursor.checkpoint.fetched_at:
                    self._mark.start_rebuilding()
                self.commit(self._decode(table, is_new, fields), changes)
                self.report(None)
            else:
                self._save(changes)
        return len(fetched.rows) - len(rows)

    def _decode(self, table: Columns, is_new: Mask, fields: Mapping[str, str]) -> Batch:
        new: Records = {name: list(compress(column, is_new.tolist())) for name, column in table.items()}
        batch = self.model.plan.decoder.decode(by_field(new, fields), int(is_new.sum()), self.clock())
        where = f"the {self._name}"
        cursors = new.get(_CURSOR)
        batch.place = lambda row: where if cursors is None else f"{where}, at {self._spec.cursor} {cursors[row]}"[:300]
        return batch

    def _save(self, changes: Changes) -> None:
        if changes:
            self.commit(no_events(), changes)


def _in_utc(values: list[Any]) -> list[Any]:
    """So that a row's digest does not depend on the session's time zone."""
    first = next(filter(None, values), None)
    if not isinstance(first, datetime) or not first.tzinfo:
        return values
    return [value and value.astimezone(UTC) for value in values]


def _as_the_client_sends(typed: dict[str, list[Any]]) -> Columns:
    """Dates, decimals, bytes and durations must spell the same ids and segments whichever way they come in."""
    plain = msgspec.json.decode(encode(typed))
    return {name: plain[name] for name in typed}
