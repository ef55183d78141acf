"""Events here have no ids, so a line that is read twice counts twice. Each has its own error: the sum tells which."""

import gzip
import itertools
import lzma
import os
import shutil
from contextlib import ExitStack

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.errors import StoreError
from monitor.sources.base import Host
from monitor.sources.files import checkpoint
from monitor.sources.files.source import COPY_SECONDS, QUIET_SECONDS, FileFollower
from monitor.store.checkpoints import FileCheckpoint
from tests.support.daemon import eventually
from tests.support.rig import DAY, HOUR, Rig


class Logs:
    """A follower that the test drives, and a folder to write to."""

    def __init__(self, folder, pattern="*.ndjson", **model):
        self.folder, self.written = folder / "logs", 0
        self.folder.mkdir(parents=True)
        self.live = self.folder / "events.ndjson"
        self.rig = Rig(folder, task="regression", sources=[{"file": {"path": f"logs/{pattern}"}}], **model)
        self._rotations, self._following = itertools.count(1), ExitStack()
        self._start()

    def lines(self, count):
        numbers, self.written = range(self.written + 1, self.written + count + 1), self.written + count
        return b"".join(b'{"prediction": 0, "outcome": %d}\n' % number for number in numbers)

    def write(self, data=3, path=None):
        with open(path or self.live, "ab") as file:
            file.write(self.lines(data) if isinstance(data, int) else data)

    def rename(self):
        rotated = self.live.rename(f"{self.live}.{next(self._rotations)}")
        self.live.touch()
        return rotated

    def copy(self):
        shutil.copy(self.live, f"{self.live}.{next(self._rotations)}")

    def truncate(self):
        os.truncate(self.live, 0)

    def poll(self, after=0):
        self.rig.now += after
        self.source.poll()

    def crash(self):
        self._following.close()
        self.rig.restart(crash=True)
        self._start()

    def close(self):
        self._following.close()
        self.rig.pipeline.close()

    def assert_each_line_counts_once(self, rejected=0):
        self.poll()
        scrape = self.rig.scrape()
        assert scrape.get("model_pairs_total") == self.written
        assert scrape.get("model_mae", window="24h") == pytest.approx((self.written + 1) / 2)
        assert self.rig.model.rejections.by_reason.total() == rejected

    def _start(self):
        self.source = FileFollower(self.rig.model, Host(self.rig.pipeline, None, lambda: None, 10**6))
        self.rig.model.source_status = self.source.source_status
        self._following.enter_context(self.source.resumed())


@pytest.fixture
def logs(tmp_path):
    """One that has read some lines. Its folder's name would be a pattern, if it were not escaped."""
    logs = Logs(tmp_path / "a[1]")
    logs.write(40)
    logs.poll()
    yield logs
    logs.close()


def test_a_half_written_line_waits_and_a_whole_one_needs_no_line_end(logs):
    line = logs.lines(1)
    logs.write(line[:-3])
    logs.poll()
    assert logs.source.source_status().lag == len(line) - 3
    logs.crash()
    logs.write(line[-3:-1])
    logs.assert_each_line_counts_once()
    logs.write(b"\n" + logs.lines(1))
    logs.assert_each_line_counts_once()


@pytest.mark.parametrize("line_end", [b"\r\n", b"\r"])
def test_other_line_ends(logs, line_end):
    logs.write(logs.lines(3).replace(b"\n", line_end))
    logs.assert_each_line_counts_once()


def test_a_renamed_file_is_read_while_its_writer_goes_on_and_then_given_up(logs):
    logs.write()
    rotated = logs.rename()
    logs.write()
    logs.assert_each_line_counts_once()
    logs.write(logs.lines(2) + b'{"predic', rotated)
    logs.assert_each_line_counts_once()
    logs.poll(after=QUIET_SECONDS)
    logs.assert_each_line_counts_once(rejected=1)
    assert len(logs.rig.model.stream.inbox.checkpoints(FileCheckpoint)) == 1


def test_a_deleted_file_is_read_to_its_end(logs):
    logs.write()
    (logs.folder / "old.ndjson.gz").write_bytes(gzip.compress(logs.live.read_bytes()))
    logs.live.unlink()
    logs.write()
    logs.assert_each_line_counts_once()


@pytest.mark.parametrize("lines", [1, 40, 100])
def test_a_truncated_file_is_read_from_its_start_however_far_it_has_grown(logs, lines):
    logs.truncate()
    logs.write(lines)
    logs.assert_each_line_counts_once()


def test_the_hole_left_by_a_writer_that_does_not_append_is_skipped(logs):
    size = logs.live.stat().st_size
    logs.truncate()
    logs.write(bytes(size) + logs.lines(2))
    logs.assert_each_line_counts_once()


def test_a_file_replaced_by_a_longer_version_is_read_on(logs):
    (draft := logs.folder / "draft").write_bytes(logs.live.read_bytes() + logs.lines(2))
    draft.rename(logs.live)
    logs.assert_each_line_counts_once()


def test_a_copy_that_matches_is_not_read_again_even_if_seen_before_the_truncation(logs):
    shutil.copy(logs.live, logs.folder / "events.1.ndjson")
    logs.write()
    logs.poll()
    logs.truncate()
    logs.write()
    logs.poll()
    logs.poll(after=COPY_SECONDS)
    logs.assert_each_line_counts_once()


def test_bad_lines_are_rejected_with_their_place(logs, monkeypatch):
    monkeypatch.setattr(checkpoint, "READ_BYTES", 100)
    monkeypatch.setattr(checkpoint, "MAX_LINE", 300)
    logs.write(b"\r\nnot json\n" + b"x" * 1000 + b"\n" + logs.lines(1).replace(b"\n", b"\r\n") + b'{"outcome": "?"}\n')
    logs.assert_each_line_counts_once(rejected=3)
    causes = logs.rig.model.rejections.rows
    assert [one.examples[0].place.rpartition("/")[2] for one in causes] == [f"events.ndjson:{n}" for n in (42, 43, 45)]
    assert causes[1].reason == "too_long"


def test_nothing_is_read_while_the_disk_is_full(logs, monkeypatch):
    logs.write()
    with monkeypatch.context() as patch, pytest.raises(StoreError, match="disk"):
        patch.setattr(logs.rig.pipeline.folder, "free_bytes", lambda: 0)
        logs.poll()
    logs.assert_each_line_counts_once()


def test_a_file_that_may_not_be_read_is_reported_and_stops_no_other(logs, monkeypatch):
    def refusing(path, mode):
        """As the system would, to anyone but root."""
        if not os.stat(path).st_mode & 0o400:
            raise PermissionError(13, "Permission denied")
        return open(path, mode)

    monkeypatch.setattr("monitor.sources.files.source.open", refusing, raising=False)
    logs.write(2, locked := logs.folder / "locked.ndjson")
    locked.chmod(0)
    logs.write()
    logs.poll()
    assert logs.rig.model.notices == [f"Cannot read {locked}: Permission denied."]
    assert logs.rig.scrape().get("model_pairs_total") == 43
    locked.chmod(0o600)
    logs.assert_each_line_counts_once()
    assert not logs.rig.model.notices


def test_nothing_settles_or_expires_while_the_follower_is_behind(tmp_path):
    logs = Logs(tmp_path, settle="1h", default_outcome=0, max_delay="1d")
    logs.write(b'{"id": 1, "prediction": 1}\n{"id": 2, "prediction": 1}\n')
    logs.poll()
    logs.write(b'{"id": 1, "outcome": 1}\n')
    logs.rig.wait(DAY + HOUR)
    assert logs.rig.scrape().get("model_pending_predictions") == 2
    logs.poll()
    scrape = logs.rig.scrape()
    assert (scrape.get("model_pairs_total"), scrape.get("model_defaulted_outcomes_total")) == (2, 1)
    logs.close()


@settings(max_examples=20)
@given(
    pattern=st.sampled_from(["*.ndjson", "events*"]),
    rounds=st.lists(
        st.tuples(st.integers(1, 50), st.integers(0, 50), st.sampled_from("-rc"), st.booleans()), max_size=6
    ),
)
def test_any_run_of_rotations_and_crashes(tmp_path_factory, pattern, rounds):
    logs = Logs(tmp_path_factory.mktemp("logs"), pattern)
    logs.write()
    logs.poll()
    for after, before, rotation, crashes in rounds:
        if crashes:
            logs.crash()
        logs.write(before)
        if rotation == "r":
            logs.rename()
        if rotation == "c":
            logs.copy()
            logs.truncate()
        logs.write(after)
        logs.poll()
    logs.assert_each_line_counts_once()
    assert not logs.source.source_status().gaps
    logs.close()


def test_the_daemon_follows_files_through_a_kill(daemon, tmp_path):
    live = tmp_path / "deep" / "er" / "events.ndjson"
    running = daemon({"m": {"task": "regression", "sources": [{"file": {"path": f"{tmp_path}/**/*.ndjson"}}]}})
    eventually(lambda: "No file matches" in running.log)
    live.parent.mkdir(parents=True)
    live.write_text('{"id": 1, "prediction": 1}\n{"prediction": 1, "outcome": 2}\n')
    eventually(lambda: running.scrape().get("model_pairs_total") == 1)
    running.kill()
    with live.open("a") as file:
        file.write('{"prediction": 1, "outcome": 3}\n')
    assert running.start().post([{"id": 1, "outcome": 4}])[0] == 200
    eventually(lambda: running.scrape().get("model_monitor_rebuilding") == 0)
    scrape = running.scrape()
    assert (scrape.get("model_pairs_total"), scrape.get("model_mae", window="1h")) == (3, 2)
    assert (scrape.get("model_monitor_followed_files"), scrape.get("model_monitor_file_lag_bytes")) == (1, 0)
    assert running.stop() == 0


def compress(path, opener=gzip.open, suffix=".gz"):
    with opener(f"{path}{suffix}", "wb") as file:
        file.write(path.read_bytes())
    path.unlink()


def losses(logs):
    """After a restart: the gaps, the lost lines, and the warning."""
    logs.crash()
    logs.poll()
    status = logs.source.source_status()
    return status.gaps, status.lost_lines, status.recent_gap


def a_minute_later(path):
    later = path.stat().st_mtime + 60
    os.utime(path, (later, later))
    return path


def test_lines_that_were_rotated_away_during_downtime_are_counted_once(logs, caplog):
    logs.write(97)
    compress(logs.rename())
    logs.write(20)
    compress(logs.rename(), lzma.open, ".xz")
    a_minute_later(logs.folder / "events.ndjson.2.xz")
    logs.write(3)
    a_minute_later(a_minute_later(logs.rename()))
    logs.write(1)
    a_minute_later(a_minute_later(a_minute_later(logs.live)))
    logs.write(5, logs.folder / "events-of-others.txt")

    gaps, lines, warning = losses(logs)
    assert (gaps, lines) == (3, 120) and logs.rig.scrape().get("model_pairs_total") == 41
    assert "97 in" in warning and "events.ndjson.1.gz, from line 41 on" in warning and warning in caplog.text
    assert losses(logs) == (gaps, lines, warning)
    logs.poll(after=HOUR)
    assert losses(logs) == (gaps, lines, None)


@pytest.mark.parametrize("fate", ["deleted", "truncated"])
def test_a_log_that_left_no_trace_during_downtime_is_a_gap_of_unknown_size(logs, fate):
    logs.write()
    logs.live.unlink() if fate == "deleted" else logs.truncate()
    gaps, lines, warning = losses(logs)
    assert (gaps, lines) == (1, 0) and "events.ndjson had from line 41 on" in warning


def test_rotation_that_loses_nothing_is_no_gap(logs):
    logs.write(2, old := logs.folder / "yesterday.ndjson")
    os.utime(old, (1e9, 1e9))
    logs.poll()
    old.unlink()
    compress(logs.rename())
    a_minute_later(logs.folder / "events.ndjson.1.gz")
    logs.write()
    assert losses(logs) == (0, 0, None)
    logs.assert_each_line_counts_once()
