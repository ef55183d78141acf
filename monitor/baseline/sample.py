"""The earliest rows of a stream, and of each of its segments, by the rows' own time.

Rows may arrive in any order: an earlier one pushes later ones out, until the baseline is sealed.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from monitor.baseline import thinning
from monitor.baseline.kept_rows import KeptRows, as_kept, count_of_rarest, earliest_times, kept_columns, latest_times
from monitor.baseline.strays import FEWEST_ROWS, MOST_STRAYS, SHORTEST_GAP, count_strays
from monitor.columns import Floats, Ints, Mask, Rows, concat, length, split_by, take
from monitor.config.alerts import First
from monitor.config.values import DAY
from monitor.store.records import BaselineState, IncidentSpan, SegmentName, new_progress
from monitor.windows.segments import ALL, Segment

# A complete baseline takes earlier rows until none has come for this long: a backfill may pause overnight.
SEAL_SECONDS = DAY

# Bins and calibrators are fitted again at once if this share of the rows is new or corrected. For fewer, their owner
# chooses the moment, since each fit rebuilds some windows.
REFIT_SHARE = 0.1
CORRECTED_SHARE = 0.002  # of the rows with the rarest outcome: fewer corrections call for no new fit


def new_state(first: First) -> BaselineState:
    limit = thinning.most_rows(first.rows)
    return BaselineState(first.rows, first.seconds, [SegmentName(*ALL)], new_progress(1), limit, limit)


class FirstRows:
    """Rows that it has seen before change nothing. `BaselineState` explains `state`, which is changed in place."""

    def __init__(self, state: BaselineState, stored: Iterable[Rows], clock: str) -> None:
        self.state = state
        self._clock = clock
        self._name([Segment(one.field, one.value) for one in state.segments])
        self.rows = KeptRows(state, stored)
        self._corrected = 0  # overall rows that do not count as unfitted yet
        self.incidents: Sequence[IncidentSpan] = ()
        self.changed: set[int] = set()  # the groups that are ready, and have changed since this was cleared
        self.rows_are_saved = False

    @property
    def progress(self) -> Rows:
        return self.state.progress

    def add(self, rows: Rows, groupings: list[Ints], named: dict[int, Segment]) -> None:
        """`named` gives the segment of each group in `groupings`."""
        own_groups = self._admit(named, rows)
        for grouping in groupings:
            wanted = self._wanted(rows, own_groups[grouping])
            if length(wanted):
                self._take(rows, wanted)
        present = own_groups[own_groups >= 0]
        self.progress["seq"][present] = np.maximum(self.progress["seq"][present], rows["seq"][-1])

    def close(self) -> None:
        """Completes every group that has rows, as at the end of a file."""
        self.progress["done"] |= self.progress["taken"] > 0
        self._note_changes(self.progress["done"], 0)

    def correct(self, corrected: Rows) -> None:
        for groups, overall_outcomes in self.rows.correct(corrected) if length(corrected) else ():
            counts = np.bincount(groups, minlength=len(self.segments))
            self._corrected += int(counts[0])
            matters = self._corrected >= CORRECTED_SHARE * count_of_rarest(overall_outcomes)
            self._note_changes(counts > 0, self._corrected if matters else 0)
            if matters:
                self._corrected = 0

    def start_generation(self) -> None:
        self.state.generation += 1
        self.state.unfitted_rows = 0

    def resize(self, first: First, last_seq: int) -> None:
        """Serves another `first` with the rows that it has. If it needs more, they are those after `last_seq`."""
        state = self.state
        progress = self.progress
        self._note_rates()
        state.first_rows = first.rows
        state.first_seconds = first.seconds
        state.overall_limit = thinning.overall_limit(state)
        state.learns_after = last_seq
        progress["beyond"][:] = 0
        progress["done"][:] = False
        self._merge({}, progress["taken"] > 0)
        progress["done"] |= progress["beyond"] > 0
        progress["paused"] = (progress["taken"] > 0) & ~progress["done"]
        state.generation += bool(state.generation)

    def unlearn(self, incident: IncidentSpan) -> None:
        """Drops the rows of an incident that was noticed after they had come.

        A complete baseline stays if it is the overall one, or if its segment has an incident that may rest on it.
        """
        progress = self.progress
        stays = self._groups_with([ALL, *(Segment(one.field, one.value) for one in self.incidents)])
        groups = self._groups_in(incident) & (progress["end"] > incident.start) & ~(progress["done"] & stays)
        rows = self.rows.columns("group", "time") if groups.any() else {}
        if not length(rows):
            return
        self._drop(groups[rows["group"]] & (rows["time"] > incident.start) & (rows["time"] <= incident.end))

    def withdraw(self, withdrawn: Rows) -> None:
        dropped = np.isin(self.rows.columns("event")["event"], withdrawn["event"])
        if dropped.any():
            self._drop(dropped)

    def _drop(self, dropped: Mask) -> None:
        """The groups that lose rows are incomplete again."""
        progress = self.progress
        rows = self.rows.columns("group", "time")
        held = np.bincount(rows["group"], minlength=length(progress))
        lost = np.bincount(rows["group"][dropped], minlength=length(progress))
        groups = lost > 0
        self._note_rates()
        self._note_changes(groups, 0)
        rows = take(rows, ~dropped)
        self.rows.keep(~dropped)
        progress["taken"] -= progress["taken"] * lost // np.maximum(held, 1)
        progress["end"][groups] = np.maximum(latest_times(rows, len(groups)), progress["start"])[groups]
        progress["ready"][groups & progress["done"]] = False
        progress["done"][groups] = False
        progress["beyond"][groups] = 0

    def seconds_covered(self) -> Floats:
        """By group."""
        seconds: Floats = self.progress["end"] - self.progress["start"] - self.progress["pause"]
        return seconds.clip(min=0)

    @property
    def _fewest_rows(self) -> int:
        return max(self.state.first_rows, FEWEST_ROWS) if self.state.first_seconds else self.state.first_rows

    @property
    def _spans(self) -> Floats:
        """By group, how long after its start it may end."""
        spans: Floats = (self.state.first_seconds + self.progress["pause"]) * bool(self.state.first_seconds)
        return spans

    def _wanted(self, rows: Rows, group: Ints) -> Rows:
        """Counts the unseen rows. Gives the position (`row`), `group` and `time` of those that may belong."""
        progress = self.progress
        seq = rows["seq"]
        new = {"row": np.arange(len(group)), "group": group, "time": rows[self._clock]}
        if seq[0] <= progress["seq"].max() or group.min() < 0:
            new = take(new, (seq > progress["seq"][group]) & (group >= 0))
        counts = np.bincount(new["group"], minlength=len(self.segments))
        progress["seen"] += counts

        is_sealed = rows["arrival"][0] > progress["changed_at"] + SEAL_SECONDS
        ends = np.where(is_sealed, -np.inf, np.maximum(progress["end"], progress["start"] + self._spans))
        ends[~progress["done"]] = np.inf
        if not length(new) or new["time"].min() >= ends[counts > 0].max():
            return {}
        if progress["done"][counts > 0].any():
            new = take(new, new["time"] < ends[new["group"]])
        if seq[0] <= self.state.learns_after:
            new = take(new, seq[new["row"]] > self.state.learns_after)
        earliest = new["time"].min(initial=np.inf)
        for incident in self.incidents:
            if incident.end >= earliest:
                is_during = (incident.start <= new["time"]) & (new["time"] <= incident.end)
                new = take(new, ~(is_during & self._groups_in(incident)[new["group"]]))
        return new

    def _take(self, rows: Rows, new: Rows) -> None:
        """Most batches only add to a group. One that may end it, or show its strays, needs its rows in order."""
        progress = self.progress
        size = len(self.segments)
        counts = np.bincount(new["group"], minlength=size)
        earliest = earliest_times(new, size)
        resumes = progress["paused"] & (counts > 0)
        progress["pause"][resumes] += np.maximum(earliest - progress["end"], 0)[resumes]
        progress["paused"][resumes] = False

        had_rows = progress["taken"] > 0
        start = np.minimum(earliest, np.where(had_rows, progress["start"], np.inf))
        end = np.maximum(latest_times(new, size), np.where(had_rows, progress["end"], -np.inf))
        total = progress["taken"] + counts
        may_end = (total >= self._fewest_rows) & (end >= start + self._spans)
        has_new_start = (progress["taken"] < FEWEST_ROWS) | (start < progress["start"] - SHORTEST_GAP)
        may_have_strays = has_new_start & (total >= FEWEST_ROWS) & (end - start > SHORTEST_GAP)
        needs_order = (counts > 0) & (may_end | may_have_strays)
        grows = (counts > 0) & ~needs_order
        progress["changed_at"][counts > 0] = rows["arrival"][-1]

        if needs_order.any():
            self._merge(as_kept(rows, take(new, needs_order[new["group"]])), needs_order)
            new = take(new, grows[new["group"]])
        progress["taken"][grows] = total[grows]
        progress["start"][grows] = start[grows]
        progress["end"][grows] = end[grows]
        drawn = take(new, thinning.is_kept(self.state, rows["event"][new["row"]], new["group"]))
        self.rows.add(as_kept(rows, drawn))
        self._note_changes(counts > 0, int(counts[0]))

    def _merge(self, new: Rows, groups: Mask) -> None:
        """Adds rows to these groups, and keeps only the rows that belong."""
        held = self.rows.columns("group", "time")
        rows = concat([held, new and {"group": new["group"], "time": new["time"]}])
        if not length(rows):
            return
        self._note_rates()
        keep = np.ones(length(rows), bool)
        affected = np.flatnonzero(groups[rows["group"]])
        spans = self._spans
        for group, which in split_by(rows["group"][affected]):
            positions = affected[which]
            keep[positions] = self._select(group, rows["time"][positions], positions >= length(held), spans[group])
        self.rows.keep(keep, new)
        self._note_changes(groups, 0)

    def _select(self, group: int, times: Floats, is_new: Mask, span: float) -> Mask:
        """Which of one group's rows belong to it. Updates its progress."""
        progress = self.progress
        taken = progress["taken"][group]
        order = np.argsort(times, kind="stable")
        # A row of an even sample stands for several.
        weights = np.where(is_new, 1.0, taken / max(np.count_nonzero(~is_new), 1))
        drops_strays = self._fewest_rows >= FEWEST_ROWS and not self.state.from_file
        strays = count_strays(times[order], weights[order]) if drops_strays else 0
        order = order[strays:]
        start = times[order[0]]
        if taken and not strays:
            start = min(start, progress["start"][group])

        rank = np.round(np.cumsum(weights[order]) - weights[order])
        is_beyond = (rank >= self._fewest_rows) & (times[order] >= start + span)
        keep = np.zeros(len(times), bool)
        keep[order[~is_beyond]] = True
        end = times[keep].max()
        if taken and keep[~is_new].all():
            end = max(end, progress["end"][group])
        if not keep[~is_new].any():
            progress["rate"][group] = 1.0
        progress["taken"][group] = round(weights[keep].sum())
        progress["start"][group] = start
        progress["end"][group] = end
        progress["beyond"][group] += np.count_nonzero(is_beyond)

        # A few rows from beyond the span do not show that it is over if they came early, as before a backfill.
        last_is_beyond = len(times) - 1 in order[is_beyond]
        span_is_over = not span or last_is_beyond or progress["beyond"][group] > MOST_STRAYS
        progress["done"][group] |= span_is_over and progress["taken"][group] >= self._fewest_rows
        return keep

    def _note_rates(self) -> None:
        """Call it before a group's count falls, since the rows that were thinned out cannot come back."""
        self.progress["rate"] = thinning.rates(self.state)

    def _note_changes(self, groups: Mask, new_overall_rows: int) -> None:
        state = self.state
        progress = self.progress
        progress["ready"] |= progress["done"]
        self.changed.update(np.flatnonzero(groups & progress["ready"]).tolist())
        self.rows_are_saved = False
        state.unfitted_rows += new_overall_rows
        if progress["ready"][0] and (not state.generation or state.unfitted_rows >= REFIT_SHARE * progress["taken"][0]):
            self.start_generation()

    def _groups_in(self, incident: IncidentSpan) -> Mask:
        segment = Segment(incident.field, incident.value)
        return np.ones(len(self.segments), bool) if segment == ALL else self._groups_with([segment])

    def _groups_with(self, segments: list[Segment]) -> Mask:
        return np.isin(np.arange(len(self.segments)), [self._groups.get(segment, -1) for segment in segments])

    def _admit(self, named: dict[int, Segment], rows: Rows) -> Ints:
        """For each of the caller's groups, the own one or -1."""
        state = self.state
        if not state.affordable_rows:
            state.affordable_rows = thinning.affordable_rows(take(kept_columns(rows), slice(1)))
            state.overall_limit = thinning.overall_limit(state)
        new = [segment for segment in dict.fromkeys(named.values()) if segment not in self._groups]
        if new:
            if len(self.segments) + len(new) > state.segment_room:
                self._forget_absent(set(named.values()))
            self._name(self.segments + new)
            state.progress = concat([state.progress, new_progress(len(new))])
            self._share_rows()
        own_groups = np.full(state.segment_room, -1)
        own_groups[list(named)] = [self._groups[segment] for segment in named.values()]
        return own_groups

    def _share_rows(self) -> None:
        state = self.state
        limit = thinning.segment_limit(state)
        if limit < state.segment_limit:
            state.segment_limit = limit
            self.rows.note_lower_rates()
            self._note_changes(self.progress["ready"], 0)

    def _forget_absent(self, present: set[Segment]) -> None:
        """A segment keeps its baseline through a silence, until newer ones need the room."""
        stays = np.array([segment in present for segment in self.segments])
        self.rows.keep_groups(stays)
        self.changed = set(range(len(stays)))
        self.rows_are_saved = False
        self.state.progress = take(self.progress, stays)
        self._name([segment for segment in self.segments if segment in present])

    def _name(self, segments: list[Segment]) -> None:
        self.segments = segments
        self._groups = {segment: group for group, segment in enumerate(segments)}
        self.state.segments = [SegmentName(*segment) for segment in segments]
