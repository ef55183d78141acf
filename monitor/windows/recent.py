"""The rows behind the count windows: the last N overall, and the last N of each segment."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from monitor.columns import Ints, Mask, Rows, concat, length, ranks, size_in_bytes, take
from monitor.frozen import Bundle, Frozen
from monitor.store.pairs import are_among, corrected_outcomes
from monitor.windows.accumulators import Accumulator, accumulate
from monitor.windows.segments import GONE

PAGE_BYTES = 1 << 20
MOST_NEW_PAGES = 100

OVERALL = ""  # stands where a slicing's column would. It has all rows in one slot
OVERALL_SLOT = GONE + 1


def slot_column(slicing: int) -> str:
    return f"slot:{slicing}"


class Page(Frozen):
    """Consecutive rows. Their values never change, so a report may read them later."""

    def __init__(self, rows: Rows) -> None:
        super().__init__(rows)
        self.nbytes = size_in_bytes(rows)
        self.first_event = rows["event"].min()
        self.last_event = rows["event"].max()
        self._counts: dict[str, Ints] = {}
        self._tables: dict[str, Bundle] = {}

    def slots(self, column: str) -> Ints:
        return np.full(self.size, OVERALL_SLOT, np.uint16) if column == OVERALL else self.column(column)

    def counts(self, column: str, slots: int) -> Ints:
        """The rows in each slot."""
        if column not in self._counts:
            self._counts[column] = np.bincount(self.slots(column), minlength=slots).astype(np.int32)
        return self._counts[column]

    def tables(self, accumulators: Sequence[Accumulator], column: str) -> Bundle:
        """Those of all its rows, by slot. They are kept, so every call must name the same accumulators."""
        if column not in self._tables:
            self._tables[column] = Bundle(accumulate(accumulators, self.rows(), [self.slots(column).astype(np.int64)]))
        return self._tables[column]


@dataclass(frozen=True)
class Share:
    """What a window holds of a page: of each slot, the last `inside` rows."""

    page: Page
    column: str
    inside: Ints

    @property
    def whole(self) -> Mask:
        """The slots that have rows, and all of them inside."""
        found: Mask = (self.inside == self.page.counts(self.column, len(self.inside))) & (self.inside > 0)
        return found

    def which(self, chosen: Mask) -> Mask:
        """The rows of the chosen slots."""
        slots = self.page.slots(self.column)
        if self.column == OVERALL:
            return np.arange(len(slots)) >= len(slots) - int(self.inside[chosen].sum())
        chosen = chosen & (self.inside > 0)
        which: Mask = chosen[slots]
        straddles = chosen & ~self.whole
        if straddles.any():
            newest_first = np.flatnonzero(straddles[slots])[::-1]
            which[newest_first] = ranks(slots[newest_first]) < self.inside[slots[newest_first]]
        return which

    def rows(self, chosen: Mask) -> Rows:
        """The rows of the chosen slots, with their slot as `group`."""
        if not self.inside[chosen].any():
            return {}
        which = self.which(chosen)
        return self.page.rows(which) | {"group": self.page.slots(self.column)[which]}


class Recent:
    """One set of rows serves every count window and segment. `slot:K` is a row's segment in the K-th slicing."""

    def __init__(self, most: int, slicing_sizes: Sequence[int]) -> None:
        self._most = most
        self._slots = {OVERALL: OVERALL_SLOT + 1} | {slot_column(at): size for at, size in enumerate(slicing_sizes)}
        self._pages: list[Page] = []
        self._new_pages = 0  # since they were last tidied
        self._new_rows = 0

    def add(self, rows: Rows) -> None:
        """The rows have their slots."""
        if not length(rows):
            return
        step = max(1, PAGE_BYTES * length(rows) // size_in_bytes(rows))
        pages = [Page(take(rows, slice(start, start + step))) for start in range(0, length(rows), step)]
        self._pages += pages
        self._new_pages += len(pages)
        self._new_rows += length(rows)
        if self._new_pages > MOST_NEW_PAGES or self._new_rows > step * max(1, len(self._pages) // 16):
            self._tidy()

    def rows(self) -> Iterator[Rows]:
        """Page by page, without a row to spare."""
        self._tidy(spare=0.0)
        return (page.rows() for page in list(self._pages))

    def last(self, size: int, column: str) -> list[Share]:
        """Where the last rows of each slot are, oldest first."""
        self.spill()
        return self._shares(size, column)

    def spill(self) -> None:
        if self._new_pages:
            self._tidy()

    def correct(self, corrected: Rows) -> None:
        for at, page in self._holding(corrected):
            rows = page.rows()
            outcomes = corrected_outcomes(rows, corrected)
            if (outcomes != rows["outcome"]).any():
                self._replace(at, rows | {"outcome": outcomes})

    def withdraw(self, withdrawn: Rows) -> None:
        for at, page in self._holding(withdrawn):
            rows = page.rows()
            is_withdrawn = are_among(rows, withdrawn)
            if is_withdrawn.any():
                self._replace(at, take(rows, ~is_withdrawn))

    def forget(self, column: str, slots: Ints) -> None:
        for at, page in enumerate(self._pages):
            if page.counts(column, self._slots[column])[slots].any():
                rows = page.rows()
                left = np.where(np.isin(rows[column], slots), np.uint16(GONE), rows[column])
                self._replace(at, rows | {column: left})

    def _holding(self, pairs: Rows) -> Iterable[tuple[int, Page]]:
        """The pages that may hold these pairs, newest first, so that one may be removed on the way."""
        events = np.sort(pairs["event"])
        for at, page in reversed(list(enumerate(self._pages))):
            if events.searchsorted(page.first_event) < events.searchsorted(page.last_event, "right"):
                yield at, page

    def _replace(self, at: int, rows: Rows) -> None:
        if length(rows):
            self._pages[at] = Page(rows)
            self._pages[at].spill()
        else:
            del self._pages[at]

    def _shares(self, size: int, column: str) -> list[Share]:
        room = np.full(self._slots[column], size, np.int32)
        room[GONE] = 0
        shares = []
        for page in reversed(self._pages):
            inside = np.minimum(page.counts(column, len(room)), room)
            if inside.any():
                shares.append(Share(page, column, inside))
                room = room - inside
        return shares[::-1]

    def _tidy(self, spare: float = 0.25) -> None:
        """Trims the pages with more than this share of rows in no window. Joins small pages, and spills all."""
        needed: dict[Page, list[Share]] = {page: [] for page in self._pages}
        for column in self._slots:
            for share in self._shares(self._most, column):
                needed[share.page].append(share)
        runs: list[list[Page]] = []
        room = 0
        for page in (_trimmed(page, shares, spare) for page, shares in needed.items() if shares):
            if page.nbytes > room:
                runs.append([])
                room = PAGE_BYTES
            runs[-1].append(page)
            room -= page.nbytes
        self._pages = [run[0] if len(run) == 1 else Page(concat(page.rows() for page in run)) for run in runs]
        for page in self._pages:
            page.spill()
        self._new_pages = 0
        self._new_rows = 0


def _trimmed(page: Page, shares: list[Share], spare: float) -> Page:
    if max(share.inside.sum() for share in shares) >= (1 - spare) * page.size:
        return page
    keep = np.any([share.which(share.inside > 0) for share in shares], axis=0)
    return page if np.count_nonzero(keep) >= (1 - spare) * page.size else Page(page.rows(keep))
