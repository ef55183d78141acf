"""The foot of the dashboard: do events arrive and meet, and is the daemon well?"""

from collections.abc import Sequence

from monitor.export.counters import COUNTERS, GAUGES, TIMES
from monitor.export.dashboard.panels import Json, Query, Row, lines
from monitor.export.dashboard.queries import TARGETS, WINDOW, rate, series
from monitor.pipeline.plan import Plan

_REGULAR = ("predictions", "outcomes", "pairs")


def flow_rows(plans: Sequence[Plan]) -> list[Row]:
    return [Row("Pipeline", _pipeline(plans)), Row("Monitor", _monitor() + _sources(plans), across=4)]


def _pipeline(plans: Sequence[Plan]) -> list[Json]:
    def total(key: str) -> str:
        return f"sum by (model) ({series(COUNTERS[key].name)})"

    def recent(key: str) -> str:
        return rate(COUNTERS[key].name)

    def named(key: str) -> str:
        return "{{model}} " + key.replace("_", " ")

    delays = rate("model_outcome_delay_seconds_bucket", "model, le")
    irregular = [key for key in COUNTERS if key not in _REGULAR]
    in_window = [Query(f"max by (model) ({series('model_samples', WINDOW)})", "{{model}}")]
    if any(configured.metric.excludes for plan in plans for configured in plan.metrics):
        excluded = f"max by (model, metric) ({series('model_excluded_samples', WINDOW)})"
        in_window.append(Query(excluded, "{{model}} left out of {{metric}}"))
    return [
        lines(
            "Events",
            "Predictions and outcomes taken in, and the pairs that they formed, per second.",
            "cps",
            [Query(recent(key), named(key)) for key in _REGULAR],
        ),
        lines(
            "Share of predictions with outcomes",
            "Pairs with a real outcome for each prediction. The recent share passes 100% while outcomes catch up.",
            "percentunit",
            [
                Query(f"({of('pairs')} - {of('defaulted')}) / ({of('predictions')} > 0)", named(span))
                for of, span in ((recent, "recent"), (total, "ever"))
            ],
        ),
        lines(
            "Outcome delay",
            "Time from a prediction to its first real outcome, interpolated within the histogram's buckets.",
            "s",
            [Query(f"histogram_quantile({share / 100}, {delays})", named(f"p{share}")) for share in (50, 95)],
        ),
        _without_zeros(
            lines(
                "Rejections",
                "Rows rejected per second, by cause. The status page shows the latest ones.",
                "cps",
                [Query(rate("model_rejected_events_total", "model, reason"), "{{model}} {{reason}}")],
            )
        ),
        _without_zeros(
            lines(
                "Irregular events",
                "Per second.\n\n" + "\n".join(f"- {key.replace('_', ' ')}: {COUNTERS[key].help}" for key in irregular),
                "cps",
                [Query(recent(key), named(key)) for key in irregular],
            )
        ),
        lines(
            "Waiting for the other half",
            " ".join(gauge.help for gauge in GAUGES.values()),
            "short",
            [Query(f"sum by (model) ({series(gauge.name)})", named(key)) for key, gauge in GAUGES.items()],
        ),
        _without_zeros(
            lines("Pairs in the window", "What the metrics rest on, and what a guard left out.", "short", in_window)
        ),
        lines(
            "Silence",
            "Time since the latest prediction, and the latest real outcome, arrived.",
            "s",
            [
                Query(f"time() - max by (model) ({series(TIMES[key].name)})", named(key))
                for key in ("last_prediction", "last_outcome")
            ],
        ),
    ]


def _monitor() -> list[Json]:
    def of_daemons(expr: str) -> list[Query]:
        """Other programs export `process_` series too."""
        return [Query(f"{expr} and on (job, instance) {series('model_samples')}", "{{instance}}")]

    backlog = f"sum by (model) ({series('model_monitor_unprocessed_events')})"
    cpu = f"rate(process_cpu_seconds_total{{{TARGETS}}}[$__rate_interval])"
    memory, disk = (
        f"{name}{{{TARGETS}}}" for name in ("process_resident_memory_bytes", "model_monitor_disk_free_bytes")
    )
    return [
        lines("Backlog", "Accepted events that the metrics still lack.", "short", [Query(backlog, "{{model}}")]),
        lines("CPU", "The daemon's CPU time; 100% is one core.", "percentunit", of_daemons(cpu)),
        lines("Memory", "The daemon's resident memory.", "bytes", of_daemons(memory)),
        lines("Free disk", "Free space on the data folder's disk.", "bytes", of_daemons(disk)),
    ]


def _sources(plans: Sequence[Plan]) -> list[Json]:
    if not any(plan.config.sources for plan in plans):
        return []
    lag = Query(f"max by (model) ({series('model_monitor_source_lag_seconds')})", "{{model}}")
    return [lines("Source lag", "How long ago the Kafka topics or the files were last read in full.", "s", [lag])]


def _without_zeros(panel: Json) -> Json:
    """Keeps series that are always 0 off the legend. Their lines stay, so that a quiet panel does not look broken."""
    zero = {"id": "byValue", "options": {"reducer": "allIsZero", "op": "gte", "value": 0}}
    hidden = {"id": "custom.hideFrom", "value": {"legend": True, "tooltip": True, "viz": False}}
    panel["fieldConfig"]["overrides"].append({"matcher": zero, "properties": [hidden]})
    return panel
