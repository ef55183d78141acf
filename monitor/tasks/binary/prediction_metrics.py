"""Binary metrics that need no outcome, so they are measured on the windows of predictions."""

from functools import partial

from monitor.columns import Floats
from monitor.metrics.registry import SHARE, Metrics
from monitor.tasks.binary.pairs import decisions
from monitor.windows.accumulators import Table
from monitor.windows.accumulators.sums import Mean, mean

METRICS = Metrics()


@METRICS.add(
    formula="positive decisions / all",
    unit="ratio",
    better="none",
    range=SHARE,
    needs=lambda model: [Mean(f"positive_decisions({model.threshold})", partial(decisions, threshold=model.threshold))],
)
def positive_decision_ratio(chosen: Table) -> Floats:
    """Share of predictions that were a positive decision. It needs no outcomes."""
    return mean(chosen)
