"""Reads numbers with a decimal comma or with thousands separators. `1,234` needs other numbers to say which it is."""

import re
from collections.abc import Sequence

_SPACES = " \u00a0\u202f'\u2019"
_GROUPED = r"[-+]?(?:\d*|[1-9]\d{{0,2}}(?:[{0}{2}]\d{{3}})+)(?:[{1}]\d+)?(?:[eE][-+]?\d+)?"
_ONES = str.maketrans("23456789", "1" * 8)
_THOUSANDS = {".": ",", ",": "."}  # by decimal mark
_FORMS = {mark: re.compile(_GROUPED.format(other, mark, _SPACES)) for mark, other in _THOUSANDS.items()}
_PLAIN = {mark: str.maketrans(mark, ".", other + _SPACES) for mark, other in _THOUSANDS.items()}


class Ambiguous(Exception):
    pass


def decimal_mark(cells: Sequence[str]) -> str | None:
    """The decimal mark of the first number that can be read in one way only."""
    shapes = dict.fromkeys("\n".join(cells).translate(_ONES).split("\n"))  # far fewer, and they tell as much
    return next((marks[0] for marks in map(_possible_marks, shapes) if len(marks) == 1), None)


def plain(cell: str, mark: str | None) -> str:
    """A number as Python reads it. Anything else stays as it is."""
    if cell.isdigit():
        return cell
    marks = _possible_marks(cell)
    if len(marks) == 2 and "," in cell and mark is None:
        raise Ambiguous(
            f"{cell!r} is ambiguous: the comma may mark decimals or thousands. "
            f"Write {cell.replace(',', '.')} or {cell.replace(',', '')}"
        )
    return cell.translate(_PLAIN[marks[0] if len(marks) == 1 else mark or "."]) if marks else cell


def _possible_marks(cell: str) -> list[str]:
    return [mark for mark, form in _FORMS.items() if form.fullmatch(cell)]
