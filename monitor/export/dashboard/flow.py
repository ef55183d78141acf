"""The foot of the dashboard: do events arrive and meet, and is the daemon well?"""

from collections.abc import Callable, Sequence

from monitor import series
from monitor.export.dashboard.panels import Json, Query, Row, lines
from monitor.export.dashboard.queries import WINDOW, of_daemons, picked, rate
from monitor.pipeline.plan import Plan
from monitor.series import COUNTERS, GAUGES, TIMES, Series

_REGULAR = ("predictions", "outcomes", "pairs")  # the counters that grow when all is well


def flow_rows(plans: Sequence[Plan]) -> list[Row]:
    pipeline = [
        _events(),
        _share_with_outcomes(),
        _outcome_delay(),
        _rejections(),
        _irregular_events(),
        _waiting(),
        _pairs_in_window(plans),
        _silence(),
    ]
    return [Row("Pipeline", pipeline), Row("Monitor", _monitor(plans), across=4)]


def _legend(key: str) -> str:
    return "{{model}} " + key.replace("_", " ")


def _events() -> Json:
    about = "Predictions and outcomes taken in, and the pairs that they formed, per second."
    return lines("Events", about, "cps", [Query(rate(COUNTERS[key]), _legend(key)) for key in _REGULAR])


def _share_with_outcomes() -> Json:
    def share(amount: Callable[[Series], str]) -> str:
        real_pairs = f"{amount(COUNTERS['pairs'])} - {amount(COUNTERS['defaulted'])}"
        return f"({real_pairs}) / ({amount(COUNTERS['predictions'])} > 0)"

    queries = [Query(share(rate), _legend("recent")), Query(share(_total), _legend("ever"))]
    about = "Pairs with a real outcome for each prediction. The recent share passes 100% while outcomes catch up."
    return lines("Share of predictions with outcomes", about, "percentunit", queries)


def _total(source: Series) -> str:
    return f"sum by (model) ({picked(source)})"


def _outcome_delay() -> Json:
    buckets = rate(series.OUTCOME_DELAY._replace(name=f"{series.OUTCOME_DELAY.name}_bucket"), by="model, le")
    queries = [Query(f"histogram_quantile({percent / 100}, {buckets})", _legend(f"p{percent}")) for percent in (50, 95)]
    about = "Time from a prediction to its first real outcome, interpolated within the histogram's buckets."
    return lines("Outcome delay", about, "s", queries)


def _rejections() -> Json:
    query = Query(rate(series.REJECTED, by="model, reason"), "{{model}} {{reason}}")
    about = "Rows rejected per second, by cause. The status page shows the latest ones."
    return _without_zeros(lines("Rejections", about, "cps", [query]))


def _irregular_events() -> Json:
    irregular = {key: counter for key, counter in COUNTERS.items() if key not in _REGULAR}
    queries = [Query(rate(counter), _legend(key)) for key, counter in irregular.items()]
    meanings = "\n".join(f"- {key.replace('_', ' ')}: {counter.help}" for key, counter in irregular.items())
    return _without_zeros(lines("Irregular events", f"Per second.\n\n{meanings}", "cps", queries))


def _waiting() -> Json:
    queries = [Query(_total(gauge), _legend(key)) for key, gauge in GAUGES.items()]
    return lines("Waiting to be paired", " ".join(gauge.help for gauge in GAUGES.values()), "short", queries)


def _pairs_in_window(plans: Sequence[Plan]) -> Json:
    queries = [Query(f"max by (model) ({picked(series.SAMPLES, WINDOW)})", "{{model}}")]
    if any(configured.metric.excludes for plan in plans for configured in plan.metrics):
        excluded = f"max by (model, metric) ({picked(series.EXCLUDED_SAMPLES, WINDOW)})"
        queries.append(Query(excluded, "{{model}} left out of {{metric}}"))
    about = "What the metrics rest on, and what a guard left out."
    return _without_zeros(lines("Pairs in the window", about, "short", queries))


def _silence() -> Json:
    keys = ("last_prediction", "last_outcome")
    queries = [Query(f"time() - max by (model) ({picked(TIMES[key])})", _legend(key)) for key in keys]
    return lines("Silence", "Time since the latest prediction, and the latest real outcome, arrived.", "s", queries)


def _monitor(plans: Sequence[Plan]) -> list[Json]:
    backlog = Query(_total(series.UNPROCESSED), "{{model}}")
    cpu = _by_daemon(f"rate({of_daemons('process_cpu_seconds_total')}[$__rate_interval])")
    memory = _by_daemon(of_daemons("process_resident_memory_bytes"))
    disk = _by_daemon(of_daemons(series.DISK_FREE.name))
    panels = [
        lines("Backlog", "Accepted events that the metrics still lack.", "short", [backlog]),
        lines("CPU", "The daemon's CPU time; 100% is one core.", "percentunit", [cpu]),
        lines("Memory", "The daemon's resident memory.", "bytes", [memory]),
        lines("Free disk", series.DISK_FREE.help, "bytes", [disk]),
    ]
    if any(plan.config.sources for plan in plans):
        lag = Query(f"max by (model) ({picked(series.SOURCE_LAG)})", "{{model}}")
        about = "How long ago the topics, files or queries were last read in full."
        panels.append(lines("Source lag", about, "s", [lag]))
    return panels


def _by_daemon(expr: str) -> Query:
    """A line for each daemon of the picked models. Other programs export `process_` series too."""
    return Query(f"{expr} and on (job, instance) {picked(series.SAMPLES)}", "{{instance}}")


def _without_zeros(panel: Json) -> Json:
    """Keeps series that are always 0 off the legend. Their lines stay, so that a quiet panel does not look broken."""
    zero = {"id": "byValue", "options": {"reducer": "allIsZero", "op": "gte", "value": 0}}
    hidden = {"id": "custom.hideFrom", "value": {"legend": True, "tooltip": True, "viz": False}}
    panel["fieldConfig"]["overrides"].append({"matcher": zero, "properties": [hidden]})
    return panel
