"""The `sql` source against PostgreSQL and SQLite."""

import re
import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import pytest

from monitor.client.values import encode
from monitor.errors import UserError
from monitor.pipeline.plan import load
from monitor.sources.base import Host
from monitor.sources.running import check_sources
from monitor.sources.sql import cursor, database
from monitor.sources.sql.source import Sql
from monitor.sources.watermarks import Watermarks
from monitor.store.checkpoints import SqlDigests
from tests.support.daemon import eventually
from tests.support.postgres import PASSWORD, Postgres
from tests.support.rig import DAY, HOUR, START, contents

ALL = "select * from t"


class Sqlite:
    def __init__(self, path):
        self.path = path
        self.url = f"sqlite:///{path}"

    def execute(self, sql):
        with closing(sqlite3.connect(self.path, timeout=60)) as connection:
            connection.executescript(sql)

    def stop(self):
        self.path.rename(f"{self.path}.away")

    def start(self):
        Path(f"{self.path}.away").rename(self.path)


@pytest.fixture(scope="module")
def server():
    with Postgres() as postgres:
        yield postgres


@pytest.fixture
def postgres(server):
    server.execute("drop schema public cascade; create schema public")
    return server


@pytest.fixture
def sqlite(tmp_path):
    return Sqlite(tmp_path / "ware house.db")


@pytest.fixture(params=["sqlite", "postgres"])
def db(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(database, "BATCH_ROWS", 2)


def source(db, query=ALL, **settings):
    return {"sql": {"url": db.url, "query": query, "cursor": "c"} | settings}


def sources_of(rig):
    """As they are after a start."""
    marks = Watermarks(rig.model.stream)
    host = Host(rig.pipeline, None, lambda: None, 10**9)
    return [Sql(rig.model, host, position, marks.add()) for position in range(len(rig.model.plan.config.sources))]


def fetch(rig):
    """Runs each query once, and returns how many events have been accepted in all."""
    for one in sources_of(rig):
        one.run(one.resume())
    return rig.model.stream.accepted


def insert(db, *cursors):
    """Identical rows but for their cursor. Without an id, the join would not hide one that is doubled."""
    db.execute(f"insert into t values {', '.join(f'(1, 2, {one})' for one in cursors)}")


def create(db, kind="integer"):
    db.execute(f"create table t (prediction float, outcome float, c {kind})")


@pytest.mark.parametrize(
    ("kind", "low", "high"),
    [
        ("bigint", 2**62, 2**62 + 1),
        ("real", 0.7, 0.9),
        ("numeric", "9.50", "10.10"),
        ("text", "'a:b%s'", "'b'"),
        ("date", "'2026-12-01'", "'2026-12-02'"),
        ("timestamp", "'2026-12-01 10:00:00.000001'", "'2026-12-01 10:00:00.000002'"),
        ("timestamptz", "'2026-10-25 00:30:00+00:00'", "'2026-10-25 01:30:00+00:00'"),
        ("uuid", f"'{UUID(int=10)}'", f"'{UUID(int=11)}'"),
    ],
)
def test_rows_that_share_the_last_cursor_are_neither_lost_nor_doubled(rig, db, small_batches, kind, low, high):
    create(db, kind)
    rig = rig(sources=source(db))
    assert fetch(rig) == 0
    insert(db, low, low, low)
    assert fetch(rig) == fetch(rig) == 3
    insert(db, high, low, low)
    rig.restart(crash=True)
    assert fetch(rig) == fetch(rig) == 6
    insert(db, high)
    assert fetch(rig) == fetch(rig) == 7


def test_a_row_that_is_committed_late_counts_once_and_its_digest_goes_after_the_overlap(rig, db, small_batches):
    def at(*minutes):
        return [f"'{datetime.fromtimestamp(START + 60 * one, UTC)}'" for one in minutes]

    create(db, "timestamptz")
    rig = rig(sources=source(db))
    insert(db, *at(-60, -16, -10, -1, -1))
    assert fetch(rig) == fetch(rig) == 5
    insert(db, *at(-14, -10, -5, 0))
    rig.restart(crash=True, downtime=8 * 60)
    assert fetch(rig) == fetch(rig) == 9
    rig.reload(sources=source(db, overlap="1d"))
    assert fetch(rig) == 9
    rig.restart(downtime=2 * DAY)
    insert(db, *at(1))
    assert fetch(rig) == fetch(rig) == 10
    assert [len(one.digests) for one in rig.model.stream.inbox.checkpoints(SqlDigests).values()] == [8]


def test_texts_that_sort_as_equal_are_one_group(rig, sqlite, small_batches):
    create(sqlite, "text collate nocase")
    insert(sqlite, "'a'", "'A'", "'a'", "'A'", "'a'")
    rig = rig(sources=source(sqlite))
    assert fetch(rig) == fetch(rig) == 5


def test_the_sessions_time_zone_may_change(rig, postgres):
    create(postgres, "timestamptz")
    insert(postgres, "'2026-12-01 10:00+00'")
    rig = rig(sources=source(postgres))
    fetch(rig)
    rig.reload(sources=source(postgres, url=f"{postgres.url}?options=-cTimeZone%3DAsia/Tokyo"))
    assert fetch(rig) == 1


def test_without_a_cursor_each_new_row_counts_and_the_digests_stay_in_few_records(rig, sqlite, monkeypatch):
    monkeypatch.setattr(cursor, "MOST_PIECES", 3)
    create(sqlite)
    rig = rig(sources=source(sqlite, cursor=None))
    for count in range(1, 10):
        insert(sqlite, "null")
        assert fetch(rig) == count
    assert len(rig.model.stream.inbox.checkpoints(SqlDigests)) <= 4


def test_a_row_waits_while_its_cursor_is_null_or_in_the_future(rig, db, small_batches):
    create(db, "date")
    insert(db, "null", "'9999-12-31'", "null", "'2026-12-01'")
    rig = rig(sources=source(db))
    assert fetch(rig) == 1
    insert(db, "'2026-12-02'")
    (one,) = sources_of(rig)
    one.run(one.resume())
    assert rig.model.stream.accepted == 2
    assert "`c` is NULL or in the future: 3" in one.source_status().notices[0]
    db.execute("update t set c = '2026-12-03' where c is null or c > '9000-01-01'")
    one.run(one.resume())
    assert (rig.model.stream.accepted, one.source_status().notices) == (5, [])


def test_an_edited_query_goes_on_and_a_new_cursor_starts_again(rig, db):
    create(db)
    insert(db, 1, 2, 2)
    rig = rig(sources=source(db))
    assert fetch(rig) == 3
    rig.reload(sources=source(db, "select *, 'eu' as region, random() as unread from t"), segments=["region"])
    insert(db, 2)
    assert fetch(rig) == fetch(rig) == 4
    rig.reload(sources=source(db, "select *, 'eu' as region, c as again from t", cursor="again"))
    assert fetch(rig) == 8


def test_two_queries_keep_their_own_cursors_when_reordered_or_edited(rig, sqlite):
    create(sqlite)
    insert(sqlite, 1, 100)
    low, high = (source(sqlite, f"{ALL} where c {side} 50") for side in "<>")
    rig = rig(sources=[high])
    assert fetch(rig) == 1
    rig.reload(sources=[low, high])
    assert fetch(rig) == 2
    rig.reload(sources=[source(sqlite, f"{ALL} where c {side} 51") for side in "<>"])
    insert(sqlite, 2, 101)
    assert fetch(rig) == 4


def test_colons_percent_signs_and_comments_reach_the_database_as_written(rig, db):
    create(db)
    text = r"10:30 :name \:x 5% %s %(a)s ? ;"
    query = f"with u as ({ALL}) select *, '{text}' as \"Region\" from u where 'abc' like 'a%' and c % 2 = 1; -- odd\n"
    rig = rig(sources=source(db, query), segments=["region"])
    for count in 1, 2:  # the first run has no parameter
        insert(db, 1, 0)
        assert fetch(rig) == count
    assert rig.scrape().by("segment", "model_segment_samples", window="1h") == {text: 2}


def test_typed_values_mean_what_they_do_from_the_client(rig, postgres):
    typed = {
        "7.00::numeric": Decimal("7.00"),
        "date '2026-12-01'": date(2026, 12, 1),
        "timestamptz '2026-12-01 11:00+01'": datetime(2026, 12, 1, 10, tzinfo=UTC),
        f"uuid '{UUID(int=5)}'": UUID(int=5),
        "'abc'::bytea": b"abc",
        "interval '100 days'": timedelta(days=100),
    }
    queries = [source(postgres, f"select {one} as id, 2.50 as outcome, 1 as c") for one in typed]
    rig = rig(sources=queries)
    decoder = rig.model.plan.decoder
    parsed = decoder.json.messages([encode({"id": id, "prediction": 1}) for id in typed.values()])
    rig.model.accept([decoder.decode(decoder.json.records(parsed.items), len(typed), rig.now)], rig.now)
    fetch(rig)
    assert (rig.scrape().get("model_pairs_total"), rig.scrape().get("model_mae", window="1h")) == (len(typed), 1.5)


def test_a_wrong_column_stops_the_cursor_and_a_bad_row_is_rejected_with_its_place(rig, sqlite):
    sqlite.execute("create table t (prediction, outcome, c); insert into t values (1, 2, 1), (1, 'n/b', 2)")
    rig = rig(sources=source(sqlite, "select outcome as outcom, c from t"))
    with pytest.raises(UserError, match="the SQL query has no column 'prediction' or 'outcome'"):
        fetch(rig)
    rig.reload(sources=source(sqlite))
    assert fetch(rig) == fetch(rig) == 1
    assert rig.model.rejections.by_reason == {"invalid_value": 1}


def test_nothing_settles_until_a_run_that_began_after_it_was_due(rig, db):
    db.execute("create table t (id text, outcome float, c integer)")
    rig = rig(sources=source(db, schedule="0 3 * * *"), settle="1h", default_outcome=0)
    fetch(rig)
    rig.send({"id": "a", "prediction": 5}, {"id": "b", "prediction": 5})
    db.execute("insert into t values ('a', 5, 1)")
    rig.wait(2 * HOUR)
    rig.restart(crash=True, downtime=3 * DAY)
    db.stop()
    try:
        with pytest.raises(UserError, match="the SQL query fails"):
            fetch(rig)
    finally:
        db.start()
    rig.wait(HOUR)
    assert (rig.model.stream.watermark, rig.scrape().get("model_pairs_total")) == (START, 0)
    fetch(rig)
    scrape = rig.scrape()
    assert (scrape.get("model_pairs_total"), scrape.get("model_defaulted_outcomes_total")) == (2, 1)


def test_a_restart_runs_the_query_only_if_a_run_was_missed(rig, sqlite):
    create(sqlite)
    rig = rig(sources=source(sqlite, schedule="0 3 * * *"))
    fetch(rig)
    insert(sqlite, 1)
    rig.restart(downtime=HOUR)
    (one,) = sources_of(rig)
    one.start()
    try:
        rig.now += HOUR
        eventually(lambda: rig.model.stream.watermark == START and one.source_status().behind == 0)
        assert rig.model.stream.accepted == 0
        rig.now += 3 * DAY
        eventually(lambda: rig.model.stream.watermark == rig.now)
        assert rig.model.stream.accepted == 1
    finally:
        one.stop()


def test_a_query_that_hangs_is_given_up_and_cancelled(rig, postgres, sqlite):
    create(sqlite)
    endless = "with recursive n(c) as (select 1 union all select c + 1 from n) select max(c) as c from n"
    for db, query in (sqlite, endless), (postgres, "select 1 as c from pg_sleep(600)"):
        with pytest.raises(UserError, match="the database has sent nothing for 300ms"):
            fetch(rig(sources=source(db, query, timeout="0.3s")))
    eventually(lambda: not postgres.execute("select 1 from pg_stat_activity where wait_event = 'PgSleep'"))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (("s3cr3t%40", "wrong-s3cr3t"), "password authentication failed"),
        (("/postgres", "/s3cr3t%40Pa%3Ass"), 'database "***" does not exist'),
    ],
)
def test_an_error_gives_the_cause_but_no_password(rig, postgres, change, cause):
    url = change[1].join(postgres.url.rsplit(change[0], 1))
    with pytest.raises(UserError, match=re.escape(cause)) as raised:
        fetch(rig(sources=source(postgres, url=url)))
    assert "s3cr3t" not in str(raised.value)


def test_a_query_cannot_write(rig, postgres):
    postgres.execute("create sequence s")
    with pytest.raises(UserError, match="read-only transaction"):
        fetch(rig(sources=source(postgres, "select nextval('s') as c")))


@pytest.mark.parametrize(
    ("urls", "message"),
    [
        (["host=db password=s3cr3t"], "sources[0].sql.url: is not a URL"),
        (["postgresql://u:s3@cr:s3cr3t@db/d"], "write `@` as %40"),
        (["snowflake://u:s3cr3t@account/d"], "needs a driver for snowflake"),
        (["sqlite:///a.db", "sqlite:///a.db"], "sources[1].sql: repeats"),
    ],
)
def test_a_source_that_cannot_work_is_refused_at_the_start(tmp_path, urls, message):
    sources = ", ".join(f"{{sql: {{url: '{url}', query: select 1}}}}" for url in urls)
    (tmp_path / "c.yaml").write_text(f"models: {{m: {{task: regression, sources: [{sources}]}}}}")
    with pytest.raises(UserError, match=re.escape(message)) as raised:
        check_sources(load(tmp_path / "c.yaml")[1])
    assert "s3cr3t" not in str(raised.value)


def test_predictions_from_a_file_meet_outcomes_from_a_database_that_was_down(daemon, db, tmp_path):
    db.execute("create table t (id integer, outcome float, c integer); insert into t values (1, 5, 1)")
    (tmp_path / "log.ndjson").write_text('{"id": 1, "prediction": 5}\n{"id": 2, "prediction": 5}\n')
    sources = [source(db, schedule="0.2s"), {"file": {"path": str(tmp_path / "log.ndjson")}}]
    db.stop()
    try:
        monitor = daemon({"m": {"task": "regression", "settle": "0.1s", "default_outcome": 0, "sources": sources}})
        eventually(lambda: monitor.scrape().get("model_pending_predictions") == 2)
        eventually(lambda: monitor.scrape().get("model_monitor_source_up") == 0)
        page = monitor.request("GET", "/").body.decode()
        assert monitor.scrape().get("model_pairs_total") == 0
    finally:
        db.start()
    eventually(lambda: monitor.scrape().get("model_pairs_total") == 2)
    scrape = monitor.scrape()
    assert (scrape.get("model_monitor_source_up"), scrape.get("model_defaulted_outcomes_total")) == (1, 1)
    assert "the SQL query fails" in page
    monitor.stop()
    assert PASSWORD[:6].encode() not in (page + monitor.log).encode() + b"".join(
        contents(monitor.folder / "data").values()
    )


def test_a_million_rows_count_once_across_kill_9_and_an_outage_in_under_300_mb(daemon, db):
    """Nearly all share one cursor value, each has a twin, and none has an id."""
    size = 1_000_000
    db.execute(
        f"create table t as with recursive n(i) as (select 0 union all select i + 1 from n where i < {size - 1}) "
        "select 0 as prediction, i / 2 as outcome, case when i < 20000 then i else 20000 end as c from n"
    )
    monitor = daemon({"m": {"task": "regression", "metrics": ["mae"], "sources": [source(db, schedule="1h")]}})
    receipt = monitor.folder / "data/models/m/inbox.receipt"

    def accepted():
        return int.from_bytes(receipt.read_bytes()[:8], "little")

    def peak_megabytes():
        return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{monitor.process.pid}/status").read_text())[1]) / 1000

    eventually(lambda: accepted() > size / 20)
    monitor.kill()
    before = accepted()
    assert before < size / 2
    monitor.start()
    eventually(lambda: accepted() > before + size / 20)
    db.stop()  # which cuts PostgreSQL's fetch short
    db.start()
    eventually(lambda: accepted() >= size, seconds=180)
    eventually(lambda: monitor.scrape().get("model_monitor_rebuilding") == 0)
    scrape = monitor.scrape()
    assert scrape.get("model_pairs_total") == size
    assert scrape.get("model_mae", window="1h") == pytest.approx((size / 2 - 1) / 2, rel=1e-12)
    print(f"peak: {peak_megabytes():.0f} MB, CPU: {scrape.all('process_cpu_seconds_total')[0].value:.1f} s")
    assert peak_megabytes() < 300
