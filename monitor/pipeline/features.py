"""Which events were stored with each feature. In the others it is not missing: the config did not list it."""

from collections.abc import Callable, Sequence

import numpy as np

from monitor.columns import Ints, Mask
from monitor.store.records import Gap, Listing


def is_listed(listing: Listing, seqs: Ints) -> Mask:
    listed = seqs > listing.since
    for gap in listing.gaps:
        listed &= (seqs <= gap.after) | (seqs > (np.inf if gap.through is None else gap.through))
    return listed


def update_listings(
    listings: dict[str, Listing], features: Sequence[str], seq: int, has_baseline: Callable[[Listing], bool]
) -> dict[str, Listing]:
    """The listings once the config has these `features`, which holds for the events after `seq`.

    A feature that is listed again takes up its old baseline, if it has one.
    """
    updated = {name: Listing(seq) for name in features}
    for name, listing in listings.items():
        was_listed = not listing.gaps or listing.gaps[-1].through is not None
        if was_listed == (name in features):
            updated[name] = listing
        elif was_listed:
            updated[name] = Listing(listing.since, [*listing.gaps, Gap(seq)])
        elif has_baseline(listing):
            updated[name] = Listing(listing.since, [*listing.gaps[:-1], Gap(listing.gaps[-1].after, seq)])
    return updated
