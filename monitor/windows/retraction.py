"""Takes corrected pairs out of a pane's tables, for as long as that leaves no trace of them.

Subtraction keeps the rounding error of what it removes: 1e18 + 1 + 1 − 1e18 is 0. So each table has a second one with
its *wear*: by group, the magnitude of all that was inexactly subtracted from a column. Once that dwarfs what is left,
`InexactError` says that the pane must be built from its pairs again.
"""

from collections.abc import Sequence

import numpy as np

from monitor.columns import Ints, Mask, Rows, concat
from monitor.windows.accumulators import Accumulator, Table, Tables, accumulate
from monitor.windows.accumulators.base import MOST_WEAR, InexactError
from monitor.windows.accumulators.keyed import sum_by
from monitor.windows.accumulators.sums import SAMPLES
from monitor.windows.by_group import merged, of_groups, splice


def replace_pairs(
    accumulators: Sequence[Accumulator], tables: Tables, old: Rows, new: Rows, groupings: list[Ints], groups: int
) -> Tables:
    """The tables with `new` in place of `old`: the same pairs with other outcomes, or none."""
    leaving = np.bincount(np.concatenate(groupings), minlength=groups)
    staying = Table(tables.get(SAMPLES.name, {}), groups).total("samples") - leaving
    if staying.min() < 0:
        raise InexactError
    touched = leaving > 0
    subtracted = touched & (staying > 0)  # the others start afresh
    added = accumulate(accumulators, new, groupings)
    replaced = dict(tables)
    for one in accumulators:
        # Adding comes first, so that there is more left to compare the wear with.
        own = merged(one, [of_groups(tables.get(one.name, {}), subtracted), added.get(one.name, {})])
        removed = of_groups(_terms(one, old, groupings), subtracted)
        wear_name = f"wear({one.name})"
        wear = of_groups(tables.get(wear_name, {}), staying > 0)
        if removed:
            if not own:
                raise InexactError
            own, further = one.retract(own, removed)
            wear = _checked_wear(concat([wear, further]), own, touched)
        replaced[one.name] = splice(tables.get(one.name, {}), touched, [one.compact(own) if own else {}])
        replaced[wear_name] = wear
    return {name: table for name, table in replaced.items() if table}


def _terms(accumulator: Accumulator, pairs: Rows, groupings: list[Ints]) -> Rows:
    """What these pairs have added to each group, unmerged: in a sum, large values of opposite signs would hide."""
    terms = accumulator.add(pairs)
    pair = terms.pop("pair", slice(None))
    return concat(terms | {"group": group[pair]} for group in groupings) if terms else {}


def _checked_wear(wear: Rows, table: Rows, touched: Mask) -> Rows:
    if not wear:
        return {}
    wear = sum_by(wear, ["group"])
    left = Table(table, len(touched))
    for name in wear.keys() - {"group"}:
        is_bearable = wear[name] <= MOST_WEAR * left.total(np.abs(left[name]))[wear["group"]]
        if not is_bearable[touched[wear["group"]]].all():
            raise InexactError
    return wear
