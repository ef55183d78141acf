"""Runs one query whenever it is due, and commits its new rows together with the cursor reached."""

import logging
import math
from collections.abc import Sequence
from contextlib import closing
from datetime import UTC, datetime
from itertools import compress
from typing import Any

import msgspec

from monitor.client.values import encode
from monitor.decode.cells import Records
from monitor.decode.files.chunk import by_field
from monitor.decode.files.expected import check_columns, holders, respelled
from monitor.decode.records import Unreadable
from monitor.errors import UserError
from monitor.pipeline.model import Model
from monitor.pipeline.plan import Plan
from monitor.pipeline.source_status import SourceStatus
from monitor.sources.base import Host, Source
from monitor.sources.sql.cursor import Changes, Cursor, Table, identity, is_ahead
from monitor.sources.sql.database import Fetched, QueryError, fetch, open_engine
from monitor.sources.watermarks import Watermark

log = logging.getLogger(__name__)

_CURSOR = ""  # its name among the columns that are read, which no field can have
LOOK_SECONDS = 0.25  # at the clock, which may jump


def check_sql_sources(plan: Plan) -> None:
    """Refuses a URL that cannot work here, and a query that would count its rows twice. It connects to nothing."""
    seen = set()
    for position, spec in ((position, one.sql) for position, one in enumerate(plan.config.sources) if one.sql):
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
        notice = (
            f"The {self._name} has rows whose `{self._spec.cursor}` is NULL or in the future: {self._left_out:,}. "
            "They are not read until that changes. If that is as it should be, leave them out with WHERE."
        )
        return SourceStatus("sql", self.error, self._mark.rebuilding, None, behind, others=[notice][: self._left_out])

    def read(self) -> None:
        while not self.stopping.is_set():
            cursor = self.resume()
            while self.clock() < self._next_run(cursor):
                if self.stopping.wait(LOOK_SECONDS):
                    return
            self.run(cursor)

    def resume(self) -> Cursor:
        cursor = Cursor(self.model.stream.inbox, self._specs, self._position)
        if cursor.is_inherited and not self._has_logged_edit:
            log.info(
                "model %s: the %s has changed, and goes on from %s", self.model.plan.name, self._name, cursor.value
            )
            self._has_logged_edit = True
        self._mark.set_watermark(min(cursor.checkpoint.fetched_at, self.clock()))
        if cursor.checkpoint.fetched_at or cursor.value is None:  # otherwise its first run was cut short
            self._mark.end_rebuilding()
        return cursor

    def run(self, cursor: Cursor) -> None:
        """Fetches what the database holds now."""
        began_at = self.clock()
        left_out = 0
        self._commit({}, 0, cursor.begin())
        try:
            with closing(fetch(self._engine, self._spec, cursor.value, self.stopping)) as batches:
                for fetched in batches:
                    if self.wait_for_room():
                        left_out += self._take(cursor, fetched)
        except Unreadable as error:
            raise UserError(f"the {self._name} {error}") from None
        except QueryError as error:
            raise UserError(f"the {self._name} fails: {error}") from None
        if not self.stopping.is_set():
            self._commit({}, 0, cursor.finish(began_at))
            self._left_out = left_out
            self._next_run(cursor)
            self._mark.set_watermark(began_at)
            self._mark.end_rebuilding()
            self.report(None)

    def _next_run(self, cursor: Cursor) -> float:
        last = cursor.checkpoint.fetched_at
        if not cursor.checkpoint.is_complete or last > self.clock():  # the clock may have been set back
            return -math.inf
        self._due_at = self._spec.schedule.next_after(last, self.model.plan.zone)
        return self._due_at

    def _take(self, cursor: Cursor, fetched: Fetched) -> int:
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
            is_new, changes = cursor.advance(table, values)
            if is_new.any():
                if not cursor.checkpoint.fetched_at:
                    self._mark.start_rebuilding()
                new: Records = {name: list(compress(column, is_new.tolist())) for name, column in table.items()}
                self._commit(by_field(new, fields), int(is_new.sum()), changes, list(new.get(_CURSOR, ())))
                self.report(None)
        return len(fetched.rows) - len(rows)

    def _commit(self, records: Records, size: int, changes: Changes, cursors: Sequence[Any] = ()) -> None:
        if changes:
            batch = self.model.plan.decoder.decode(records, size, self.clock())
            where = f"the {self._name}"
            batch.place = lambda row: f"{where}, at {self._spec.cursor} {cursors[row]}"[:300] if cursors else where
            self.commit(batch, changes)


def _in_utc(values: list[Any]) -> list[Any]:
    """So that a row's digest does not depend on the session's time zone."""
    first = next(filter(None, values), None)
    if not isinstance(first, datetime) or not first.tzinfo:
        return values
    return [value and value.astimezone(UTC) for value in values]


def _as_the_client_sends(typed: dict[str, list[Any]]) -> Table:
    """Dates, decimals, bytes and durations must spell the same ids and segments whichever way they come in."""
    plain = msgspec.json.decode(encode(typed))
    return {name: plain[name] for name in typed}
