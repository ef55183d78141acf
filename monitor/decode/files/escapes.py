"""The apostrophe that keeps a CSV cell text, as in spreadsheets: `'=1+1` is the text `=1+1`, and no formula."""

import re

# `NA` and `None` can name a segment, but are nobody's id.
NO_TEXT = frozenset(["", "N/A", "n/a", "#N/A", "NULL", "null", "\\N", "<NA>", "NaT"])
NO_ID = NO_TEXT | {"NA", "None", "NaN", "nan"}
TOTAL = re.compile(r"(grand )?(totals?|sum|average|mean):?", re.IGNORECASE)

_FORMULA = re.compile(r"(?![-+][\d.]+\Z)[-=+@\s\uff1d\uff0b\uff0d\uff20]")  # a signed number is none
_ENDS_IN_SPACE = re.compile(r"\s'*\Z")


def escaped(text: str, is_id: bool = False) -> str:
    """The cell that no spreadsheet runs, and that reads as this text rather than as an absent or a trimmed one."""
    bare = text.lstrip("'")
    if _ENDS_IN_SPACE.search(text):
        return f"'{text}'"
    is_special = bare in NO_TEXT or ((is_id or bare != text) and (bare in NO_ID or TOTAL.fullmatch(bare)))
    return f"'{text}" if bare and (is_special or _FORMULA.match(bare)) else text


def unescaped(cell: str) -> str:
    """The reverse. Any other apostrophe is part of the text."""
    if not cell.startswith("'"):
        return cell
    text = cell[1:-1] if _ENDS_IN_SPACE.search(cell) else cell[1:]
    return text if escaped(text, is_id=True) == cell else cell
