"""What a column's name says of its role. Names and values are weighed in the same points."""

import re
from collections.abc import Collection
from functools import cache

STRONG = 6.0
WEAK = 3.0
RULED_OUT = -STRONG
_AGAINST = -2.0  # `label` is seldom a prediction, and `score` seldom an outcome


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


ID = _words("id uuid guid key uid")
SERIES = _words("unique series sku item product store shop site station sensor meter location customer user")
VARIANT = _words("variant horizon lead step ahead model version")
SEGMENT = VARIANT | _words("region country segment channel platform device")
BENCHMARK = _words("naive benchmark baseline persistence")
CENSORED = _words("censored blocked declined rejected denied")
EARLY = _words("cutoff origin issued forecast prediction predicted scored made created run")  # of a time
LATE = _words("outcome label labeled labelled actual observed resolved closed completed delivered finished ended")
PROBABILITY = _words("prob proba probs probability probabilities percent pct")
AMOUNT = _words("forecast count sales sold demand qty quantity units")

_OUTCOME = _words("outcome actual actuals real true truth observed obs measured gt gold realized ytrue")
_WEAK_OUTCOME = _words("label labels target y class relevant clicked converted churned reference result")
_PREDICTION = _words(
    "prediction predictions predicted predict pred preds ypred forecast forecasts forecasted fcst yhat hat fitted "
    "ensemble prob proba probs probability probabilities estimate estimated recommended"
)
_WEAK_PREDICTION = _words("score scores p output eta expected confidence logit decision")
# A name that ends so is about a prediction or an outcome, or lies beside them, without being one.
_NEITHER = _words(
    "error err residual resid residuals diff loss correct incorrect wrong match lo hi std stddev sd "
    "threshold weight fold index rank trend terms version type name latency ms encoding mode"
)
_ASIDE = _words("lag lagged prev previous lower upper bound")  # likewise, wherever in the name
_ROLES = _OUTCOME | _PREDICTION


@cache
def words_of(name: str) -> tuple[str, ...]:
    """The words in lower case, whether the name is written `DayAheadForecast`, `elo_prob1` or `y.true`."""
    return tuple(word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name))


def hints_at(name: str, words: Collection[str]) -> bool:
    return any(word in words for word in words_of(name))


def is_id(name: str) -> bool:
    words = words_of(name)
    return bool(words) and (words[-1] in ID or words[0] == "id")


def as_prediction(name: str) -> float:
    if is_neither(name) or hints_at(name, BENCHMARK):
        return RULED_OUT
    if hints_at(name, _PREDICTION):
        return STRONG + WEAK * (name.lower() == "prediction")
    if hints_at(name, _OUTCOME - {"true"}) or words_of(name)[-2:] == ("y", "true"):
        return RULED_OUT
    if hints_at(name, _WEAK_PREDICTION):
        return WEAK
    return _AGAINST if hints_at(name, _OUTCOME | _WEAK_OUTCOME) else 0.0


def as_outcome(name: str) -> float:
    if is_neither(name) or hints_at(name, _PREDICTION | BENCHMARK):
        return RULED_OUT
    if hints_at(name, _OUTCOME):
        return STRONG + WEAK * (name.lower() == "outcome")
    if hints_at(name, _WEAK_OUTCOME):
        return WEAK
    return _AGAINST if hints_at(name, _WEAK_PREDICTION) else 0.0


def as_pair(prediction: str, outcome: str) -> tuple[float, float]:
    """The points of each name in its role. `predicted_weight` vouches for `weight`, which alone would be neither."""
    first = as_prediction(prediction)
    second = as_outcome(outcome)
    if not hints_at(prediction, _PREDICTION) or hints_at(outcome, _PREDICTION) or is_id(outcome):
        return first, second
    subject = set(words_of(prediction)) - _ROLES
    has_same_digits = re.findall(r"\d", prediction) == re.findall(r"\d", outcome)
    if subject and has_same_digits and subject == set(words_of(outcome)) - _ROLES:
        return STRONG, max(second, WEAK) + WEAK
    return first, second + (1.0 if subject.intersection(words_of(outcome)) else 0.0)


def is_neither(name: str) -> bool:
    words = words_of(name)
    names_a_class = hints_at(name, _WEAK_OUTCOME) and words[-1] in ("name", "index", "id")
    return not names_a_class and (is_id(name) or bool(_NEITHER.intersection(words[-1:])) or hints_at(name, _ASIDE))


def has_role(name: str) -> bool:
    return bool(as_prediction(name) or as_outcome(name))
