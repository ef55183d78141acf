"""A cause as one sentence."""

import math

from monitor.causes.fields import just_above
from monitor.store.causes import Cause, Where
from monitor.tasks import Task
from monitor.terminal import visible
from monitor.windows.segments import MISSING

LONGEST_TEXT = 40  # of one name or value


def of_loss(cause: Cause, loss: str, task: Task, portions: tuple[float, float], rest: float) -> str:
    """`portions` are the slice's share of the pairs before and now; `rest` is the usual loss of the other pairs."""
    rows = slice_words(cause.where)
    change = task.worsening.noun
    if cause.kind == "mix":
        grown = f"{rows} is {_percent(portions[1])} of {task.nouns.pair}s against {_percent(portions[0])}"
        harder = f"its usual {loss} is {number(cause.baseline)} against {number(rest)} elsewhere"
        return f"{_share_of(change, cause.share or 0)} a harder mix: {grown}, and {harder}"
    lead = _share_of(change, cause.share) if cause.share else "Worse only for"
    return f"{lead} {rows}: {_figures(cause, loss)}"


def of_benchmark(before: float, now: float) -> str:
    return f"the benchmark has {number(now)} against {number(before)}"


def of_input(cause: Cause, loss: str, task: Task, place: Where, portion: float, value: str | float) -> str:
    """`portion` of the predictions in `place` have the symptom. `value` is the stuck one, or the factor."""
    shown = _text(value) if isinstance(value, str) else number(value)
    state = {"missing": "missing", "stuck": f"stuck at {shown}", "rescaled": f"{shown} times its usual size"}
    fault = f"{_text(cause.feature or '')} is {state[cause.symptom or '']}"
    if portion < 0.995:
        fault += f" in {_percent(portion)} of {task.nouns.prediction}s"
    if place:
        fault += f" for {slice_words(place)}"
    if not cause.share:
        return f"Feature {fault}"
    return f"{_share_of(task.worsening.noun, cause.share)} where feature {fault}: {_figures(cause, loss)}"


def slice_words(where: Where) -> str:
    return " with ".join(_condition(_text(field), value) for field, value in where.items())


def range_words(bounds: dict[str, float]) -> str:
    """Bounds are given in full, since they define the rows."""
    low, high = (f"{bounds[name]:,.12g}" if name in bounds else None for name in ("from", "to"))
    if low and bounds.get("to") == just_above(bounds["from"]):  # which holds one number
        return low
    if low and high:
        return f"from {low} to under {high}"
    return f"≥ {low}" if low else f"< {high}"


def number(value: float | None) -> str:
    """Three significant digits, or all those before the point."""
    value = math.nan if value is None else value
    return f"{value:,.0f}" if 100 <= abs(value) < 1e12 else f"{value:.3g}"


def _condition(field: str, value: str | list[str] | dict[str, float]) -> str:
    if isinstance(value, dict):
        return f"{field} {range_words(value)}"
    *first, last = map(_text, [value] if isinstance(value, str) else value)
    return f"{field} {', '.join(first)} or {last}" if first else f"{field} {last}"


def _text(text: str) -> str:
    if text == MISSING:
        return "missing"
    half = LONGEST_TEXT // 2  # long names often differ only at their end
    return visible(text if len(text) <= LONGEST_TEXT else f"{text[:half]}…{text[-half:]}")


def _figures(cause: Cause, loss: str) -> str:
    return f"{loss} {number(cause.value)} against {number(cause.baseline)}"


def _share_of(change: str, share: float) -> str:
    return f"All of the {change} is" if share >= 0.995 else f"{_percent(share)} of the {change} is"


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.01 else f"{share:.1%}"
