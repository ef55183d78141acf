"""Judges the stretches of some groups of pairs: all of them together, or the segments of one slicing."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from monitor.columns import Floats, Ints, Mask
from monitor.detect.loss.benchmark import BenchmarkStretches, Rivalry
from monitor.detect.loss.episodes import ACTUAL, ALL_PAIRS, ALL_SCORE, EXPECTED, SCORES, GroupStretches, Turn, follow
from monitor.detect.loss.learner import Learner
from monitor.detect.loss.limits import Limits
from monitor.detect.loss.scores import LOSS, NAIVE, TRACKING, Sizes
from monitor.detect.loss.stretches import POSITION, EndedStretches, Stretches, size_of
from monitor.store.detection import WatchState
from monitor.tasks import Task

RISE = 1.2  # `NAIVE` and `TRACKING` count only where the loss is this many times the usual one


class PeriodPairs(NamedTuple):
    """Some pairs of one period."""

    position: int  # of the first, among all the model's
    times: Floats
    losses: Floats
    expected: Floats
    mean_loss: float  # of healthy history
    sizes: Sizes
    rivals: list[Floats]  # from `beside_benchmark`, if the model has one


class Judged(NamedTuple):
    excesses: list[Floats]  # by score: each pair's, less its group's healthy mean
    turns: list[tuple[int, Turn]]  # each with its group
    ended: EndedStretches
    rivalry: Rivalry | None  # of those stretches

    @np.errstate(all="ignore")
    def against_benchmark(self, group: int, row: int, size: int) -> tuple[float, float]:
        """The loss as a multiple of the benchmark's, in one stretch and usually. Not finite where there is none."""
        if not self.rivalry:
            return np.nan, np.nan
        ended = self.ended
        at = np.argmax((ended.group == group) & (ended.row == row) & (size_of(ended.level) == size))
        loss, usual, benchmark, benchmark_usual = (values[at] for values in self.rivalry)
        return float(loss / benchmark), float(usual / benchmark_usual)


class Watch:
    def __init__(self, state: WatchState, by_segment: bool, task: Task) -> None:
        self._state = state
        self._by_segment = by_segment
        self._has_variants = bool(task.model.variant)
        self._stretches = Stretches(state.stretches)
        self._benchmark = BenchmarkStretches(state.benchmark, state.stretches) if task.model.fields.benchmark else None
        self.learner = Learner(state, by_segment, task.loss_is_signed)

    def add(self, pairs: PeriodPairs, group: Ints, scores: list[Floats]) -> Judged:
        state = self._state
        learner = self.learner
        counts = np.bincount(group, minlength=learner.group_count) if self._by_segment else np.array([len(group)])
        excesses = learner.add_pairs(group, counts, scores)
        all_score = np.zeros(len(group))  # only segments are held against it
        if self._by_segment:
            all_score = state.all_score + excesses[LOSS].cumsum()
            state.all_score = float(all_score[-1])
        stamps = [pairs.times, np.arange(pairs.position + 1.0, pairs.position + 1 + len(group)), all_score]
        summed = [pairs.losses, pairs.expected, *excesses]
        ended = self._stretches.add(group, counts, summed, stamps, learner.lowest_levels)
        since = state.by_group["since"]
        since[learner.lacks_mean] = self._stretches.totals[learner.lacks_mean, POSITION]

        sums = ended.end - ended.start
        excess = sums[:, SCORES] / sums[:, POSITION, None]
        if self._by_segment:
            # What the other segments suffered meanwhile is the whole model's trouble, not this segment's.
            others = (sums[:, ALL_SCORE] - sums[:, SCORES][:, LOSS]) / sums[:, ALL_PAIRS]
            excess[:, LOSS] -= np.maximum(others, 0)
        limits = learner.limits_for(self._stretches.levels, len(scores))
        cells = ended.group * self._stretches.levels + ended.level
        limit = limits.limit.reshape(-1, len(scores)).T.take(cells, axis=1).T
        since_before = since.copy()
        last_healthy = np.where(state.by_group["tainted"], -1, len(group))

        strength = excess / limit
        has_risen = sums[:, ACTUAL] > RISE * np.minimum(sums[:, EXPECTED], pairs.mean_loss * sums[:, POSITION])
        strength[:, LOSS + 1 :] *= has_risen[:, None]
        if self._has_variants:  # they share their outcome, so neighbouring outcomes say nothing
            strength[:, NAIVE : TRACKING + 1] = 0
        rivalry = None
        is_excused = np.zeros(len(strength), bool)
        if self._benchmark:
            learner.add_rivals(group, pairs.rivals)
            loss, benchmark = self._benchmark.add(group, counts, pairs.rivals, learner.lowest_levels)
            usual = learner.rival_factors[ended.group] * (sums[:, EXPECTED] / sums[:, POSITION])[:, None]
            rivalry = Rivalry(loss, usual[:, 0], benchmark, usual[:, 1])
            is_excused = rivalry.excuses(strength.max(axis=1), sums[:, POSITION])
        turns = list(self._follow(ended, excess, strength, is_excused, limits, pairs.sizes))

        for turned, turn in turns:
            last_healthy[turned] = min(last_healthy[turned], turn.row)
        is_new = ended.start[:, POSITION] >= since_before.take(ended.group)
        is_healthy = is_new & (ended.row <= last_healthy.take(ended.group))
        learner.add_stretches(cells, is_new, is_healthy, excess, limit)
        return Judged(excesses, turns, ended, rivalry)

    def end_breach(self, group: int) -> None:
        """For a segment that has fallen silent. If it comes back, it is judged afresh."""
        if self._state.episodes.pop(group, None):
            self._state.by_group["since"][group] = self._stretches.totals[group, POSITION]

    def forget(self, group: int) -> None:
        """Clears the place of a segment that has gone."""
        self._stretches.forget(slice(group, group + 1))
        if self._benchmark:
            self._benchmark.stretches.forget(slice(group, group + 1))
        self.learner.forget(group)

    def accept_present(self, position: int, overall_shift: float) -> float:
        """Ends every breach, and takes the level that it had for healthy. Returns the first group's shift in `LOSS`."""
        state = self._state
        totals = self._stretches.totals
        if not totals.size:
            return 0.0
        shifts = np.zeros_like(totals[:, SCORES])
        for group, episodes in state.episodes.items():
            sums = totals[group] - episodes[-1].opened
            if sums[POSITION] < episodes[-1].size:
                sums = totals[group] - episodes[-1].onset
            shifts[group] = sums[SCORES] / sums[POSITION] - overall_shift
        state.episodes.clear()
        state.by_group["since"][:] = totals[:, POSITION]
        self.learner.shift_means(shifts, position)
        return float(shifts[0, LOSS])

    def _follow(
        self, ended: EndedStretches, excess: Floats, strength: Floats, is_excused: Mask, limits: Limits, sizes: Sizes
    ) -> Iterator[tuple[int, Turn]]:
        """Only a group that has a breach, or a stretch past its limit, needs a closer look."""
        state = self._state
        since = state.by_group["since"]
        past_limit = (strength > 1).any(axis=1)
        for group in sorted(set(ended.group[past_limit].tolist()) | state.episodes.keys()):
            first, end = ended.group.searchsorted([group, group + 1])
            order = first + np.lexsort((-strength[first:end].max(axis=1), ended.row[first:end]))
            seen = GroupStretches(
                row=ended.row[order],
                start=ended.start[order],
                end=ended.end[order],
                excess=excess[order],
                strength=strength[order],
                limit=limits.limit[group, ended.level[order]],
                spread=limits.spread[group, ended.level[order]],
                hourly_pairs=state.by_group["last_day_pairs"][group] / 24,
                is_excused=is_excused[order],
            )
            episodes = state.episodes.pop(group, [])
            for turn in follow(episodes, seen, since[group], sizes):
                if turn.opened:
                    self.learner.taint(group, turn.opened.onset[ALL_PAIRS])
                elif not turn.is_escalation:
                    since[group] = turn.healthy_from
                yield group, turn
            if episodes:
                state.episodes[group] = episodes
