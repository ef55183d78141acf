"""docs/recipes/llm-feature.md: each of three signals shows a fault of its own."""

import numpy as np
import pandas as pd

from tests.support.recipes import first_page, replay_recipe
from tests.support.rig import DAY, HOUR, START

FAULT_AT = START + 14 * DAY


def answers(random, a_day, days=16):
    times = START + np.sort(random.uniform(0, days * DAY, days * a_day))
    topics = random.choice(["billing", "returns", "delivery", "account"], len(times))
    return pd.DataFrame({"timestamp": times, "topic": topics, "prompt": "v7"})


def test_a_fall_in_thumbs_that_come_later_is_paged(tmp_path):
    random = np.random.default_rng(0)
    given = answers(random, 2000).rename_axis("answer_id").reset_index()
    rated = given[random.random(len(given)) < 0.25]
    thumbs = rated[["answer_id"]].assign(
        timestamp=rated.timestamp + random.exponential(60, len(rated)),
        thumb_up=random.random(len(rated)) < np.where(rated.timestamp < FAULT_AT, 0.85, 0.75),
    )
    page = first_page(replay_recipe("llm-feature", tmp_path, given, thumbs, model="thumbs"), FAULT_AT)
    assert page["name"] == "ModelWorse"
    assert page["delay"] < 2 * DAY


def test_a_topic_that_the_judge_marks_down_is_named(tmp_path):
    random = np.random.default_rng(0)
    judged = answers(random, 400)
    is_faulty = (judged.timestamp >= FAULT_AT) & (judged.topic == "billing")
    judged["value"] = 1 + random.binomial(4, np.where(is_faulty, 0.55, 0.8))
    summary = replay_recipe("llm-feature", tmp_path, judged, model="judge")
    assert first_page(summary, FAULT_AT)["delay"] < 12 * HOUR
    assert summary["incidents"][0]["causes"][0]["where"] == {"topic": "billing"}


def test_slower_answers_are_paged(tmp_path):
    random = np.random.default_rng(0)
    timed = answers(random, 2000)
    timed["seconds"] = random.lognormal(1, 0.5, len(timed)) * np.where(timed.timestamp < FAULT_AT, 1, 2)
    page = first_page(replay_recipe("llm-feature", tmp_path, timed, model="latency"), FAULT_AT)
    assert page["name"] == "ModelWorse"
    assert page["delay"] < HOUR
