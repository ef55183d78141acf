"""What `init` proposes, `replay` accepts."""

import os
import pty
import random
import re
import subprocess

import numpy as np
import pandas as pd
import pytest

from monitor.errors import UserError
from monitor.starter import sample
from monitor.starter.question import Question
from tests.support.daemon import COMMAND, run
from tests.support.outside import shared_data
from tests.support.rig import DAY, ndjson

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
    with pytest.raises(Question, match=r"--timestamp-format %d/%m/%Y  # 01 March 2024.*\n.*%m/%d/%Y  # 03 January"):
        start(dated(12))
    assert start(dated(12), timestamp_format="%m/%d/%Y")[1]["period"][0] == "2024-01-03T00:00:00Z"


def test_the_command_asks_for_what_it_cannot_guess_and_overwrites_nothing(tmp_path):
    (file := tmp_path / "my data.csv").write_text("a,b\n1.5,2\n3,4.5\n")
    asked = run("init", file, stdin=subprocess.DEVNULL)
    assert (asked.returncode, asked.stdout) == (1, "")
    assert "--prediction a --outcome b" in asked.stderr and "--prediction b --outcome a" in asked.stderr
    command = ["init", file, "--prediction", "a", "--outcome", "b", "-o", tmp_path / "c.yaml"]
    assert "regression" in run(*command).stderr
    assert "prediction: a" in (tmp_path / "c.yaml").read_text()
    assert "File exists" in run(*command).stderr


def test_on_a_terminal_it_asks_until_it_knows(tmp_path):
    (file := tmp_path / "f.csv").write_text("day,y,arima,ets\n01/02/2024,1,1.5,1.25\n01/03/2024,5,4.5,5.25\n")
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"7\n2\n1\n")
    done = subprocess.run([*COMMAND, "init", file], stdin=terminal, stderr=terminal, stdout=subprocess.PIPE, timeout=60)
    shown = os.read(keyboard, 1 << 16).decode()
    os.close(keyboard)
    os.close(terminal)
    assert "2. --prediction arima --outcome y" in shown
    assert b"prediction: arima" in done.stdout and b"%d/%m/%Y" in done.stdout


def test_init_and_replay_warn_of_an_inverted_score(tmp_path):
    rows = "score,outcome\n" + "".join(f"{1 - n / 40},{int(n >= 20)}\n" for n in range(1, 40))
    (file := tmp_path / "f.csv").write_text(rows)
    warning = "The columns may be the wrong ones: from the first pairs on, the AUC is 0.00"
    assert warning in run("init", "/dev/stdin", "-o", tmp_path / "c.yaml", input=rows).stderr
    assert warning in run("replay", tmp_path / "c.yaml", file).stdout


def test_no_config_is_written_that_replay_would_refuse(tmp_path):
    (file := tmp_path / "f.csv").write_text("prediction,outcome\n1.5,2\n2.5,3\n1,2,3\n4,5,6\n3.5,3\n")
    refused = run("init", file, "-o", tmp_path / "c.yaml")
    assert refused.returncode == 1 and "has 3 cells" in refused.stderr
    assert not (tmp_path / "c.yaml").exists()


def test_a_row_for_each_quantile_is_refused_with_the_remedy(start):
    with pytest.raises(UserError, match="Give each level a column"):
        start(shared_data("covid/example_quantile.csv.gz"))


def test_class_probabilities_in_percent_are_refused_with_the_remedy(start):
    draw = np.random.default_rng(0)
    chances = draw.dirichlet([0.5] * 3, 500)
    made = pd.DataFrame(100 * chances, columns=["cat", "dog", "fox"]).round(1)
    made["age"] = draw.integers(90, size=500)
    made["label"] = [draw.choice(["cat", "dog", "fox"], p=row) for row in chances]
    with pytest.raises(UserError, match=r"'cat,dog,fox' sum to 100.*Divide them by 100"):
        start(made)


def test_of_two_probabilities_in_percent_the_positive_one_is_cut_at_50(start):
    draw = np.random.default_rng(0)
    percent = (100 * draw.beta(1, 2, 500)).round(1)
    labels = (100 * draw.random(500) < percent) * 1
    model, _ = start(pd.DataFrame({"proba_0": 100 - percent, "proba_1": percent, "label": labels}))
    assert (model.fields.prediction, model.scores, model.threshold) == ("proba_1", "raw", 50)


def test_a_file_with_two_models_is_asked_about(start):
    with pytest.raises(Question) as asked:
        start(shared_data("flights/flights.csv.gz"))
    assert "delay_forecast --outcome arr_delay" in str(asked.value) and "late_score --outcome late" in str(asked.value)


def test_long_files_are_sampled_throughout_and_alike(start, monkeypatch):
    monkeypatch.setattr(sample, "SAMPLE_ROWS", 300)
    draw = np.random.default_rng(0)
    truth = np.sort(draw.choice(["ant", "bee", "cat"], 3000))
    chosen = np.where(draw.random(3000) < 0.8, truth, "bee")
    truth[2900] = "yak"
    made = pd.DataFrame({"ref": range(3000), "noise": draw.permutation(chosen), "guess": chosen})
    model, found = start(made, pd.DataFrame({"ref": range(3000), "animal": truth})[::-1])
    assert (model.fields.prediction, model.classes) == ("guess", ("ant", "bee", "cat", "yak"))
    assert (found["rejected"], found["counts"]["pairs"]) == (0, 3000)


CELLS = [
    [0, 1],
    [0.25, 0.5, 0.75],
    [1, 2, 3, 40],
    ["a", "b", "NA"],
    [True, False],
    [-2.5, 1e30, 0],
    ["2024-01-01", "2024-01-02", "2999-01-01"],
    [[0.5, 0.5], [0.25, 0.75], []],
    [{"a": 0.5, "b": 0.5}, {"0.5": 1}, {}],
    [["a"], [{"label": 1}], [[1]]],
    ["x" * 300, "1,2", "{"],
]
NAMES = ["id", "ds", "y", "prediction", "outcome", "score", "p0", "p1", "q10", "q90", "weight", "model", "naive", "x"]


def odd_file(draw):
    kinds = {name: draw.choice(CELLS) + draw.choice([[], [], [None], draw.choice(CELLS)]) for name in NAMES}
    names = draw.sample(NAMES, draw.randint(2, 7))
    return ndjson({name: draw.choice(kinds[name]) for name in names} for _ in range(draw.choice([1, 3, 60])))


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(30))
def test_odd_tables_get_a_config_or_a_message(start, seed):
    draw = random.Random(seed)
    files = [odd_file(draw) for _ in range(draw.choice([1, 1, 2]))]
    task = draw.choice([None, None, None, "binary", "multiclass", "regression", "ranking"])
    try:
        assert start(*files, task=task)[0].task == task or not task
    except UserError as error:
        assert re.search(r"file\d|c.yaml", str(error))


@pytest.mark.parametrize("flag", ["predicted_ok / 1 / 1 / 1 / 0", "prediction_hit / yes / yes / yes / no"])
def test_a_flag_that_says_was_right_is_told_by_its_values_in_a_few_rows(start, flag):
    rows = ["score,label", "0.9,1", "0.2,0", "0.1,0", "0.3,1"]
    _, found = start(" / ".join(map(",".join, zip(rows, flag.split(" / "), strict=True))))
    assert found["metrics"]["all"]["accuracy"] == 0.75


def test_classes_that_are_codes_keep_their_zeros(start):
    model, found = start("predicted_class,true_class" + " / 007,007 / 07,7 / 7,7 / 10,10" * 5)
    assert (model.classes, found["metrics"]["all"]["accuracy"]) == (("007", "07", "7", "10"), 0.75)


def test_lists_as_pandas_writes_them_in_csv(start):
    model, _ = start(pd.DataFrame({"recommended": [["a", "b"], ["c", "d"]], "clicked": [["a"], ["d"]]}))
    assert model.task == "ranking"
    _, found = start(pd.DataFrame({"probability": list(np.array([[0.25, 0.75], [0.9, 0.1]])), "label": [1, 0]}))
    assert found["metrics"]["all"]["auc"] == 1
