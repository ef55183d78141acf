"""What `init` proposes, `replay` accepts."""

import json
import random
import time

import pytest

from monitor.errors import UserError
from monitor.pipeline.plan import load
from monitor.replay import schedule
from monitor.replay.run import replay
from monitor.replay.summary import summarise
from monitor.starter.propose import Given, Proposal
from monitor.starter.writing import Setting, as_yaml
from tests.support.daemon import run
from tests.support.outside import shared_data
from tests.support.rig import DAY, ndjson


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Gives the proposed model, and its replay."""
    monkeypatch.setattr(schedule, "SPARSE_EVALUATIONS", 3)

    def start(*files, **given):
        paths = [tmp_path / f"file{at}" if isinstance(one, bytes) else one for at, one in enumerate(files)]
        for path, content in zip(paths, files, strict=True):
            if isinstance(content, bytes):
                path.write_bytes(content)
        model = Setting("m", tuple(Proposal(paths, Given(**given)).settings()))
        (tmp_path / "c.yaml").write_text("\n".join(as_yaml([Setting("models", (model,))])))
        (plan,) = load(tmp_path / "c.yaml")[1]
        return plan.config, summarise(replay(plan, paths, time.time(), lambda *_: None, None, with_page=False))

    return start


KNOWN = {
    "prices/nord_pool.csv.gz": (
        0,
        {"mae": 1.6670355192007669, "rmse": 3.3331928060389995, "mape": 0.05376051161768693},
    ),
    "solar/elia_solar.csv.gz": (8, {"samples": 34_936, "mae": 11.25743101671628, "r2": 0.9108595546598368}),
    "nfl/nfl_games.csv.gz": (
        316,
        {"auc": 0.7092858041301975, "log_loss": 0.6108828628980469, "f1": 0.7357885158756765},
    ),
}


@pytest.mark.parametrize("name", KNOWN)
def test_real_files_give_their_known_figures(start, name):
    found, (rejected, known) = start(shared_data(name))[1], KNOWN[name]
    assert found["rejected"] == rejected
    assert {key: found["metrics"]["all"][key] for key in known} == pytest.approx(known, rel=1e-9)


def test_raw_scores_and_the_positive_class(start):
    model, found = start(shared_data("asah/aSAH.csv"), prediction="ndka")
    assert (model.scores, model.classes) == ("raw", ("Good", "Poor"))
    assert found["metrics"]["all"]["auc"] == pytest.approx(0.611957994579946)


MASK = {"size": [2, 2], "counts": [1, 3]}
HALVES = {
    "regression": lambda r: ({"0.1": 1, "0.5": 2, "0.9": 3}, r.random()),
    "binary": lambda r: (r.choice(["no", "yes"]), r.choice(["no", "yes"])),
    "multiclass": lambda r: ({"null": 0.5, "a: b": 0.3, "07": 0.2}, r.choice(["a: b", "07"])),
    "multilabel": lambda r: (r.sample("abc", r.randint(1, 3)), r.sample("abc", r.randint(0, 2))),
    "ranking": lambda r: (r.sample(range(99), 5), r.sample(range(99), 2)),
    "detection": lambda r: (
        [{"bbox": [0, 0, 2, 2], "class": "a", "score": 0.5}],
        [{"bbox": [0, 0, 2, 2], "class": "a"}],
    ),
    "segmentation": lambda r: ({"road": MASK}, {"road": MASK}),
}


@pytest.mark.parametrize("task", HALVES)
def test_each_task_is_told_from_its_values(start, task):
    draw = random.Random(0)
    model, found = start(ndjson(dict(zip(["y_pred", "y_true"], HALVES[task](draw), strict=True)) for _ in range(40)))
    assert (model.task, found["rejected"], found["metrics"]["all"]["samples"]) == (task, 0, 40)


def test_two_files_are_joined_however_late_the_outcomes(start):
    made = [
        {"trip": {"id": f"t{n}"}, "ts": 1.7e9 + n * DAY, "eta": n + 0.5, "${A} #city": "xy"[n % 2]} for n in range(40)
    ]
    seen = "Trip.id;Ended at;Actual\n" + "".join(f"t{n};{1.7e9 + (n + 20) * DAY:.0f};{n},25\n" for n in range(40))
    model, found = start(ndjson(made), seen.encode())
    assert model.segments == (("${A} #city",),) and model.max_delay == 40 * DAY
    assert (found["metrics"]["all"]["samples"], found["metrics"]["all"]["mae"]) == (40, 0.25)


def test_columns_that_only_share_a_name_with_a_field_are_not_used(start):
    rows = "".join(f"{n % 3},{n - 20},{n}.5,{n}\n" for n in range(40))
    assert start(f"id,weight,forecast,sales\n{rows}".encode())[1]["metrics"]["all"]["samples"] == 40


def test_the_order_of_day_and_month_is_never_guessed(start):
    def dated(days):
        return ("Date,Forecast,Actual\n" + "".join(f"{day:02}/03/2024,1.5,{day}\n" for day in range(1, days))).encode()

    assert start(dated(20))[0].timestamp_format == "%d/%m/%Y"
    with pytest.raises(UserError, match="--timestamp-format '%d/%m/%Y' or '%m/%d/%Y'"):
        start(dated(12))
    assert start(dated(12), timestamp_format="%m/%d/%Y")[1]["period"][0] == "2024-01-03T00:00:00Z"


def test_the_command_asks_for_what_it_cannot_guess_and_overwrites_nothing(tmp_path):
    (file := tmp_path / "my data.csv").write_text("a,b\n1.5,2\n3,4.5\n")
    assert "--outcome" in run("init", file).stderr
    command = ["init", file, "--prediction", "a", "--outcome", "b", "-o", tmp_path / "c.yaml"]
    assert "regression" in run(*command).stderr
    assert (
        json.loads(run("replay", tmp_path / "c.yaml", file, "--json").stdout)["my_data"]["metrics"]["all"]["mae"] == 1
    )
    assert "File exists" in run(*command).stderr
