"""Judges a model's pairs by their loss: all together, and in each segment."""

from math import floor
from statistics import median

import numpy as np

from monitor.columns import Floats, Rows, length, select, take
from monitor.config.values import DAY, HOUR
from monitor.detect.breaches import MUCH_WORSE, WORSE, BreachList, where
from monitor.detect.groups import OVERALL, Groups
from monitor.detect.loss.benchmark import beside_benchmark
from monitor.detect.loss.cycle import Cycle
from monitor.detect.loss.episodes import ACTUAL, EXPECTED, TIME, Turn
from monitor.detect.loss.fit import MOST_RATIO, without_guard
from monitor.detect.loss.scores import LOSS, NAIVE, TRACKING, Scorer
from monitor.detect.loss.watch import Judged, PeriodPairs, Watch
from monitor.detect.periods import restart_doubling, split_into_periods
from monitor.roles import Role
from monitor.store.detection import Breach, LossState, WatchState
from monitor.tasks import Task
from monitor.windows.segments import NameFinder

MOST_SUSPECTS = 0.05  # of a period's pairs, if it is to be learned from
PASS_PAIRS = 16_384  # judged at once where stretches are shortest. Those take 800 bytes a pair

_REMARKS = {
    LOSS: "",
    NAIVE: "; the model has lost its lead over the mean of the latest outcomes",
    TRACKING: "; the predictions no longer follow the outcomes from one pair to the next",
}


class LossDetector:
    def __init__(self, task: Task, state: LossState) -> None:
        self._task = task
        self._state = state
        self._loss_name = task.loss_name  # that of the latest pairs: a classifier may send classes or probabilities
        self._scorer = Scorer(state.scorer, task.worst_loss, task.loss_is_signed)
        self._cycle = Cycle(state.cycle, task.model.timezone)
        self.groups = Groups(task.model, state.groups)
        self.breaches = BreachList(state.breaches, task.model)
        self.watches = {
            slicing: Watch(state.watches.setdefault(slicing, WatchState()), slicing != OVERALL, task)
            for slicing in self.groups.slicings
        }
        self._relearn()

    @property
    def is_judging(self) -> bool:
        return self.watches[OVERALL].learner.judged_groups > 0

    @property
    def is_mature(self) -> bool:
        return bool(self.watches[OVERALL].learner.is_mature.any())

    @property
    def judged_segments(self) -> int:
        return sum(self.watches[slicing].learner.judged_groups for slicing in self.groups.slicings[1:])

    def add(self, pairs: Rows, broken: list[Breach], find_names: NameFinder) -> None:
        """Pairs have an ascending `time`. `broken` has the breaches of inputs, whose pairs are not learned from."""
        rows = self._describe(pairs)
        self._loss_name = self._task.mean_loss_name(pairs)
        for period in split_into_periods(self._state.periods, rows["time"], self._end_period):
            some = take(rows, period)
            self._state.suspects += self._count_suspects(some["prediction_time"], broken)
            step = self._pairs_a_pass()
            for start in range(0, length(some), step):
                self._judge(take(some, slice(start, start + step)), self._state.periods.position + start, find_names)

    def weight_of(self, pairs: Rows) -> float:
        """How many usual pairs these count for. One rare outcome may carry the loss of a hundred."""
        usual = self._scorer.mean_loss if self._scorer.is_fitted else 0.0
        return float(np.fmax(self._task.loss(pairs) / (usual or np.inf), 1).sum())

    def accept_present(self, now: float, old_model_until: float) -> None:
        """Ends every breach. Judging goes on from the present level, which the new model's pairs soon replace."""
        periods = self._state.periods
        shift = self.watches[OVERALL].accept_present(periods.position, 0.0)
        for slicing in self.groups.slicings[1:]:
            self.watches[slicing].accept_present(periods.position, shift)
        self._scorer.lighten()
        self._state.old_model_until = old_model_until
        self._state.suspects = 0
        self.breaches.close(now)
        restart_doubling(periods)
        self._relearn()

    def _describe(self, pairs: Rows) -> Rows:
        task = self._task
        rows = select(pairs, Role.SEGMENT, "event", "time", "prediction_time") | {"loss": task.loss(pairs)}
        is_evidence = ~np.isnan(rows["loss"])
        signal = task.signal(pairs)
        if signal is not None:
            rows["signal"] = signal
            if task.worst_loss is None:
                is_evidence &= (rows["loss"] != 0) | (signal != 0)  # nothing to predict, as for solar power at night
            if task.signal_predicts_outcome:
                rows["outcome"] = pairs["outcome"]
        claimed = task.claimed_loss(pairs)
        if claimed is not None:
            rows["claimed_loss"] = claimed
        benchmark_loss = task.benchmark_loss(pairs)
        if benchmark_loss is not None:
            rows["benchmark_loss"] = benchmark_loss
        return take(rows, is_evidence)

    def _count_suspects(self, made_at: Floats, broken: list[Breach]) -> int:
        is_suspect = made_at <= self._state.old_model_until
        earliest = made_at.min() if broken else np.inf
        for breach in broken:
            closed_at = np.inf if breach.closed_at is None else breach.closed_at
            if closed_at >= earliest:
                is_suspect |= (made_at > breach.opened_at) & (made_at <= closed_at)
        return int(np.count_nonzero(is_suspect))

    def _pairs_a_pass(self) -> int:
        """As many as take the same memory as `PASS_PAIRS` do in quiet groups.

        A busy group skips its shortest stretches, and each level that it skips halves their number. A slicing goes by
        its median group, and the slicing that skips fewest decides.
        """
        skipped_levels = min(median(watch.learner.lowest_levels.tolist()) for watch in self.watches.values())
        return PASS_PAIRS * int(2 ** floor(skipped_levels))

    def _judge(self, rows: Rows, position: int, find_names: NameFinder) -> None:
        """`position` is that of the first row, among all the model's pairs."""
        scorer = self._scorer
        scored = scorer.add(rows, position)
        if not scored:
            return
        most = scorer.most_reported
        losses = rows["loss"].clip(-most, most)
        expected = np.minimum(scored.expected, most)
        rivals = []
        if "benchmark_loss" in rows:
            rivals = beside_benchmark(rows["loss"], rows["benchmark_loss"], MOST_RATIO * expected)
        pairs = PeriodPairs(position, rows["time"], losses, expected, scorer.mean_loss, scorer.sizes, rivals)
        scores = self._cycle.remove(scored.scores, rows["prediction_time"])
        turns = []
        for slicing, group in self.groups.assign(rows, position, find_names).items():
            judged = self.watches[slicing].add(pairs, group, scores)
            turns += [(slicing, turned, turn, judged) for turned, turn in judged.turns]
            if slicing == OVERALL:
                scores = judged.excesses[: LOSS + 1]  # neighbours in a segment are not neighbours among all pairs
        for slicing, turned, turn, judged in sorted(turns, key=lambda one: one[2].row):
            self._record(slicing, turned, turn, judged, float(rows["time"][turn.row]))

    def _record(self, slicing: str, group: int, turn: Turn, judged: Judged, at: float) -> None:
        segment = self.groups.segment(slicing, group)
        alert = MUCH_WORSE if turn.is_escalation else WORSE
        episode = turn.opened
        if not episode:
            self.breaches.close(at, segment, alert=alert)
            return
        if episode.is_excused:
            return
        means = (episode.opened - episode.onset) / episode.size
        value = float(means[ACTUAL])
        baseline = float(means[EXPECTED] if value > means[EXPECTED] else self._scorer.mean_loss)
        if slicing != OVERALL:
            baseline = self.watches[slicing].learner.usual_loss(group, baseline)
        value = self._task.as_known(value)
        baseline = self._task.as_known(without_guard(baseline))
        text = (
            f"{self._loss_name}{where(segment)} {self._task.worsening.past} to {value:.4g} "
            f"over {episode.size:,} {self._task.nouns.pair}s, where {baseline:.4g} is usual{_REMARKS[episode.score]}"
        )
        ratio, usual_ratio = judged.against_benchmark(group, turn.row, episode.size)
        if np.isfinite([ratio, usual_ratio]).all():
            text += f"; that is {ratio:.2f} times the benchmark's error, against {usual_ratio:.2f} before"
        breach = Breach(
            alert=alert,
            severity="critical" if turn.is_escalation else "warning",
            field=segment.field,
            segment=segment.value,
            onset=float(episode.onset[TIME]),
            opened_at=at,
            text=text,
            value=value,
            baseline=baseline,
            samples=episode.size,
        )
        self.breaches.add(breach)

    def _end_period(self, ends_day: bool, gap: float) -> None:
        """Any breach keeps the period out of what is learned of all pairs; one of all pairs, out of every segment's."""
        state = self._state
        periods = state.periods
        self._excuse_habits()
        overall = self.watches[OVERALL].learner
        onset = overall.onset
        segments_learn = not overall.is_tainted and state.suspects <= MOST_SUSPECTS * (periods.position - periods.start)
        all_learn = segments_learn and not any(watch.learner.is_tainted for watch in self.watches.values())
        state.suspects = 0

        if all_learn:
            self._scorer.refit()
        else:
            self._scorer.forget(min(onset, periods.start))
        self._cycle.forget(onset)
        self._cycle.end_period(periods.start, periods.position, periods.time, all_learn)
        if ends_day:
            self._release_silent(periods.time, gap)
        for slicing, watch in self.watches.items():
            is_healthy = all_learn if slicing == OVERALL else segments_learn
            watch.learner.end_period(periods.start, periods.position, ends_day, is_healthy, onset)
        self._relearn(has_period_ended=True)

    def _excuse_habits(self) -> None:
        """A young group's breach that has come and gone before may be its daily or weekly cycle, so it is learned.

        Otherwise a model with a gross cycle would never get a whole healthy day, and would page for ever. So is
        one that a benchmark has excused, which leaves no breach.
        """
        now = self._state.periods.time
        for slicing, watch in self.watches.items():
            for group in watch.learner.young_and_tainted:
                key = WORSE, *self.groups.segment(slicing, group)
                own = [one for one in self.breaches.entries if (one.alert, one.field, one.segment) == key]
                if not own or _has_come_before(own[-1], own[:-1], now):
                    watch.learner.excuse(group)

    def _release_silent(self, now: float, gap: float) -> None:
        for slicing, group in self.groups.silent(now, gap):
            self.watches[slicing].end_breach(group)
            self.breaches.close(now, self.groups.segment(slicing, group))
        for slicing, group in self.groups.drop_gone(now):
            self.watches[slicing].forget(group)

    def _relearn(self, has_period_ended: bool = False) -> None:
        if self._scorer.is_fitted:
            for watch in self.watches.values():
                watch.learner.relearn(self._scorer.sizes, has_period_ended)


def _has_come_before(latest: Breach, earlier: list[Breach], now: float) -> bool:
    """Whether a breach on another day has ended, and had lasted about as long."""
    lasted = (now if latest.closed_at is None else latest.closed_at) - latest.opened_at
    return any(
        one.opened_at < latest.opened_at - DAY / 2 and lasted <= 1.5 * (one.closed_at - one.opened_at) + HOUR
        for one in earlier
        if one.closed_at is not None
    )
