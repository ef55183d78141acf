"""The stored history: what expired pairs have added to each hour and day. `monitor.history` changes it in place."""

from monitor.columns import Rows
from monitor.store.records import Record


class Totals(Record, tag="period totals"):
    """The accumulators of one period, overall or for one slicing. Stored under the key `UNIT/PERIOD/FIELD`."""

    accumulators: list[str]  # the names of those that have seen every one of its pairs
    pairs: int = 0
    hashes: list[int] = []  # of the segments, whose groups count from 1
    names: list[str] = []
    tables: dict[str, Rows] = {}


class ArchivedPeriods(Record, tag="archived periods"):
    """Under the key `hour` or `day`."""

    pairs: dict[int, int] = {}  # by period: how many have expired. `Totals` with another count lack some
    fields: dict[int, list[str]] = {}  # by period: the slicings that have `Totals`, with "" for overall
