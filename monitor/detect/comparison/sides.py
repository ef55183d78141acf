"""Keeps the values of the compared field: which of them have a place, and which is the control."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from monitor.columns import Column, Rows, column, mix
from monitor.config import ModelConfig
from monitor.decode.batch import segment_column, segment_hash
from monitor.decode.spelling import spelling
from monitor.detect.groups import LONGEST_SILENCE, SILENCE
from monitor.store.comparison import SideState, TrialState
from monitor.windows.segments import NameFinder, segment_of

MOST_SIDES = 63  # each has a bit of a signed 64-bit number

FEWEST_PAIRS = 16  # a first variant that stays below this while another goes far past it was only tried out


class Design(NamedTuple):
    """What is compared with what."""

    fields: tuple[str, ...]
    by_id: bool
    control: tuple[str, ...]  # the fields' values in the baseline; empty if the config names none

    @property
    def field(self) -> str:
        return ",".join(self.fields)


def designs(model: ModelConfig) -> list[Design]:
    baseline = model.baseline.segment
    found = []
    for fields in model.slicings:
        by_id = fields == (model.variant,)
        if set(fields) == baseline.keys():
            found.append(Design(fields, by_id, tuple(spelling(baseline[name]) for name in fields)))
        elif by_id:
            found.append(Design(fields, by_id, ()))
    return found


class SideRegistry:
    def __init__(self, design: Design, most: int, state: TrialState) -> None:
        self._design = design
        self._most = min(most + 1, MOST_SIDES)
        self._state = state
        if design.control and not state.sides:
            parts = [segment_hash(value) for value in design.control]
            key = reduce(mix, np.array(parts)[:, None])  # as `admit` hashes a row
            self._add(int(key[0]), parts, dict(zip(parts, design.control, strict=True)))

    @property
    def challengers(self) -> dict[int, SideState]:
        return {key: side for key, side in self._state.sides.items() if key != self._state.control}

    def admit(self, pairs: Rows, find_names: NameFinder) -> Column:
        """Each row's side, or 0 if it has none. New values take the free places, first come, first served."""
        state = self._state
        parts = [column(pairs, segment_column(name), 0) for name in self._design.fields]
        hashes: Column = reduce(mix, parts)
        unknown = np.flatnonzero(~np.isin(hashes, [0, *state.sides]))
        firsts = np.sort(unknown[np.unique(hashes[unknown], return_index=True)[1]])
        for row in firsts[: max(self._most - len(state.sides), 0)].tolist():
            self._add(int(hashes[row]), [int(part[row]) for part in parts], find_names(int(pairs["event"][row])))

        for key, side in state.sides.items():
            times = pairs["time"][hashes == key]
            side.rows += len(times)
            side.last_time = float(times.max(initial=side.last_time))
        return np.where(np.isin(hashes, list(state.sides)), hashes, 0)

    def gone(self, now: float) -> list[int]:
        """The challengers that have been silent for long; for less long, if others may be waiting for a place."""
        silence = SILENCE if len(self._state.sides) >= self._most else LONGEST_SILENCE
        return [key for key, side in self.challengers.items() if side.last_time < now - silence]

    def successor(self, now: float) -> int | None:
        """The variant with the most pairs, if the one that was seen first cannot serve as the control."""
        state = self._state
        active = {key: side for key, side in self.challengers.items() if side.last_time >= now - SILENCE}
        if self._design.control or len(active) < 2:
            return None
        control = state.sides[state.control]
        largest = max(active, key=lambda key: active[key].rows)
        is_retired = control.last_time < now - SILENCE
        is_stray = control.rows < FEWEST_PAIRS and active[largest].rows > 2 * FEWEST_PAIRS
        return largest if is_retired or is_stray else None

    def _add(self, key: int, parts: list[int], found: dict[int, str]) -> None:
        """The first side is the control. `parts` has the hash of each field's value."""
        state = self._state
        names = {part: found.get(part, "?") for part in parts if part}
        segment = segment_of(self._design.fields, [names.get(part) for part in parts])
        taken = sum(side.bit for side in state.sides.values())
        lowest_free_bit = ~taken & (taken + 1)
        state.sides[key] = SideState(segment.value, lowest_free_bit, names)
        state.control = state.control or key
