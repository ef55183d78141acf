"""Keeps work that reads a whole store to a small share of the time."""

TIME_SHARE = 0.03
SPARE_SECONDS = 5.0  # that may be spent at once
SECONDS_A_ROW = 1e-6  # a rough cost


class Budget:
    """Costs are estimated rather than measured, so that the same events lead to the same work."""

    def __init__(self, now: float) -> None:
        self._paid_at = now  # when the work so far will have been only its share of the time

    def has_time(self, now: float) -> bool:
        return self._paid_at - now < SPARE_SECONDS / TIME_SHARE

    def spend(self, seconds: float, now: float) -> None:
        self._paid_at = max(self._paid_at, now) + seconds / TIME_SHARE
