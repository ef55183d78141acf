import math

from monitor.export.families import Families
from monitor.join.delays import DELAY_BOUNDS, delay_key, total_delay


def add_delays(families: Families, counts: dict[str, int], labels: dict[str, str]) -> None:
    within = {bound: counts.get(delay_key(bound), 0) for bound in (*DELAY_BOUNDS, math.inf)}
    help = "Time from a prediction to its first real outcome."
    families.add_histogram("model_outcome_delay_seconds", help, within, total_delay(counts), labels)
