"""A detector's list of breaches, and the names of the alerts that they raise."""

from msgspec.structs import replace

from monitor.config import ModelConfig
from monitor.store.detection import Breach
from monitor.windows.segments import Segment

WORSE = "ModelWorse"
MUCH_WORSE = "ModelMuchWorse"
PREDICTIONS_BROKEN = "ModelPredictionsBroken"
FEATURE_BROKEN = "ModelFeatureBroken"
CANARY_WORSE = "ModelCanaryWorse"
COHORTS_WORSE = "ModelYoungCohortsWorse"

MOST_KEPT = 2000  # years of them, unless hundreds of segments break at once


class BreachList:
    """In the order of their opening. Those of a slicing or a feature that the config no longer lists lie dormant."""

    def __init__(self, entries: list[Breach], model: ModelConfig) -> None:
        self.entries = entries
        self._fields = {"", *map(",".join, model.slicings)}
        self._features = {"", *model.features}
        self.changes = 0  # since this object was made

    @property
    def watched(self) -> list[Breach]:
        return [breach for breach in self.entries if breach.field in self._fields and breach.feature in self._features]

    @property
    def open(self) -> list[Breach]:
        return [breach for breach in self.watched if breach.closed_at is None]

    @property
    def closed(self) -> list[Breach]:
        """With the dormant ones, whose end nobody knows."""
        still_open = set(map(id, self.open))
        ended = [breach for breach in self.entries if id(breach) not in still_open]
        return [replace(one, closed_at=one.opened_at) if one.closed_at is None else one for one in ended]

    def add(self, breach: Breach) -> None:
        self.entries.append(breach)
        self.changes += 1
        self.entries[:] = trimmed(self.entries)

    def close(self, at: float, segment: Segment | None = None, **fields: str) -> None:
        """Closes the open breaches: all of them, or those of this segment and with these values in their fields."""
        for breach in self.open:
            is_of_segment = segment in (None, (breach.field, breach.segment))
            if is_of_segment and all(getattr(breach, name) == value for name, value in fields.items()):
                breach.closed_at = at
                self.changes += 1


def trimmed(breaches: list[Breach]) -> list[Breach]:
    """The latest, and any earlier ones that are still open."""
    return [one for one in breaches[:-MOST_KEPT] if one.closed_at is None] + breaches[-MOST_KEPT:]


def where(segment: Segment) -> str:
    """The words that place a breach's text in its segment."""
    return f" for {segment.field} {segment.value}" if segment.field else ""
