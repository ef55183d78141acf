"""`init --task score`."""

import numpy as np
import pandas as pd
import pytest

from monitor.starter.question import Question
from tests.support.daemon import run


@pytest.fixture
def answers():
    random = np.random.default_rng(0)
    columns = {"answer_id": [f"a{number}" for number in range(300)], "topic": random.choice(["x", "y"], 300)}
    return pd.DataFrame(columns | {"created_at": pd.date_range("2026-01-01", periods=300, freq="min")})


def test_a_table_in_which_few_rows_are_rated(start, answers):
    model, found = start(answers.assign(thumb_up=[True, None, None, False, True, None] * 50), task="score")
    assert (model.better, model.delayed, model.segments) == ("higher", False, (("topic",),))
    assert found["rejected"] == 0
    assert (found["metrics"]["all"]["samples"], found["metrics"]["all"]["mean"]) == (150, pytest.approx(2 / 3))


@pytest.mark.parametrize("in_one_file", [False, True])
def test_scores_that_come_apart_from_their_requests(start, answers, in_one_file):
    ratings = answers[::3].drop(columns="topic").assign(stars=[1, 5] * 50)
    ratings["created_at"] += pd.Timedelta("30s")
    files = [pd.concat([answers, ratings])] if in_one_file else [answers, ratings]
    model, found = start(*files, task="score")
    assert model.delayed
    assert found["metrics"]["all"] == {"samples": 100, "mean": 3}
    assert list(found["segments"]["topic"]) == ["x", "y"]


def test_it_asks_which_of_two_columns_is_meant(start, answers, tmp_path):
    answers = answers.assign(judge_score=0.5, latency_ms=np.arange(300))
    with pytest.raises(Question, match="--outcome latency_ms"):
        start(answers, task="score")
    answers.to_csv(tmp_path / "log.csv", index=False)
    proposed = run("init", tmp_path / "log.csv", "--task", "score", "--outcome", "latency_ms", check=True)
    assert "better: lower" in proposed.stdout
    assert "300 scores" in proposed.stderr
