"""The columns of events and pairs, each declared once with the role by which the stages pick it."""

from enum import Flag, auto


class Role(Flag):
    PREDICTION = auto()  # what the model said, and what travels with it
    SEGMENT = auto()  # the hash of a segment field's value, or 0
    OUTCOME = auto()
    TIME = auto()
    POSITION = auto()
    JOIN = auto()  # of use to the join alone
    LOCAL = auto()  # added by one stage for itself


# A name that ends in a colon stands for a family of columns, as in `segment:region`.
_ROLES = {
    "prediction": Role.PREDICTION,
    "weight": Role.PREDICTION,
    "censored": Role.PREDICTION,  # 1 where the model's own decision keeps the outcome from being seen
    "feature:": Role.PREDICTION,
    "field:": Role.PREDICTION,  # a number that a custom metric reads
    "segment:": Role.SEGMENT,
    "outcome": Role.OUTCOME,  # the only column with the outcome's value
    "arrival": Role.TIME,  # of a pair: that of the event which completed it
    "prediction_time": Role.TIME,  # of an event: only where it states one
    "outcome_time": Role.TIME,
    "seq": Role.POSITION,  # in the order of arrival. A pair has that of the event which completed it
    "event": Role.POSITION,  # of a pair: the `seq` of its prediction, which no other pair has
    "kind": Role.JOIN,  # bits that say whether the event holds a prediction, an outcome or both
    "id_high": Role.JOIN,  # the high word of the id's 128-bit hash; random without an id. Pairs of variants keep it
    "id_low": Role.JOIN,  # the low word; 0 without an id
    "former_id": Role.JOIN,  # until the join: the `id_high` that version 0.1.0 gave the id, if another; or else 0
    "variant": Role.JOIN,  # the hash of the variant field's value
    "sent": Role.JOIN,  # when a Kafka message was written, which stands in for a time that it does not state
    "due": Role.JOIN,  # under `settle`: when the prediction settles
    "settles": Role.JOIN,  # of a settlement marker: the `seq` of the prediction that is due
    "met": Role.JOIN,  # the `seq` of the prediction, or outcome, that an event met when it was joined, or 0
    "deadline": Role.JOIN,  # in a replay, whose clock moves in strides: when the event expires
    "block": Role.JOIN,  # of a stored event: the block that it was read from
    "former_outcome": Role.LOCAL,  # of a corrected pair: the outcome that it had before
    "slot:": Role.LOCAL,  # in a count window: the row's segment in one slicing
    "group": Role.LOCAL,  # in a baseline: the row's segment
    "time": Role.LOCAL,  # in a baseline: the row's time on the windows' clock
    "loss": Role.LOCAL,  # in an explanation: the pair's loss
    "benchmark_loss": Role.LOCAL,  # there, and in the detection: the loss of the pair's benchmark
    "stream": Role.LOCAL,  # in a sample of pairs: the position of the row's stream
}


def declare_prediction_columns(*names: str) -> None:
    """Declares the further columns in which a task holds its predictions."""
    _ROLES.update(dict.fromkeys(names, Role.PREDICTION))


def role_of(name: str) -> Role:
    """Raises a `KeyError` for a column that nobody has declared, so that a misspelling cannot read as absent."""
    family, colon, _ = name.partition(":")
    return _ROLES[family + colon]
