"""What a detector has found so far: all that the alerts, the page and a merger need of it."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from monitor.detect.comparison.runs import Run
from monitor.detect.comparison.verdicts import Estimate
from monitor.store.detection import Breach


class Findings(Struct, kw_only=True, frozen=True):
    """Replicas send these to their merger by the names of the fields."""

    breaches: list[Breach] = []  # open and closed
    current: list[Breach] = []  # the open ones that tell of the present, and not of a backfill's past
    judges_pairs: bool = False
    judges_inputs: bool = False
    judges_cohorts: bool = False
    is_mature: bool = False  # whether it has seen the week that it takes to judge more than gross faults
    pairs: int = 0  # judged so far
    segments: int = 0  # that have enough history to be judged
    estimates: list[Estimate] = []  # of canaries and variants against their control
    run: Run | None = None  # for the merger to compare

    def only_comparisons(self) -> "Findings":
        """For a model whose own alerts replace the detector's."""
        return Findings(estimates=self.estimates, run=self.run)

    def withheld(self) -> "Findings":
        """For a time when events are missing: no breach is news, and nothing is judged."""
        return replace(self, current=[], judges_pairs=False, judges_inputs=False, judges_cohorts=False)


def pool_findings(of_replicas: Sequence[Findings]) -> Findings:
    """Each replica judges its own share of the traffic, and a breach in any of them counts."""
    return Findings(
        breaches=[breach for one in of_replicas for breach in one.breaches],
        current=[breach for one in of_replicas for breach in one.current],
        judges_pairs=any(one.judges_pairs for one in of_replicas),
        judges_inputs=any(one.judges_inputs for one in of_replicas),
        judges_cohorts=any(one.judges_cohorts for one in of_replicas),
        is_mature=any(one.is_mature for one in of_replicas),
        pairs=sum(one.pairs for one in of_replicas),
        segments=max((one.segments for one in of_replicas), default=0),
        estimates=[estimate for one in of_replicas for estimate in one.estimates],
    )
