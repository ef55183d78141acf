"""How far a detector has come in its stream of rows. `monitor.detect.periods` changes it in place."""

from msgspec import Struct


class PeriodState(Struct):
    """Positions count the rows that have been judged."""

    position: int = 0
    start: int = 0
    doubles_from: int = 0
    doubles_at: int = 32
    time: float = 0.0  # of the last row
    day_start: int = 0
