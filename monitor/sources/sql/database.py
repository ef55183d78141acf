"""Runs the user's query and streams its rows. A driver may block for ever, so it gets a thread that can be left."""

import logging
import queue
import re
import threading
import time
from collections.abc import Generator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import sqlalchemy as sa
from sqlalchemy.types import NullType

from monitor.config.sources import SqlSource
from monitor.config.values import format_duration
from monitor.errors import UserError
from monitor.redaction import without_passwords

BATCH_ROWS = 5000
_POLL_SECONDS = 0.1
_QUERY = "the_users_query"  # stands in for it, so that SQLAlchemy reads none of its colons or percent signs
_ENDING = re.compile(r";[\s;]*(?:--[^\n']*\s*)*\Z")

# It logs a traceback for each broken connection that it closes. The source reports the cause, without passwords.
logging.getLogger("sqlalchemy.pool").setLevel(logging.CRITICAL)


class QueryError(UserError):
    """Its message holds no password."""


class Fetched(NamedTuple):
    columns: list[str]
    rows: Sequence[Sequence[Any]]


def open_engine(spec: SqlSource) -> sa.Engine:
    """It connects to nothing yet, and keeps no connection between runs."""
    try:
        url = sa.make_url(re.sub(r"^postgres://", "postgresql://", spec.url.get_secret_value()))
    except (sa.exc.ArgumentError, ValueError):
        raise QueryError("is not a URL such as postgresql://USER:PASSWORD@HOST/DATABASE; write `@` as %40") from None
    if url.get_backend_name() == "sqlite" and url.database and "uri" not in url.query:
        path = spec.folder / Path(url.database).expanduser()
        # Otherwise a mistyped path would create an empty database.
        url = url.set(database=f"file:{quote(str(path))}").update_query_dict({"mode": "ro", "uri": "true"})
    try:
        return sa.create_engine(url, poolclass=sa.NullPool, execution_options={"postgresql_readonly": True})
    except (sa.exc.NoSuchModuleError, ImportError) as error:
        raise QueryError(f"needs a driver for {url.drivername} that is not installed: {_cause(error, spec)}") from None
    except (sa.exc.ArgumentError, ValueError, TypeError) as error:
        raise QueryError(_cause(error, spec)) from None


def fetch(engine: sa.Engine, spec: SqlSource, start: Any, stopping: threading.Event) -> Generator[Fetched]:
    """The rows whose cursor is `start` or more, in its order, and those without one. The last batch is empty.

    It ends early once `stopping` is set.
    """
    reader = _QueryReader(engine, *_statement(engine.dialect, spec, start))
    threading.Thread(target=reader.run, name="sql query", daemon=True).start()
    try:
        deadline = time.monotonic() + spec.timeout
        while not stopping.is_set():
            try:
                found = reader.results.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                if time.monotonic() > deadline:
                    raise QueryError(f"the database has sent nothing for {format_duration(spec.timeout)}") from None
                continue
            if isinstance(found, Exception):
                raise QueryError(_cause(found, spec)) from None
            yield found
            if not found.rows:
                return
            deadline = time.monotonic() + spec.timeout
    finally:
        cancelling = threading.Thread(target=reader.abandon, name="sql cancel", daemon=True)
        cancelling.start()
        cancelling.join(1.0)  # time to get out before the daemon stops, though it may hang as the query did


class _QueryReader:
    def __init__(self, engine: sa.Engine, statement: str, parameters: Any) -> None:
        self._engine = engine
        self._statement = statement
        self._parameters = parameters
        self._connection: Any = None  # the driver's, while the query runs
        self._abandoned = threading.Event()
        self.results: queue.Queue[Fetched | Exception] = queue.Queue(1)

    def run(self) -> None:
        options = {"stream_results": True, "max_row_buffer": BATCH_ROWS, "no_parameters": not self._parameters}
        try:
            with self._engine.connect() as connection:  # which never commits
                self._connection = connection.connection.driver_connection
                if self._abandoned.is_set():
                    return
                with connection.exec_driver_sql(self._statement, self._parameters, options) as result:
                    columns = list(result.keys())
                    for rows in result.partitions(BATCH_ROWS):
                        if not self._hand_over(Fetched(columns, rows)):
                            return
                self._connection = None
            self._hand_over(Fetched(columns, []))
        except Exception as error:
            self._connection = None
            self._hand_over(error)

    def abandon(self) -> None:
        """Asks the database to stop working on the query, if the driver has a way."""
        self._abandoned.set()
        connection = self._connection
        for method in "cancel_safe", "cancel", "interrupt":
            if hasattr(connection, method):
                with suppress(Exception):
                    getattr(connection, method)()
                return

    def _hand_over(self, found: Fetched | Exception) -> bool:
        while not self._abandoned.is_set():
            with suppress(queue.Full):
                self.results.put(found, timeout=_POLL_SECONDS)
                return True
        return False


def _statement(dialect: sa.Dialect, spec: SqlSource, start: Any) -> tuple[str, Any]:
    """The SQL and its parameters, as the driver takes them. The cursor's value goes back as the driver gave it."""
    source = sa.text(_QUERY).columns(*([sa.column(spec.cursor)] if spec.cursor else [])).subquery("source")
    select: sa.Select[Any] = sa.select(sa.literal_column("*")).select_from(source)
    if spec.cursor:
        cursor = source.c[spec.cursor]
        select = select.order_by(cursor)
        if start is not None:
            select = select.where((cursor >= sa.bindparam("start_at", type_=NullType())) | cursor.is_(None))
    compiled = select.compile(dialect=dialect)
    query = _ENDING.sub("", spec.query)
    sql = str(compiled)
    if start is None:
        return sql.replace(_QUERY, f"\n{query}\n", 1), None
    if dialect.paramstyle in ("format", "pyformat"):
        query = query.replace("%", "%%")
    if isinstance(start, float) and dialect.name == "postgresql":
        start = repr(start)  # as a double, 0.7 would be more than the 0.7 in a column of type `real`
    return sql.replace(_QUERY, f"\n{query}\n", 1), (start,) if compiled.positional else {"start_at": start}


def _cause(error: Exception, spec: SqlSource) -> str:
    """The driver's own words. Those of SQLAlchemy add the whole statement."""
    said = str(getattr(error, "orig", None) or error) or type(error).__name__
    lines = without_passwords(said, spec.url.get_secret_value()).splitlines()
    return " ".join(" ".join(line for line in lines if not re.match(r"LINE \d+:|\s*\^$", line)).split())[:400]
