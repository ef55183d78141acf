"""Tables from fitted models, with shuffled columns, decoys, and names that say nothing."""

import time
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.datasets import make_classification, make_friedman1, make_regression
from sklearn.ensemble import GradientBoostingRegressor, RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from monitor.errors import UserError
from monitor.starter.propose import Proposal
from monitor.starter.question import Given
from monitor.starter.sample import sample_files

TRAINED = 400


class Case(NamedTuple):
    columns: dict  # by what they hold
    right: list  # each right value of the setting `prediction`, with the classes that it needs


def judge(seed, folder):
    """Gives `right`, `asks` or `wrong`, and the particulars."""
    draw = np.random.default_rng(seed)
    rows = int(draw.choice([200, 500, 1000, 2000]))
    with warnings.catch_warnings(action="ignore"):
        case = _regression(draw, rows) if seed % 3 == 0 else _classification(draw, rows, 2 if seed % 3 == 1 else 0)
    columns = case.columns | _some(draw, _unrelated(draw, rows))
    roles = draw.permutation(list(columns)).tolist()
    style = draw.choice(["c{}", "col_{}", "V{}", "field{}"])
    names = {role: style.format(place) for place, role in enumerate(roles)}
    path = folder / f"{seed}.csv"
    pd.DataFrame({names[role]: columns[role] for role in roles}).to_csv(path, index=False)
    try:
        reading = Proposal(sample_files([path], lambda *_: None), Given(), time.time()).reading
    except UserError as error:
        return "asks", f"{names}\n{error}"
    role_of = {name: role for role, name in names.items()}
    named = reading.fit.prediction
    found = {key: role_of[name] for key, name in named.items()} if isinstance(named, dict) else role_of[named]
    positive = reading.fit.classes[1] if len(reading.fit.classes) == 2 else None
    is_right = role_of[reading.outcome.name] == "outcome" and (found, positive) in case.right
    return "right" if is_right else "wrong", f"{found} for {role_of[reading.outcome.name]}, positive {positive}"


def _some(draw, columns):
    return {name: values for name, values in columns.items() if draw.random() < 0.35}


def _pick(draw, *options):
    return options[draw.integers(len(options))]


def _features(draw, inputs):
    """Some of the model's inputs: as they are, in other units, between 0 and 1, or as flags."""
    forms = [
        lambda x: x,
        lambda x: (x * 12 + 45).round(),
        lambda x: (x - x.min()) / np.ptp(x),
        lambda x: (x > x.mean()) * 1,
    ]
    return {f"input{place}": _pick(draw, *forms)(inputs[TRAINED:, place]) for place in range(draw.integers(0, 6))}


def _unrelated(draw, rows):
    return {
        "number": np.arange(rows),
        "time": pd.date_range("2024-01-01", periods=rows, freq="h"),
        "uniform": draw.random(rows),
        "coin": draw.integers(0, 2, rows),
        "die": draw.integers(0, 3, rows),
        "region": draw.choice(["eu", "us", "apac"], rows),
        "constant": np.ones(rows),
    }


def _regression(draw, rows):
    seed = draw.integers(1 << 30)
    if draw.random() < 0.5:
        inputs, target = make_regression(TRAINED + rows, 6, n_informative=4, random_state=seed)
    else:
        inputs, target = make_friedman1(TRAINED + rows, 6, random_state=seed)
    target = (target - target.mean()) / target.std() + draw.normal(0, draw.uniform(0.2, 1.2), len(target))
    target = _pick(draw, target, target * 20 + 100, np.exp(target / 2) * 1000, (target * 5 + 30).round())
    model = _pick(
        draw,
        Ridge(),
        KNeighborsRegressor(10),
        DecisionTreeRegressor(max_depth=4, min_samples_leaf=10, random_state=0),
        RandomForestRegressor(10, min_samples_leaf=3, random_state=0),
        GradientBoostingRegressor(n_estimators=20, learning_rate=0.2, random_state=0),
    )
    predicted = model.fit(inputs[:TRAINED], target[:TRAINED]).predict(inputs[TRAINED:])
    outcome = target[TRAINED:]
    error = outcome - predicted
    decoys = {"error": error, "absolute": np.abs(error), "squared": error**2, "shuffled": draw.permutation(outcome)}
    decoys["percent"] = 100 * np.abs(error) / np.abs(outcome).clip(1e-9)
    columns = {"outcome": outcome, "prediction": predicted} | _some(draw, decoys) | _features(draw, inputs)
    return Case(columns, [("prediction", None)])


def _classification(draw, rows, count):
    count = count or int(draw.integers(3, 6))
    inputs, target = make_classification(
        TRAINED + rows,
        6,
        n_informative=4,
        n_redundant=1,
        n_classes=count,
        weights=softmax(draw.normal(0, 0.6, count)).tolist(),
        flip_y=draw.uniform(0, 0.2),
        class_sep=draw.uniform(0.7, 1.6),
        random_state=draw.integers(1 << 30),
    )
    model = _pick(
        draw,
        LogisticRegression(),
        GaussianNB(),
        KNeighborsClassifier(15),
        DecisionTreeClassifier(max_depth=4, min_samples_leaf=10, random_state=0),
        RandomForestClassifier(10, min_samples_leaf=3, random_state=0),
    )
    labels = _pick(draw, np.arange(count), np.array(["cat", "dog", "fox", "hen", "owl"][:count]))
    scores = model.fit(inputs[:TRAINED], target[:TRAINED]).predict_proba(inputs[TRAINED:]).round(_pick(draw, 4, 12))
    outcome = labels[target[TRAINED:]]
    chosen = labels[scores.argmax(axis=1)]
    decoys = {"chosen": chosen, "correct": chosen == outcome, "shuffled": draw.permutation(outcome)}
    decoys |= {"loss": -np.log(scores[np.arange(rows), target[TRAINED:]].clip(1e-15)), "top": scores.max(axis=1)}
    columns = {f"p{label}": scores[:, place] for place, label in enumerate(labels)}
    right = [({str(label): f"p{label}" for label in labels}, None)]
    if count == 2:
        right = [(f"p{label}", str(label)) for label in labels]
        if draw.random() < 0.6:
            del columns[f"p{labels[0]}"]
    return Case(columns | {"outcome": outcome} | _some(draw, decoys) | _features(draw, inputs), right)
