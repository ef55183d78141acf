"""Runs the comparison of one field: matches each challenger's pairs with the control's, and hands the matches on."""

import numpy as np

from monitor.columns import Floats, Ints, Rows, column, concat, length, select, size_in_bytes, take
from monitor.config.values import MINUTE
from monitor.decode.batch import segment_column
from monitor.decode.features import is_feature
from monitor.detect.breaches import CANARY_WORSE, BreachList, where
from monitor.detect.comparison.blocks import MatchBlocks
from monitor.detect.comparison.canary import Canary, CanaryTurn, Traffic
from monitor.detect.comparison.matching import draws, match_any, match_neighbours, survivors
from monitor.detect.comparison.runs import Run, extended, to_send
from monitor.detect.comparison.sides import Design, SideRegistry
from monitor.detect.comparison.verdicts import Estimate
from monitor.detect.groups import LONGEST_SILENCE
from monitor.detect.periods import split_into_periods
from monitor.metrics.configured import ConfiguredMetric
from monitor.roles import Role
from monitor.store.comparison import BlockState, SideState, TrialState
from monitor.store.detection import Breach
from monitor.tasks import Task
from monitor.windows.segments import NameFinder, Segment

# Of the rows that wait for a match. Half as many again can come before they are next thinned out.
MOST_WAITING = 32_768
MOST_WAITING_BYTES = 8 << 20

# Neighbours were predicted in the same slot of time: one that holds at least this many pairs, and this many seconds.
SLOT_ROWS = 32
SHORTEST_SLOT = MINUTE

LONGEST_GAP = 5 * MINUTE  # between two rows; the rest of a longer one is no time with traffic


class Trial:
    def __init__(
        self, task: Task, design: Design, metrics: list[ConfiguredMetric], state: TrialState, breaches: BreachList
    ) -> None:
        self._task = task
        self._design = design
        self._metrics = metrics
        self._state = state
        self._breaches = breaches
        self._sides = SideRegistry(design, task.model.max_segments, state)
        self._blocks: dict[int, MatchBlocks] = {}

    def add(self, pairs: Rows, find_names: NameFinder) -> None:
        for period in split_into_periods(self._state.periods, pairs["time"], lambda *_: self._end_period()):
            self._add_period(take(pairs, period), find_names)

    def read(self) -> list[Estimate]:
        state = self._state
        estimates = []
        for key, side in self._sides.challengers.items():
            blocks = self._blocks_of(key)
            figures, variance = blocks.estimate()
            estimates += [
                Estimate(
                    field=self._design.field,
                    segment=side.name,
                    against=state.sides[state.control].name,
                    metric=configured.key,
                    samples=side.blocks.matches,
                    since=side.blocks.since,
                    value=float(figures.value[at]),
                    control=float(figures.control[at]),
                    variance=float(variance[at]),
                    freedom=blocks.whole_blocks - 1,
                    support=float(figures.support[at]),
                )
                for at, configured in enumerate(self._metrics)
            ]
        return estimates

    def run(self) -> Run | None:
        state = self._state
        pairs = to_send(state.run)
        side = state.sides.get(int(state.run["side"][-1])) if pairs else None
        return Run(pairs, side.names, state.periods.position) if side else None

    def _add_period(self, pairs: Rows, find_names: NameFinder) -> None:
        state = self._state
        traffic = self._traffic(pairs["time"])
        new = _for_metrics(pairs) | {"side": self._sides.admit(pairs, find_names)}
        if not self._design.by_id:
            placing = select(pairs, Role(0), "time", "prediction_time", *map(segment_column, self._design.fields))
            state.run = extended(state.run, new | placing)
        new |= self._for_matching(pairs, traffic.position)
        rows = concat([state.waiting, take(new, new["side"] != 0)])
        keys = rows["id_high"] if self._design.by_id else (rows["prediction_time"] // self._slot()).astype(np.int64)

        turns = []
        for key, side in self._sides.challengers.items():
            own, control = self._match(rows, keys, key, side.bit)
            completed = np.maximum(rows["position"][own], rows["position"][control])
            at = np.maximum(completed - traffic.position[0], 0)  # old rows can match once the control has changed
            own_pairs = take(rows, own)
            control_pairs = take(rows, control)
            self._blocks_of(key).add(own_pairs, control_pairs)
            if side.blocks.since is None and len(at):
                side.blocks.since = float(traffic.time[at[0]])
            if self._design.control and (len(at) or side.canary.episode):
                matches = {"row": at, "loss": self._loss(own_pairs), "control_loss": self._loss(control_pairs)}
                canary = Canary(side.canary, self._task.worst_loss)
                turns += [(turn, side) for turn in canary.add(matches, traffic, new["side"] == key)]
        for turn, side in sorted(turns, key=lambda one: one[0].row):
            self._record(side, turn, float(traffic.time[turn.row]))

        # The control's rows stay when they have been matched, since another challenger may need them.
        state.waiting = take(rows, rows["waits"] & ((rows["side"] == state.control) | (rows["used"] == 0)))

    def _traffic(self, times: Floats) -> Traffic:
        state = self._state
        gaps = np.diff(times, prepend=state.periods.time)
        busy = state.busy + np.cumsum(gaps.clip(0, LONGEST_GAP))
        state.busy = float(busy[-1])
        if state.period_began is None:
            state.period_began = float(times[0])
        return Traffic(times, state.periods.position + np.arange(len(times)), busy)

    def _for_matching(self, pairs: Rows, positions: Ints) -> Rows:
        rows: Rows = {"position": positions, "used": np.zeros(len(positions), np.int64)}
        if self._design.by_id:
            return rows | {"id_high": column(pairs, "id_high", 0), "waits": np.ones(len(positions), bool)}
        return rows | {"prediction_time": pairs["prediction_time"], "waits": draws(positions) < 0.5}

    def _slot(self) -> float:
        """In seconds. It goes by powers of two, so that it seldom changes."""
        state = self._state
        gap = state.recent_seconds / state.recent_rows if state.recent_rows else LONGEST_SILENCE
        return float(SHORTEST_SLOT * 2 ** np.ceil(np.log2(max(SLOT_ROWS * gap / SHORTEST_SLOT, 1))))

    def _match(self, rows: Rows, keys: Ints, challenger: int, bit: int) -> tuple[Ints, Ints]:
        """The challenger's and the control's row of each new match, in the order of their later rows."""
        is_own = rows["side"] == challenger
        is_free = (rows["side"] == self._state.control) & (rows["used"] & bit == 0)
        candidates = np.flatnonzero(is_own | (is_free & np.isin(keys, keys[is_own])))
        is_control = is_free[candidates]
        if self._design.by_id:
            earlier, later = match_any(keys[candidates], is_control)
        else:
            earlier, later = match_neighbours(keys[candidates], is_control, rows["waits"][candidates])
        order = np.argsort(later)
        own = candidates[np.where(is_control[later], earlier, later)[order]]
        control = candidates[np.where(is_control[later], later, earlier)[order]]
        rows["used"][own] |= bit
        rows["used"][control] |= bit
        return own, control

    def _loss(self, pairs: Rows) -> Floats:
        return self._task.loss(pairs) if length(pairs) else np.zeros(0)

    def _blocks_of(self, key: int) -> MatchBlocks:
        if key not in self._blocks:
            self._blocks[key] = MatchBlocks(self._metrics, self._state.sides[key].blocks)
        return self._blocks[key]

    def _record(self, side: SideState, turn: CanaryTurn, at: float) -> None:
        segment = Segment(self._design.field, side.name)
        if not turn.opening:
            self._breaches.close(at, segment)
            return
        onset, matches, *losses = turn.opening
        loss, control_loss = map(self._task.as_known, losses)
        control = self._state.sides[self._state.control].name
        basis = "on the same ids" if self._design.by_id else "at the same times"
        text = (
            f"{self._task.loss_name}{where(segment)} averages {loss:.4g} over {matches:,} {self._task.nouns.pair}s, "
            f"where {control} has {control_loss:.4g} {basis}"
        )
        breach = Breach(
            alert=CANARY_WORSE,
            field=segment.field,
            segment=segment.value,
            onset=onset,
            opened_at=at,
            text=text,
            value=loss,
            baseline=control_loss,
            samples=matches,
        )
        self._breaches.add(breach)

    def _end_period(self) -> None:
        state = self._state
        periods = state.periods
        if state.period_began is not None:
            state.recent_seconds = state.recent_seconds / 2 + min(periods.time - state.period_began, LONGEST_SILENCE)
            state.recent_rows = state.recent_rows / 2 + periods.position - periods.start
            state.period_began = periods.time
        successor = self._sides.successor(periods.time)
        if successor:
            self._change_control(successor)
        for key in self._sides.gone(periods.time):
            self._drop(key)
        self._thin_out()

    def _change_control(self, successor: int) -> None:
        state = self._state
        self._drop(state.control)
        state.control = successor
        self._blocks.clear()
        for side in state.sides.values():
            side.blocks = BlockState()

    def _drop(self, key: int) -> None:
        state = self._state
        side = state.sides.pop(key)
        self._blocks.pop(key, None)
        self._breaches.close(state.periods.time, Segment(self._design.field, side.name))
        state.waiting = take(state.waiting, state.waiting["side"] != key)
        state.waiting["used"] = state.waiting["used"] & ~side.bit

    def _thin_out(self) -> None:
        state = self._state
        periods = state.periods
        waiting = state.waiting
        most = MOST_WAITING
        row_bytes = size_in_bytes(waiting) / max(length(waiting), 1)
        while most > 256 and most * row_bytes > MOST_WAITING_BYTES:
            most //= 2
        if length(waiting) > most:
            state.waiting = take(waiting, survivors(waiting["position"], periods.position, waiting["used"] != 0, most))
        periods.doubles_from = max(0, periods.position - most // 2)  # periods grow no longer than that


def _for_metrics(pairs: Rows) -> Rows:
    rows = select(pairs, Role.PREDICTION | Role.OUTCOME, "event")
    return {name: values for name, values in rows.items() if not is_feature(name)}
