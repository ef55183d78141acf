"""Compares each other value of a field with its control.

A *match* is one pair of a challenger and one of the control: of the same id for variants, or else neighbours in time.
All that follows sees only matches, so both sides have met the same hours, days and seasons in the same measure.

    pairs ─► matching ─┬─► blocks ─► estimates ─► verdicts
                       └─► canary ─► breaches
"""
