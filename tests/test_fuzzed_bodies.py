"""Whatever a body holds, it gets an answer, harms no other body, breaks no page and exports no NaN or infinity.

For a longer search: FUZZ_EXAMPLES=2000 pytest tests/test_fuzzed_bodies.py
"""

import asyncio
import csv
import io
import json
import logging
import math
import os
import tempfile
from functools import partial
from pathlib import Path

import msgspec
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from monitor.decode.files.body import parse_csv
from monitor.decode.kserve import LoggedResponse
from monitor.decode.records import JsonReader
from monitor.decode.retries import with_ids
from monitor.decode.standard import parse_standard
from monitor.service.answers import Refusal
from monitor.service.intake import Intake
from monitor.status.describe import describe
from monitor.status.examples import examples
from monitor.status.page import render
from monitor.tasks import TASKS
from tests.support.rig import MINUTE, START, Rig, ndjson

ABC = {"classes": ["a", "b", "c"]}
BOX = {"bbox": [1.0, 2.0, 3.0, 4.0], "class": "a"}
MASKS = [{"a": {"size": [2, 3], "counts": [1, 2, 3]}}, {"b": {"size": [2, 3], "counts": "123"}}, {}]

# A model's settings, with some good predictions and outcomes for the fuzzer to spoil.
MODELS = {
    "regression": ({}, [1.5, -2, {"0.05": 1.0, "0.5": 2.0, "0.95": 3.0}], [0, 2.5]),
    "regression/settled": ({"settle": "1h", "default_outcome": 0, "variant": "region"}, [1.5, 0], [0, 2.5]),
    "regression/paths": ({"fields": {"id": ["id", "meta.part"]}, "timezone": "Europe/Paris"}, [1.5], [2.5]),
    "binary": ({}, [0.2, 0.9, 1, "true"], [0, 1, False]),
    "binary/raw": ({"scores": "raw", "classes": ["a", "b"]}, [-3.5, 8, "a"], ["a", "b"]),
    "multiclass": (ABC, ["a", [0.2, 0.3, 0.5], {"b": 0.9, "c": 0.1}], ["a", "b", "c"]),
    "multilabel": (ABC, [[], ["a", "b"], {"b": 0.9, "c": 0.1}], [[], ["a", "c"]]),
    "ranking": ({}, [[], ["a", 7, "b"]], [[], ["a"], {"a": 2.0, "b": 1.0}]),
    "detection": (ABC, [[], [BOX | {"score": 0.5}] * 2], [[], [BOX, BOX | {"iscrowd": 0}]]),
    "segmentation": (ABC, MASKS, MASKS),
    "score": ({"fields": {"value": "outcome"}}, [0], [-2.5, True, "false"]),
}
PARAMETERS = {"delta": 1, "level": 0.5, "features": 2, "beta": 2, "k": 2, "goal": "f1"}

NUMBERS = [0, -0.0, 1, -1, 0.5, 5e-324, 1e-300, 1e-38, 1e38, -1e38, 1e308, 2**31, 2**63, -(2**63) - 1, 10**400]
TEXTS = ["", " ", "N/A", "a", "nan", "inf", "1e999", "1_0", "0,5", "__other__"]
TEXTS += ["\uff11", "\u00b2", "\0", "\ud800", '"\\\n', "x" * 300]
NESTED = ["[", "[1]", '{"a": 1}', '{"a"', "[[]]", [], {}, [[]], [None], {"": None}]
TIMES = ["0001-01-01", "9999-12-31T23:59:59-23:59", "1969-12-31", "2026-03-29 02:30", "00000000", -1e18, START - 1]
ODD = (
    st.sampled_from([None, True, math.nan, math.inf, *NUMBERS, *TEXTS, *NESTED, *TIMES])
    | st.floats()
    | st.text(max_size=8)
)


@st.composite
def spoiled(draw, value):
    """The value with one part of it, at any depth, replaced or removed."""
    if not isinstance(value, list | dict) or not value or draw(st.integers(0, 7)) == 7:
        return draw(ODD)
    value, key = value.copy(), draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    match draw(st.integers(0, 7)):
        case 7:
            del value[key]
        case 6 if isinstance(value, dict):
            value[str(draw(ODD))] = value.pop(key)
        case _:
            value[key] = draw(spoiled(value[key]))
    return value


def flooded(value, number):
    """The value with all its fractions replaced, since sums overflow only with several."""
    if isinstance(value, dict):
        return {key: flooded(inner, number) for key, inner in value.items()}
    if isinstance(value, list):
        return [flooded(inner, number) for inner in value]
    return number if isinstance(value, float) else value


@st.composite
def events(draw, predictions, outcomes):
    halves = {"prediction": draw(st.sampled_from(predictions)), "outcome": draw(st.sampled_from(outcomes))}
    halves.pop(draw(st.sampled_from([None, None, *halves])), None)
    others = {"timestamp": START - 5, "outcome_timestamp": START, "weight": 2.0, "decision": 1, "region": "north"}
    others = {name: others[name] for name in draw(st.sets(st.sampled_from(list(others)), max_size=3))}
    rest = {"id": draw(st.integers(0, 5)), "meta": {"part": 1}, **dict(sorted(others.items()))}
    match draw(st.integers(0, 4)):
        case 0:
            return rest | halves
        case 1:
            return draw(spoiled(rest | halves))
        case 2:
            return flooded(rest | halves, draw(st.sampled_from(NUMBERS)))
    return rest | {name: draw(st.just(value) | spoiled(value)) for name, value in halves.items()}


def as_csv(events):
    records = [event for event in events if isinstance(event, dict)]
    writer = csv.DictWriter(text := io.StringIO(), list(dict.fromkeys(name for one in records for name in one)))
    writer.writeheader()
    for record in records:
        writer.writerow(
            {name: json.dumps(cell) if isinstance(cell, list | dict) else cell for name, cell in record.items()}
        )
    return text.getvalue().encode(errors="surrogatepass")


@st.composite
def bodies(draw, predictions, outcomes):
    form = draw(st.sampled_from(["ndjson", "json", "csv", "keyed", "client", "kserve"]))
    rows = draw(st.lists(events(predictions, outcomes), min_size=1, max_size=6))
    if form == "kserve":
        tensor = {"name": "y", "shape": [2, 1], "data": [predictions[0], predictions[-1]]}
        body = json.dumps(draw(st.just({"predictions": rows}) | spoiled({"id": "1", "outputs": [tensor]}))).encode()
    else:
        body = as_csv(rows) if form == "csv" else json.dumps(rows).encode() if form == "json" else ndjson(rows)
    if draw(st.integers(0, 4)) == 4:
        cut = draw(st.integers(0, len(body)))
        damage = st.binary(max_size=3) | st.sampled_from([b'"', b"\n", b"\r", b",", b"{}", b"[" * 5000])
        body = body[:cut] + draw(damage) + body[cut + draw(st.integers(0, 3)) :]
    return form, body


def parser(form, decoder):
    return {
        "ndjson": JsonReader.ndjson,
        "json": JsonReader.json,
        "csv": partial(parse_csv, decoder),
        "keyed": partial(with_ids, JsonReader.ndjson, decoder, "key"),
        "client": partial(parse_standard, decoder),
        "kserve": LoggedResponse(decoder, {"Ce-Id": "1"}, None, None).parse,
    }[form]


async def take_in(rig, bodies):
    """All at once, so that they are decoded as one group."""
    intake = Intake(rig.pipeline, lambda: None)
    answers = [intake.submit(rig.model, parser(form, rig.model.plan.decoder), body, False) for form, body in bodies]
    await intake.close()
    return await asyncio.gather(*answers, return_exceptions=True)


def every_metric(task, **settings):
    model = TASKS[task].schema(task=task, **settings)
    return [
        {name: {key: PARAMETERS[key] for key in metric.parameters if key in PARAMETERS}}
        for name, metric in TASKS[task].metrics.items()
        if not metric.unsuited(model)
    ]


def test_every_task_is_fuzzed():
    assert set(TASKS) <= set(MODELS)


@pytest.mark.parametrize("name", [name for name in MODELS if name.partition("/")[0] in TASKS])
def test_any_body_is_answered(name, caplog):
    task, (model, predictions, outcomes) = name.partition("/")[0], MODELS[name]
    model = {"task": task, "segments": ["region"], "windows": [4, "1h"], "baseline": {"first": 2}, **model}
    model["metrics"] = every_metric(**model)
    good = {"id": "good", "meta": {"part": 1}, "prediction": predictions[0], "outcome": outcomes[0]}

    @settings(max_examples=int(os.environ.get("FUZZ_EXAMPLES", 6)), phases=[Phase.generate, Phase.shrink])
    @given(st.lists(st.lists(bodies(predictions, outcomes), min_size=1, max_size=4), min_size=2, max_size=3))
    def check(groups):
        caplog.clear()
        with tempfile.TemporaryDirectory() as folder:
            rig = Rig(Path(folder), **model)
            try:
                for group in groups:
                    *answers, last = asyncio.run(take_in(rig, [*group, ("ndjson", ndjson([good]))]))
                    assert not [caplog.text for record in caplog.records if record.levelno >= logging.ERROR]
                    assert all(answer.status in (400, 413) for answer in answers if isinstance(answer, Refusal))
                    assert last == {"accepted": 1, "rejected": 0, "errors": []}
                    msgspec.json.encode([answer.error if isinstance(answer, Refusal) else answer for answer in answers])
                    assert not [sample for sample in rig.scrape().samples if not math.isfinite(sample.value)]
                    found, rejections = examples(rig.model, rig.now), rig.model.rejections
                    render([describe(rig.model.report, examples=found, rejections=rejections)])
                    rig.wait(40 * MINUTE)
            finally:
                rig.pipeline.close()

    check()
