"""What each task accepts, and what it says about the rest."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from monitor.config import ModelConfig
from monitor.decode.events import Decoder
from monitor.errors import SettingError
from monitor.pipeline.plan import plan_model
from monitor.tasks import TASKS, checked_task
from monitor.tasks.segmentation import read_masks
from monitor.windows.accumulators import accumulate
from tests.tasks.oracles import PARAMETERS
from tests.tasks.samples import PREDICTING, SETTINGS, encoded, events

NESTED = [task for task in PREDICTING if task != "binary"]
BOX = {"bbox": [0, 0, 1, 1], "class": "car", "score": 1}


def model(task, **more):
    return ModelConfig.model_validate({"task": task} | SETTINGS.get(task, {}) | more)


def decode(task, rows, **more):
    records = {name: [row[name] for row in rows] for name in ("prediction", "outcome")}
    return Decoder(checked_task(model(task, **more))).decode(records, len(rows), 0.0)


def content(batch):
    return {name: values.tolist() for name, values in batch.rows.items() if name != "id_high"}


@pytest.mark.parametrize(
    ("task", "field", "value", "message"),
    [
        ("regression", "prediction", {"5": 1}, "'5' is not a quantile level"),
        ("regression", "prediction", {"0.5": "abc"}, "'abc' is not a number"),
        ("regression", "prediction", {"0.5": 1, "0.50": 2}, "names a level twice"),
        ("regression", "prediction", {}, "holds no quantile"),
        ("multiclass", "prediction", "e", "'e' is not one of the classes"),
        ("multiclass", "prediction", {"e": 1}, "'e' is not one of the classes"),
        ("multiclass", "prediction", [0.5, 0.5], "for each of the 5 classes"),
        ("multiclass", "prediction", {"a": 0.5, "b": 0.3}, "sums to 0.8"),
        ("multiclass", "prediction", [2, -1, 0, 0, 0], "2 is not a probability"),
        ("multiclass", "prediction", {"a": 0.5, "A": 0.5}, "names a class twice"),
        ("multiclass", "outcome", ["a"], "is not a string or a number"),
        ("multilabel", "outcome", "a,b", "is not a list of classes"),
        ("multilabel", "outcome", ["a", None], "None is not a class"),
        ("multilabel", "prediction", "['a', 'b']", "write double quotes"),
        ("ranking", "prediction", {"a": 0.9}, "is not a list of items"),
        ("ranking", "prediction", ["a", ["b"]], "is not a string or a number"),
        ("ranking", "prediction", list(range(100_001)), "limit of 100,000 items"),
        ("ranking", "outcome", {"a": "high"}, "'high' is not a number"),
        ("detection", "prediction", [BOX | {"score": None}], "without `score`"),
        ("detection", "prediction", [BOX | {"bbox": [1, 2, 3]}], "is not a bbox"),
        ("detection", "prediction", [BOX] * 2001, "limit of 2,000 boxes"),
        ("detection", "outcome", [BOX | {"bbox": [1, 2, -3, 4]}], "negative width"),
        ("detection", "outcome", [{"bbox": [1, 2, 3, 4], "category_id": 1}], "without `class`"),
        ("detection", "outcome", [BOX | {"iscrowd": "maybe"}], "'maybe' is not"),
        ("segmentation", "outcome", {"a": [[0, 1], [1, 1]]}, "is not a COCO run-length mask"),
        ("segmentation", "outcome", {"a": {"size": [2, 2], "counts": [1, 9]}}, "do not add up"),
        ("segmentation", "outcome", {"a": {"size": [2, 2], "counts": "1o"}}, "not COCO's compressed text"),
        ("segmentation", "outcome", {"a": {"size": [10**5, 10**5], "counts": [10**10]}}, "larger than the limit"),
        ("segmentation", "outcome", {"a": encoded([[1]]), "b": encoded([[1, 1]])}, "different sizes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_value_costs_only_its_row(task, field, value, message):
    first, second, third = events(task, 3)
    batch = decode(task, [first, second | {field: value}, third])
    assert list(batch.problems) == [1]
    assert batch.problems[1].field == field and message in batch.problems[1].error
    assert content(batch).items() >= content(decode(task, [first, third])).items()


@pytest.mark.parametrize("task", NESTED)
def test_json_text_and_reordered_keys_give_the_same_bytes(task):
    def reversed_keys(value):
        return dict(reversed(value.items())) if isinstance(value, dict) else value

    def as_cell(value):
        return value if isinstance(value, str) else json.dumps(value)

    rows = events(task, 20)
    for change in as_cell, reversed_keys:
        changed = [{half: change(value) for half, value in row.items()} for row in rows]
        assert content(decode(task, changed)) == content(decode(task, rows))


def test_arrays_tuples_and_structs_with_empty_fields_as_parquet_gives_them():
    predictions = [[0.5, 0.5], np.array([0.5, 0.5]), (0.5, 0.5), {"a": 0.5, "b": 0.5}, [1, 0], {"a": 1, "b": None}]
    batch = decode("multiclass", [{"outcome": "a", "prediction": one} for one in predictions], classes=["a", "b"])
    assert not batch.problems and len(set(batch.rows["probabilities"])) == 2


@pytest.mark.parametrize("task", ["multilabel", "ranking", "detection"])
def test_a_blank_cell_is_absent_and_an_empty_list_is_a_value(task):
    batch = decode(task, [{"prediction": [], "outcome": outcome} for outcome in ("[]", "N/A", "", None)])
    assert [problem.reason for problem in batch.problems.values()] == ["missing_id"] * 3
    assert batch.rows["outcome"].tolist() == [b""]


def test_zeros_and_ones_are_not_taken_for_the_classes_0_and_1():
    batch = decode("multilabel", [{"prediction": [2], "outcome": [0, 1, 1]}], classes=[0, 1, 2])
    assert "not a 0 or 1 for each" in batch.problems[0].error


@given(st.lists(st.integers(1, 70_000), min_size=1, max_size=9))
def test_both_forms_of_a_mask_are_read_as_pycocotools_writes_it(runs):
    theirs = encoded(np.repeat(np.arange(len(runs)) % 2, runs)[None])
    batch = decode("segmentation", [{"prediction": {"a": theirs}, "outcome": {"a": theirs | {"counts": runs}}}])
    for half in "prediction", "outcome":
        assert [mask["counts"].decode() for mask in read_masks(batch.rows[half][0]).values()] == [theirs["counts"]]


WORDS = st.sampled_from(["a", "b", "0.5", "", "[", "{}", "[1]", "bbox", "class", "score", "size", "counts", "nan"])
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.sampled_from([0, 1, -1, 0.5, 1e308, -1e308, 10**400]) | WORDS,
    lambda inner: st.lists(inner, max_size=5) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=8,
)


@st.composite
def damaged(draw, value):
    """The value with one part, at any depth, replaced."""
    if not isinstance(value, list | dict) or not value or draw(st.integers(0, 3)) == 0:
        return draw(ANYTHING)
    copy, key = value.copy(), draw(st.sampled_from(list(value if isinstance(value, dict) else range(len(value)))))
    copy[key] = draw(damaged(value[key]))
    return copy


@pytest.mark.parametrize("task", NESTED)
@settings(max_examples=80)
@given(data=st.data())
def test_whatever_is_sent_is_rejected_or_can_be_measured(task, data):
    good, other = events(task, 2)
    half = data.draw(st.sampled_from(["prediction", "outcome"]))
    batch = decode(task, [other | {half: data.draw(damaged(other[half]))}, good])
    assert 1 not in batch.problems
    plan = plan_model("m", model(task, metrics=[{name: PARAMETERS.get(name, {})} for name in TASKS[task].metrics]))
    tables = accumulate(plan.layout.accumulators, batch.rows, [np.zeros(2 - len(batch.problems), int)])
    assert not any(np.isnan(values).any() for table in tables.values() for values in table.values())


@pytest.mark.parametrize(
    ("task", "keys", "message"),
    [
        ("multiclass", {"classes": None}, "must list its classes"),
        ("ranking", {"classes": ["a"]}, "does not apply to ranking"),
        ("ranking", {"metrics": [{"map_at_k": {"k": 0}}]}, "greater than or equal to 1"),
        ("regression", {"metrics": ["adjusted_r2"]}, "needs `features`"),
        ("binary", {"metrics": ["brier"], "scores": "raw"}, "needs probabilities"),
        ("multiclass", {"metrics": [{"class_f1": {"class": "nevr"}}]}, "did you mean 'never'"),
        ("multiclass", {"metrics": [{"confusion": {"outcome": "a"}}]}, "needs `prediction`"),
        ("multiclass", {"metrics": ["pairwise_auc"], "classes": list(range(21))}, "limit of 20 classes"),
        ("multiclass", {"alerts": [{"metric": "class_f1", "below": 0.5}]}, "pick one"),
    ],
)
def test_a_mistake_in_the_config(task, keys, message):
    with pytest.raises((ValidationError, SettingError), match=message):
        plan_model("m", model(task, **keys))
