"""Tries every reading of the files, and takes the best if it is clearly so."""

from collections.abc import Iterator, Sequence
from itertools import product

from monitor.decode.files.expected import folded
from monitor.errors import UserError
from monitor.starter import names
from monitor.starter.columns import SampledColumn
from monitor.starter.fits import fit
from monitor.starter.pairing import Pairing, Pairings
from monitor.starter.predictions import Candidate, find_candidates
from monitor.starter.question import Given, Question
from monitor.starter.sample import Files
from monitor.starter.weighing import Reading, weighed

MARGIN = 3.0  # the points by which the best reading must lead
MOST_ANSWERS = 6
_WIDE = 60  # columns
_SHORTLIST = 8  # in a wide table, the columns that are tried with all the others


def choose(files: Files, timed: Sequence[SampledColumn], given: Given) -> list[Reading]:
    """The right reading, and then those of other models' predictions for the same outcome. It may raise `Question`."""
    readings = weighed(_readings(files, timed, given), files)
    if not readings:
        raise _no_reading(files, given)
    best = readings[0]
    if best.candidate.is_in_percent:
        raise UserError(
            f"{files}: the columns {best.candidate.name!r} sum to 100, so they look like the probabilities of "
            f"{best.outcome.name!r} in percent. Divide them by 100, or name a column of classes with --prediction"
        )
    readings = [one for one in readings if not one.candidate.is_in_percent]
    if given.prediction and given.outcome:
        return [best]
    # Clear names that the data speaks against are not overruled in silence.
    by_name = max(readings, key=lambda one: (not one.is_circular, one.named))
    is_overruled = by_name.named > best.named + 1 and by_name.is_convincing
    is_overruled &= min(best.as_prediction, best.as_outcome) < names.WEAK
    close = [one for one in readings if one.points > best.points - MARGIN or (is_overruled and one is by_name)]
    if all(_is_rival(one, best) for one in close):
        order = [one.name for one in files.columns]
        close.sort(key=lambda one: (_scores_the_negative(one), order.index(one.candidate.first.name)))
    elif len(close) > 1 or not best.is_convincing:
        is_open = any(one.is_convincing for one in close)
        doubt = "several readings fit the data" if is_open and len(close) > 1 else "no reading is clearly right"
        shown = close if is_open else readings
        raise Question(f"{files}: {doubt}.", [one.answer for one in shown[:MOST_ANSWERS]])
    return close + [one for one in readings if one not in close and _is_rival(one, best)]


def _scores_the_negative(one: Reading) -> bool:
    return one.fit.classes[::-1] == one.outcome.two_classes


def _is_rival(one: Reading, best: Reading) -> bool:
    """Whether its name says that it predicts the same outcome. Either is then right, as the log of its own model."""
    is_alike = one.outcome is best.outcome and (one.fit.task, one.fit.is_raw) == (best.fit.task, best.fit.is_raw)
    is_healthy = one.fit.evidence.skill > 0 or one is best
    return is_alike and is_healthy and one.as_prediction >= names.STRONG and one.is_convincing


def _readings(files: Files, timed: Sequence[SampledColumn], given: Given) -> Iterator[Reading]:
    columns = [one for one in files.columns if one not in timed]
    tables = range(len(files.names))
    candidates = [one for table in tables for one in find_candidates([one for one in columns if one.table == table])]
    distributions = [one for one in candidates if one.form == "probabilities" and not one.is_in_percent]
    spread = [column for one in distributions for column in one.columns]
    outcomes = [one for one in columns if one not in spread or one.is_nested]
    outcomes = [one for one in outcomes if names.has_role(one.name) or one.is_nested or one.variety > 1]
    if given.prediction:
        candidates = _given_candidates(files, candidates, given.prediction)
    if given.outcome:
        outcomes = files.named(given.outcome, "outcome")
    shortlist = _shortlist(columns)
    pairings = Pairings(files.columns, timed)
    for candidate, outcome in product(candidates, outcomes):
        column = candidate.first
        is_tried = len(candidate.columns) > 1 or given.prediction or given.outcome or {column, outcome} & shortlist
        if not is_tried or not _can_be_read(files, candidate, outcome):
            continue
        as_prediction, as_outcome = names.as_pair(candidate.title, outcome.name)
        as_prediction = names.STRONG if given.prediction else as_prediction
        as_outcome = names.STRONG if given.outcome else as_outcome
        pairing = pairings.of(column, outcome) if min(as_prediction, as_outcome) > names.RULED_OUT + 1 else None
        if not pairing or {column, outcome} & {one for part in pairing.id for one in part}:
            continue
        found = fit(candidate, outcome, pairing, given.task)
        if found:
            if outcome.table != column.table and _is_alone(outcome, pairing, columns):
                as_outcome = max(as_outcome, 0) + names.WEAK
            yield Reading(candidate, outcome, pairing, found, as_prediction, as_outcome)


def _can_be_read(files: Files, candidate: Candidate, outcome: SampledColumn) -> bool:
    """Whether every file has the prediction or the outcome, and they are two fields."""
    is_shared = any(one.is_called(outcome.name) or one.is_inside(outcome) for one in candidate.columns)
    wanted = {folded(candidate.first.name), folded(outcome.name)}
    return not is_shared and not outcome.is_inside(candidate.first) and all(wanted & table for table in files.names)


def _is_alone(outcome: SampledColumn, pairing: Pairing, columns: Sequence[SampledColumn]) -> bool:
    """Whether its file holds nothing else but ids and times."""
    others = [one for one in columns if one.table == outcome.table and one is not outcome]
    return all(names.is_id(one.name) or one in (part.of_outcome for part in pairing.id) for one in others)


def _shortlist(columns: Sequence[SampledColumn]) -> set[SampledColumn]:
    """Those that are named for a role, and those at the table's edges, where predictions and outcomes mostly are."""

    def rank(place: int) -> tuple[bool, int]:
        name = columns[place].name
        return max(names.as_prediction(name), names.as_outcome(name)) <= 0, min(place, len(columns) - 1 - place)

    room = len(columns) if len(columns) <= _WIDE else _SHORTLIST
    return {columns[place] for place in sorted(range(len(columns)), key=rank)[:room]}


def _given_candidates(files: Files, candidates: Sequence[Candidate], name: str) -> list[Candidate]:
    """One of three or more probabilities stands for them all."""
    several = [one for one in candidates if set(one.name.split(",")) == set(name.split(",")) and "," in name]
    if several:
        return several
    found = []
    for column in files.named(name, "prediction"):
        wholes = [one for one in candidates if one.form == "probabilities" and column in one.columns]
        found += [one for one in wholes if len(one.columns) != 2] or [Candidate("value", [column])]
    return found


def _no_reading(files: Files, given: Given) -> UserError:
    shared = [one.name for one in files.columns if all(folded(one.name) in table for table in files.names)]
    shared = [name for name in dict.fromkeys(shared) if not names.is_id(name)]
    if given.prediction and given.outcome:
        cause = (
            f"cannot read {given.prediction!r} as a prediction of {given.outcome!r}. Their values must suit one "
            "task, each file must have one of the two, and if they are in different rows, an id must join them"
        )
    elif len(files.paths) > 1 and len(shared) == 1 and len(files.of_table(0)) <= 3:
        cause = f"each has a column {shared[0]!r}. If it holds predictions and outcomes, give them two names"
    else:
        cause = (
            "found no prediction with its outcome. Name them with --prediction and --outcome, or add the file that "
            "has the other, with the same ids. For a signal without a prediction, add --task score"
        )
    known = list(dict.fromkeys(one.name for one in files.columns))
    return UserError(f"{files}: {cause}. The columns with values are: {', '.join(map(repr, known[:40]))}")
