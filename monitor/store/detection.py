"""The stored state of the detection. `monitor.detect` says what it means, and changes it in place."""

import math

from msgspec import Struct, field

from monitor.columns import Column, Rows
from monitor.store.comparison import TrialState
from monitor.store.periods import PeriodState
from monitor.store.records import Record, Slots, empty_column


class Breach(Struct, kw_only=True):
    """One alert's condition holding for one segment. Its text and its numbers are as they stood when it opened."""

    alert: str
    severity: str = "warning"
    field: str = ""
    segment: str = ""
    feature: str = ""
    symptom: str = ""
    onset: float  # an estimate of when the fault began
    opened_at: float
    closed_at: float | None = None
    text: str
    value: float | None = None
    baseline: float | None = None
    samples: float = 0.0


class BreachHistory(Record, tag="breach history"):
    """The breaches above `info` that the model's own detector does not hold: those of windows, and of replicas."""

    of_windows: list[Breach] = []
    of_replicas: list[Breach] = []
    unjudged_since: float | None = None  # while the model has pairs, and no alert that pages can judge them


class GroupState(Struct):
    slots: Slots
    names: dict[int, str]


# The loss of pairs.


class Fit(Struct):
    """The expected loss as a curve over the signal, and the mean of each quantity that scores are made from."""

    signals: Column
    losses: Column
    power: float  # of the curve beyond its last signal
    means: dict[str, float]
    mean_loss: float  # the plain mean, for people
    calibration: float = 1.0  # times the curve gives the plain mean


class ScorerState(Struct):
    sample: Rows = {}
    sampled: int = 0  # the pairs that `sample` stands for
    fitted_at: int = 0
    fit: Fit | None = None
    offsets: Column = field(default_factory=empty_column)
    last_outcomes: Column = field(default_factory=empty_column)
    last_signal: float = 0.0


class HistorySpan(Struct):
    """What was learned from the pairs between two positions."""

    start: int
    end: int
    sums: dict[str, Column]


class CycleState(Struct):
    history: list[HistorySpan] = []
    period: dict[str, Column] = {}
    utc_offset: float = 0.0


class StretchState(Struct):
    totals: Column = field(default_factory=empty_column)
    marks: Column = field(default_factory=empty_column)


class Episode(Struct):
    """What it takes to tell when an open breach has ended."""

    score: int
    size: int
    onset: Column  # totals
    opened: Column
    base: float | None = None  # of an escalation: the excess before it
    is_excused: bool = False  # whether a benchmark accounts for it so far. It is then neither paged nor learned from


class HeldLimits(Struct):
    """By group, level and score."""

    active: Column = field(default_factory=empty_column)
    noted: Column = field(default_factory=empty_column)
    noted_at: Column = field(default_factory=empty_column)  # the group's position


class WatchState(Struct):
    held_limits: HeldLimits = field(default_factory=HeldLimits)
    stretches: StretchState = field(default_factory=StretchState)
    benchmark: StretchState = field(default_factory=StretchState)
    history: list[HistorySpan] = []
    period: dict[str, Column] = {}
    by_group: dict[str, Column] = {}
    peaks: Column = field(default_factory=empty_column)
    episodes: dict[int, list[Episode]] = {}
    all_score: float = 0.0


class LossState(Struct):
    periods: PeriodState = field(default_factory=PeriodState)
    scorer: ScorerState = field(default_factory=ScorerState)
    cycle: CycleState = field(default_factory=CycleState)
    groups: dict[str, GroupState] = {}  # by slicing
    watches: dict[str, WatchState] = {}  # by slicing; all pairs together have the name ""
    suspects: int = 0  # the period's pairs that a broken input or an earlier model made
    old_model_until: float = -math.inf
    sign: int = 1  # the task's `loss_sign`, under which all this was learned
    breaches: list[Breach] = []


# Predictions and features.


class RangeState(Struct):
    """The lowest and the highest signal."""

    days: list[tuple[float, float]] = []  # of the latest healthy ones
    today: tuple[float, float] = (math.inf, -math.inf)
    is_tainted: bool = False  # whether the predictions have had a breach today


class InputState(Struct):
    periods: PeriodState = field(default_factory=PeriodState)
    days: int = 0
    day_rows: int = 0  # of the last whole day
    groups: dict[str, GroupState] = {}
    last_values: dict[str, dict[str, Column]] = {}  # by slicing, then column
    runs: dict[str, dict[str, Rows]] = {}  # by slicing, then symptom and column
    range: RangeState = field(default_factory=RangeState)
    breaches: list[Breach] = []


# Canaries and variants.


class ComparisonState(Struct):
    trials: dict[str, TrialState] = {}  # by field
    corrected: float = 0.0  # the weight of the corrections that the trials lack
    breaches: list[Breach] = []


# Predictions that have not settled.


class CohortState(Struct):
    """Days and hours count from 1970."""

    setting: str = ""  # a fingerprint of the config that the counts depend on
    cohorts: Rows = {}  # by `day`: the `count` of its predictions, and the `risk` of a miss that they claim
    misses: Rows = {}  # their `count`, by the `hour` of the outcome and the `day` of the prediction
    kept_from: int = -(1 << 40)  # a day
    judged_until: float = -1e18
    reset_at: float = -1e18  # when the last reset of the baseline ended a breach
    backfilled_at: float = -math.inf  # the last arrival of old rows
    is_judging: bool = False
    found_at: float | None = None  # when the open breach was, on the daemon's clock
    has_paged: bool = False  # whether it has
    breaches: list[Breach] = []


# All of them.


class ArrivalDay(Struct):
    day: int  # since 1970
    rows: int = 0
    late: int = 0
    corrected: float = 0.0  # the weight of the corrections that came
    lag: float = math.inf  # of the clock behind the arrivals, at its end


class ClockState(Struct):
    """Of one kind of row: pairs or predictions."""

    time: float = -math.inf  # the latest that a judged row had
    arrival: float = -math.inf  # of the last judged row
    leapt_at: float = -math.inf  # the arrival at which `time` last gained much on it, as in a backfill
    backfilled_at: float = -math.inf  # the latest arrival of a backfill's pair that was then corrected
    quiet_until: float = -math.inf  # no new breach pages before this, since more corrections are likely
    arrivals: list[ArrivalDay] = []  # the last two days on which rows came
    judged: int = 0
    late: int = 0  # rows that came too late to be judged or were corrected in bulk, since the last relearning
    reset_at: float | None = None  # `time` at the last reset of the baseline
    amended: int = 0  # corrected pairs of a backfill that do not count as `late` yet
    amended_weight: float = 0.0


class DetectorState(Struct):
    pair_clock: ClockState = field(default_factory=ClockState)
    prediction_clock: ClockState = field(default_factory=ClockState)
    loss: LossState = field(default_factory=LossState)
    inputs: InputState = field(default_factory=InputState)
    comparison: ComparisonState = field(default_factory=ComparisonState)
    cohorts: CohortState = field(default_factory=CohortState)
    earlier: list[Breach] = []  # closed, and from rows that had expired when the rest was learned again


class DetectionRecord(Record, tag="detection"):
    """In the model's own ledger. One detector reads all the model's streams."""

    state: DetectorState = field(default_factory=DetectorState)
    through: dict[str, int] = {}  # by a stream's identity: the last `seq` that `state` holds
