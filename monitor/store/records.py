"""The stored records of the join, the windows and the baselines, by file. Other parts have a module beside this one.

A record's `tag` is its name on disk, and its fields are stored by name. So a new record, or a new field with a default,
needs no migration. Any other change raises its `version`: the cache then drops the old record, while the ledger and the
inbox refuse it until a migration has rewritten it.
"""

import math
from typing import Any, ClassVar

import msgspec
import numpy as np

from monitor.columns import Column, Rows

# Windows and breaches that a config edit replaces are kept this long, in case it is undone.
UNDO_SECONDS = 24 * 3600.0


class Record(msgspec.Struct, tag_field="record"):
    version: ClassVar[int] = 1

    @classmethod
    def name(cls) -> str:
        return str(cls.__struct_config__.tag)


def empty_column() -> Column:
    return np.zeros(0)


# In the ledger: the join.


class Identity(Record, tag="identity"):
    """Tells a stream from all others: to a merger, and in its cache."""

    id: str


class Schema(Record, tag="schema"):
    """The settings that say how to read stored values. A class is stored as its position."""

    task: str
    scores: str
    classes: list[str]


class Progress(Record, tag="progress"):
    """Committed with each step of the join."""

    joined: int = 0  # the inbox's number of the last event taken
    first_seq: int = 1  # earlier events have expired
    last_seq: int = 0
    counts: dict[str, int] = {}
    times: dict[str, float] = {}  # of arrival: first_prediction, last_prediction, last_outcome


class ExpiredSample(Record, tag="expired sample"):
    """Some of the predictions that expired without an outcome, so that one which comes later still is noticed."""

    rows: Rows  # `id_high`, `seq`, `arrival` and `prediction_time`
    rate: float = 1.0  # the share of them that is drawn


class Extent(Record, tag="extent"):
    """The keys that a table of blobs holds, under the table's name."""

    first: int = 0
    end: int = 0  # one past the last


# In the ledger: the windows.


class TimeSpan(msgspec.Struct):
    length: float
    lag: float
    panes: int


class WindowShape(msgspec.Struct):
    """The settings that decide which rows the windows hold, and in which segment and pane."""

    counts: list[int]
    spans: list[TimeSpan]
    clock: str
    slicings: list[list[str]]
    max_segments: int


class Slots(msgspec.Struct):
    """Which segments of one slicing have a series. Each array has an entry for each slot."""

    hashes: Column  # of the segment, or 0
    field_hashes: Column  # of its value in each field
    since: Column  # a `seq`: earlier rows with this value were pooled, and stay so
    seen: Column  # the last arrival; NaN in a free slot
    event: Column  # the last prediction, whose texts can name the segment


class WindowState(msgspec.Struct):
    """What windows hold that the stored rows may no longer give."""

    shape: WindowShape
    names: dict[int, str]  # of segment values, by their hash
    slots: list[Slots]  # by slicing
    panes: list[list[int]]  # by time window: those that have rows


class Snapshot(Record, tag="snapshot"):
    """The windows over `pairs`, or over `predictions`. Baselines and the drift detector are saved at the same time."""

    windows: WindowState
    through: int  # the `seq` that they had reached
    baseline: str  # the `BaselineId.setting` of the baseline that has seen the same rows
    id: str = ""  # the cached panes that belong to it bear this
    since: int = 0  # predictions up to this `seq` are left out
    last_late: int = 0  # the `seq` of the last prediction that arrived long after it was made


class WindowRows(Record, tag="window rows"):
    """Some rows of the count windows of a `Snapshot` or of `RetiredWindows`, under the key `OWNER/NUMBER`."""

    rows: Rows


class RetiredWindows(Record, tag="retired windows"):
    """What the windows over pairs held before a config edit, kept for `UNDO_SECONDS`."""

    names: dict[int, str]
    keep_from: float  # the time windows held pairs that arrived after this
    retired_at: float


# In the ledger: what has been learned.


class BaselineReset(Record, tag="baseline reset"):
    seq: int = 0  # predictions up to here were made by another model


class BaselineId(msgspec.Struct, frozen=True):
    of: str  # pairs or predictions
    since: int  # it is learned from predictions after this `seq`
    setting: str  # the fingerprint of the `baseline` setting that it serves

    @property
    def key(self) -> str:
        return f"{self.of}/{self.since}/{self.setting}"


class BaselineList(Record, tag="baseline list"):
    ids: list[BaselineId] = []  # in the order of their creation


class SegmentName(msgspec.Struct):
    field: str
    value: str


class CalibrationCurve(msgspec.Struct):
    scores: Column
    probabilities: Column


class BaselineState(Record, tag="baseline"):
    """Under its `BaselineId.key`."""

    first_rows: int
    first_seconds: float
    segments: list[SegmentName]  # by group; the first stands for all rows
    progress: Rows  # by group; see `new_progress`
    overall_limit: int  # how many rows are kept
    segment_limit: int
    affordable_rows: int = 0  # by their size in bytes; 0 until one has been seen
    segment_room: int = 0  # how many segments it holds before it forgets absent ones
    learns_after: int = 0  # a `seq`: earlier rows are only counted
    from_file: bool = False
    generation: int = 0  # 0 until it is ready; then it rises whenever a good share of the overall rows is new
    unfitted_rows: int = 0  # new or corrected in this generation
    curves: list[CalibrationCurve] = []
    curves_generation: int = 0  # the one that they were fitted to


def new_progress(groups: int) -> Rows:
    """The columns of `BaselineState.progress`."""
    return {
        "seq": np.zeros(groups, np.int64),  # of the last row seen
        "seen": np.zeros(groups, np.int64),  # rows since the baseline began
        "taken": np.zeros(groups, np.int64),  # rows that belong to it, whether or not they are kept
        "beyond": np.zeros(groups, np.int64),  # rows that turned out to lie after its end
        "start": np.zeros(groups),  # the times of its earliest and latest rows
        "end": np.zeros(groups),
        "pause": np.zeros(groups),  # seconds between them in which it did not learn
        "paused": np.zeros(groups, bool),  # the time up to its next row adds to `pause`
        "rate": np.ones(groups),  # at most this share of its rows is kept
        "changed_at": np.zeros(groups),  # the arrival of the last row that it considered
        "done": np.zeros(groups, bool),  # it has as many rows as the setting asks for
        "ready": np.zeros(groups, bool),  # it is done, or was so under an earlier setting
    }


class BaselineRows(Record, tag="baseline rows"):
    """Some rows of a baseline, under the key `BASELINE/NUMBER`. Its `BaselineState` changes more often."""

    rows: Rows


class Gap(msgspec.Struct):
    after: int
    through: int | None = None  # None while it lasts


class Listing(msgspec.Struct):
    """The events that were stored with a feature, by their `seq`."""

    since: int
    gaps: list[Gap] = []  # when the config did not list it


class Features(Record, tag="features"):
    listings: dict[str, Listing] = {}
    since: int = 0  # format 1 began all windows and baselines of predictions anew at this `seq`


class DriftDetector(Record, tag="drift detector"):
    """`baseline.detector.ChangeState` explains the fields from `rest` on."""

    signal: str | None
    through: int
    rest: list[float]
    means: list[float]
    errors: list[float]
    times: list[float]
    centre: float
    scale: float | None
    count: int
    at: float
    direction: int
    before: tuple[float, float] | None


class StoredBreach(msgspec.Struct, frozen=True):
    alert: str
    field: str
    value: str
    rule: str = ""  # the fingerprint of the settings that it was judged by
    retired_at: float | None = None  # when a config edit replaced those settings


class IncidentSpan(msgspec.Struct, frozen=True):
    """A span of event time in which one segment was not healthy, or with an empty `field` the whole model."""

    field: str
    value: str
    start: float
    end: float = math.inf  # while it lasts


class Breaches(Record, tag="breaches"):
    """In the model's own ledger."""

    entries: list[StoredBreach] = []
    spans: list[IncidentSpan] = []  # those of the breaches above `info`


class IncidentSpans(Record, tag="incident spans"):
    """In each stream's ledger: all that its baselines have been told to leave out."""

    spans: list[IncidentSpan] = []


# In the cache, as well as the stream's `Identity`.


class IndexState(Record, tag="id index"):
    """Hashes below `cursor` are on pages that span 2**`new_shift` hashes; the others, 2**`old_shift`."""

    cursor: int = -(1 << 31)
    new_shift: int = 32
    old_shift: int = 32
    entries: int = 0
    swept_through: int = 0  # the pages have every event up to this `seq`
    first_seq: int = 0  # the ledger's range when a page was last written
    last_seq: int = 0


class PaneList(Record, tag="pane list"):
    """The cached panes of a `Snapshot`, under its key."""

    made_by: str  # a fingerprint of the snapshot's id, the code and the accumulators
    places: list[tuple[int, int]]  # the position of the time window, and the pane's number


class CachedPane(Record, tag="pane"):
    tables: dict[str, dict[str, Any]]  # by accumulator


class EndedBreach(msgspec.Struct):
    alert: str
    start: float
    end: float


class SegmentBreach(msgspec.Struct):
    alert: str
    field: str
    segment: str
    start: float


class ChartSeries(msgspec.Struct):
    metric: str
    window: str


class ChartHistory(Record, tag="chart history"):
    """What the status page draws."""

    step: float
    breached_since: dict[str, float]
    ended: list[EndedBreach]
    series: list[ChartSeries]
    times: list[float]
    values: Column  # by series, line and time
    segment_breaches: list[SegmentBreach] = []
