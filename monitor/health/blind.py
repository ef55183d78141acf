"""The conditions under which the monitor cannot see, so that its silence is never taken for health.

Each is one function with a `@condition` entry. Its series, its Prometheus rule, its warning on the status page and its
effect on the model's state all follow from that entry.
"""

from collections.abc import Iterator
from typing import Any

from monitor.config import ModelConfig
from monitor.config.values import DAY, HOUR, MINUTE
from monitor.health.condition import CONDITIONS, Condition, Finding, condition
from monitor.health.observation import FAILURES_OF, Observation
from monitor.join.losses import latest_loss
from monitor.pipeline.plan import Plan
from monitor.pipeline.source_status import FAULTS
from monitor.store.folder import RESERVE_BYTES

DEFAULT_MAX_SILENCE = DAY + HOUR  # a model that runs once a day, give or take an hour, is not silent
MAX_UNJUDGED = 2 * DAY  # beyond the baseline's own span. A model with a pair an hour is judged by then
MAX_REPORT_AGE = 2 * MINUTE  # each scrape asks for a report, but may have to show that of the one before
MAX_SOURCE_LAG = 5 * MINUTE  # a second or two is normal, and a restart or a rebalance takes well under this
LOW_DISK_BYTES = 4 * RESERVE_BYTES
DISK_FILLING = "ModelMonitorDiskFilling"

# Rejections and leakage should not happen at all, so only a stray share passes. Some outcomes are always unmatched or
# late, so those count once they are the majority. The minimum counts keep one odd event in quiet traffic from alerting.
MAX_REJECTED_SHARE = 0.01
MIN_REJECTED = 5
MAX_LEAKED_SHARE = 0.01
MAX_DROPPED_SHARE = 0.2  # of conflicts, and of outcomes after `max_delay`: retries and stragglers cause a few
MAX_LOST_SHARE = 0.5
MIN_EVENTS_FOR_LOST_SHARE = 10


def conditions_of(model: ModelConfig) -> list[Condition]:
    return [one for one in CONDITIONS if one.applies(model)]


@condition(
    "ModelMonitorCannotStore",
    text="Events cannot be stored or joined. See the monitor's log, and whether its disk is full.",
    among="each",
    severity="critical",
    pending_for=2 * MINUTE,
)
def _cannot_store(seen: Observation) -> Iterator[Finding]:
    """A model's monitor cannot store events."""
    failure = seen.intake.storage_failure
    yield Finding(bool(failure), cause=failure)
    replicas = seen.fleet.replicas if seen.fleet else {}
    for address, replica in replicas.items():
        cause = f"The replica {address} cannot store events."
        yield Finding(bool(replica.storage_failure), cause=cause, labels={"replica": address})


@condition(
    DISK_FILLING,
    text=f"A disk that holds the monitor's data has under {LOW_DISK_BYTES >> 20} MiB left, and will soon be full.",
    pending_for=15 * MINUTE,
)
def _disk_filling(seen: Observation) -> Iterator[Finding]:
    """A model's monitor is running out of disk."""
    yield Finding(seen.disk_free < LOW_DISK_BYTES)


@condition(
    "ModelValuesStale",
    text="The monitor is behind: the model's values and verdicts are {value} old.",
    unit="seconds",
    among="each",
    severity="critical",
)
def _values_stale(seen: Observation) -> Iterator[Finding]:
    """A model's values are out of date."""
    age = max(seen.now - seen.report.at, 0.0)
    yield Finding(age > MAX_REPORT_AGE and not seen.intake.storage_failure, age)


@condition(
    "ModelEventsSetAside",
    text="An accepted event could not be processed, and was set aside {value} ago. The monitor's log says why.",
    unit="seconds",
    pending_for=0,
)
def _events_set_aside(seen: Observation) -> Iterator[Finding]:
    """A model's events have been set aside."""
    last = seen.report.times.get("last_set_aside")
    if last:
        yield Finding(seen.now - last < HOUR, seen.now - last)


@condition(
    "ModelSourceDown",
    text="The topics, files or queries cannot be read. The monitor's status page and its log say why.",
    severity="critical",
    applies=lambda model: bool(model.sources),
)
def _source_down(seen: Observation) -> Iterator[Finding]:
    """A model's monitor cannot read its source."""
    errors = [one.source.error for one in seen.intakes if one.source.error]
    yield Finding(bool(errors), cause=min(errors, default=None))


@condition(
    "ModelSourceBehind",
    text="The monitor has not caught up with its source for {value}.",
    unit="seconds",
    pending_for=10 * MINUTE,
    applies=lambda model: bool(model.sources),
)
def _source_behind(seen: Observation) -> Iterator[Finding]:
    """A model's monitor is behind its source."""
    lag = max((one.source.behind or 0.0 for one in seen.intakes if not one.source.error), default=0.0)
    yield Finding(lag > MAX_SOURCE_LAG, lag)


@condition(
    "ModelSourceLostLines",
    text="Files went out of reach before they were read. The monitor's status page and its log name them.",
    pending_for=0,
    applies=lambda model: bool(model.file_patterns),
)
def _source_lost_lines(seen: Observation) -> Iterator[Finding]:
    """A model's monitor has lost lines of its files."""
    causes = [one.source.recent_gap for one in seen.intakes if one.source.recent_gap]
    yield Finding(bool(causes), cause=min(causes, default=None))


@condition(
    "ModelSourceMisconfigured",
    text="The topics have the fault {cause}. The monitor's status page and its log say what to change.",
    labels=("cause",),
    applies=lambda model: bool(model.kafka),
)
def _source_misconfigured(seen: Observation) -> Iterator[Finding]:
    """A model's Kafka set-up loses pairs."""
    found = {fault: cause for one in seen.intakes for fault, cause in one.source.faults.items()}
    for fault in FAULTS:
        yield Finding(fault in found, cause=found.get(fault), labels={"cause": fault})


@condition("ModelFleetIncomplete", text="The merger lacks a replica or a partition.", pending_for=10 * MINUTE)
def _fleet_incomplete(seen: Observation) -> Iterator[Finding]:
    """A model's fleet-wide values lack a replica or a partition."""
    if seen.fleet:
        yield Finding(bool(seen.fleet.missing_replicas or seen.fleet.missing_partitions))


# Silence is judged among `all` daemons, since one that gets no share of the traffic is no sign that it has stopped.
# It has been waited for already, so its alerts fire at once.
_SILENCE: dict[str, Any] = {"unit": "seconds", "among": "all", "pending_for": 0, "keep_firing_for": 5 * MINUTE}


def _max_silence(plan: Plan, since: float) -> float:
    """The default for the silence that began then. It lasts until each of the model's queries has run again."""
    next_runs = (source.schedule.next_after(since, plan.zone) for source in plan.config.sql_sources)
    return max([DEFAULT_MAX_SILENCE, *(run + HOUR - since for run in next_runs)])


@condition("ModelPredictionsStopped", text="No prediction has arrived for {value}.", **_SILENCE)
def _predictions_stopped(seen: Observation) -> Iterator[Finding]:
    """A model's predictions have stopped arriving."""
    plan = seen.report.plan
    last = seen.report.times.get("last_prediction")
    limit = plan.config.max_silence.predictions or _max_silence(plan, last or seen.started_at)
    if last:
        yield Finding(seen.now - last > limit, seen.now - last)
    elif seen.now - seen.started_at > limit:
        yield Finding(True, seen.now - seen.started_at)


@condition("ModelOutcomesStopped", text="No outcome has arrived for {value}.", **_SILENCE)
def _outcomes_stopped(seen: Observation) -> Iterator[Finding]:
    """A model's outcomes have stopped arriving."""
    plan = seen.report.plan
    model = plan.config
    last = seen.report.times.get("last_outcome")
    first_prediction = seen.report.times.get("first_prediction")
    if last:
        limit = model.max_silence.outcomes or _max_silence(plan, last)
        yield Finding(seen.now - last > limit, seen.now - last)
    elif first_prediction:
        # The first outcomes may take all of `max_delay`.
        limit = model.max_silence.outcomes or max(model.max_delay, _max_silence(plan, first_prediction))
        if seen.now - first_prediction > limit:
            yield Finding(True, seen.now - first_prediction)


@condition(
    "ModelNotJudged",
    text="The model gets traffic, but for {value} no alert that pages has had enough pairs to judge it.",
    unit="seconds",
    among="all",
)
def _not_judged(seen: Observation) -> Iterator[Finding]:
    """A model gets traffic, but cannot be judged."""
    report = seen.report
    since = report.history.unjudged_since
    max_silence = report.plan.config.max_silence.predictions or DEFAULT_MAX_SILENCE
    has_traffic = seen.now - report.times.get("last_prediction", 0.0) <= max_silence
    if since:
        waited = seen.now - since
        yield Finding(has_traffic and waited > MAX_UNJUDGED + report.plan.config.baseline.first.seconds, waited)


@condition("ModelEventsRejected", text="{value} of the latest events were rejected.", unit="share")
def _events_rejected(seen: Observation) -> Iterator[Finding]:
    """A model's events are being rejected."""
    rejected = seen.recent["rejected"]
    # An event may hold a prediction and an outcome. Replicas of 0.1.0 count only those.
    accepted = seen.recent["events"] or max(seen.recent["predictions"], seen.recent["outcomes"])
    share = _share(rejected, rejected + accepted)
    yield Finding(share > MAX_REJECTED_SHARE and rejected >= MIN_REJECTED, share)


@condition(
    "ModelOutcomesUnmatched",
    text="{value} of the latest outcomes found no prediction. Do both carry the same id?",
    unit="share",
    pending_for=10 * MINUTE,
)
def _outcomes_unmatched(seen: Observation) -> Iterator[Finding]:
    """A model's outcomes find no prediction."""
    outcomes = seen.recent["outcomes"]
    # An old outcome that expires leaves the first count as it enters the second, so only new ones add to the sum.
    share = _share(seen.recent["pending_outcomes"] + seen.recent["expired_outcomes"], outcomes)
    yield Finding(share > MAX_LOST_SHARE and outcomes >= MIN_EVENTS_FOR_LOST_SHARE, share)


@condition(
    "ModelPredictionsConflict",
    text="{value} of the latest predictions were dropped, because their id already had another. To have each scored, "
    "give it a `timestamp` of its own, or name the `variant` or the further `id` fields that tell them apart.",
    unit="share",
)
def _predictions_conflict(seen: Observation) -> Iterator[Finding]:
    """A model's predictions are dropped as conflicts."""
    yield _dropped(seen, "conflicts")


@condition(
    "ModelIdsOverused",
    text="{value} of the latest events were dropped, because their id has too many within `max_delay`. "
    "Add the time or the request to the `id`, or shorten `max_delay`.",
    unit="share",
)
def _ids_overused(seen: Observation) -> Iterator[Finding]:
    """A model's events are dropped because too many share an id."""
    yield _dropped(seen, "excess")


@condition(
    "ModelPredictionsExpired",
    text="{value} of the latest predictions expired before their outcome came. "
    "Raise `max_delay` above the longest wait, such as the forecast horizon.",
    unit="share",
)
def _predictions_expired(seen: Observation) -> Iterator[Finding]:
    """A model's outcomes come later than its max_delay."""
    counts = seen.report.counts
    is_wait_known = seen.report.plan.config.max_silence.outcomes and not counts.get("outcomes")
    if counts.get("expired_predictions", 0) >= MIN_EVENTS_FOR_LOST_SHARE and not (counts.get("pairs") or is_wait_known):
        yield Finding(True, 1.0)
    else:
        yield _dropped(seen, "expired")


@condition(
    "ModelPairsTooOld",
    text="{value} of the latest pairs were too old for every time window.",
    unit="share",
    pending_for=10 * MINUTE,
)
def _pairs_too_old(seen: Observation) -> Iterator[Finding]:
    """A model's pairs arrive too old for its time windows."""
    pairs = seen.recent["pairs"]
    share = _share(seen.recent["late_pairs"], pairs)
    yield Finding(share > MAX_LOST_SHARE and pairs >= MIN_EVENTS_FOR_LOST_SHARE, share)


@condition(
    "ModelOutcomeLeakage",
    text="In {value} of the latest pairs, the outcome is stamped earlier than the prediction. "
    "That is leakage, or a clock is wrong.",
    unit="share",
)
def _outcome_leakage(seen: Observation) -> Iterator[Finding]:
    """A model's outcomes are stamped earlier than their predictions."""
    share = _share(seen.recent["leaks"], seen.recent["pairs"])
    yield Finding(share > MAX_LEAKED_SHARE, share)


@condition(
    "ModelMetricFailing",
    text="The metric {metric} raises, or returns nonsense. The monitor's log says how.",
    labels=("metric",),
    applies=lambda model: bool(model.custom_metrics),
)
def _metric_failing(seen: Observation) -> Iterator[Finding]:
    """A model's own metric is failing."""
    for name in seen.report.plan.config.custom_metrics:
        yield Finding(seen.recent[FAILURES_OF + name] > 0, labels={"metric": name})


def _dropped(seen: Observation, cause: str) -> Finding:
    lost, among = latest_loss(seen.report.counts, cause)
    share = _share(lost, among)
    return Finding(share > MAX_DROPPED_SHARE and lost >= MIN_REJECTED, share)


def _share(part: float, whole: float) -> float:
    """`part` as a share of `whole`, from 0 to 1."""
    return min(max(part / whole, 0.0), 1.0) if whole else 0.0
