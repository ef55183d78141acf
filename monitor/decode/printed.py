"""Lists and mappings as Python and numpy print them, which is how `DataFrame.to_csv()` writes them."""

import json
import re
from ast import literal_eval
from contextlib import suppress

import msgspec

_LONGEST = 100_000  # characters; a syntax tree takes far more memory than its text

# An item's end, and the spaces that part it from the next. A text is matched whole, so that its own spaces stay.
_ITEM_END = re.compile(r"""('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[\d.\]])(\s+(?=[-\d'"\[]))?""")


def as_json(cell: str) -> str:
    """`['a', 'b']`, `{0: 0.2}` and `[0.2 0.8]` as JSON. Any other cell stays as it is."""
    if not cell.startswith(("[", "{")) or len(cell) > _LONGEST or _is_json(cell):
        return cell
    with_commas = _ITEM_END.sub(lambda end: f"{end[1]}," if end[2] else end[1], cell)
    with suppress(SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
        return json.dumps(literal_eval(with_commas), default=sorted)
    return cell


def _is_json(cell: str) -> bool:
    try:
        msgspec.json.decode(cell, type=msgspec.Raw)
    except (msgspec.DecodeError, RecursionError):
        return False
    return True
