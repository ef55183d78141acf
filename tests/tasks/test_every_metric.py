"""Every registered metric equals its oracle, in each kind of window and segment, however its rows are split."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.columns import take
from monitor.config import ModelConfig
from monitor.metrics.measure import measure
from monitor.metrics.registry import Breakdown
from monitor.pipeline.plan import plan_model
from monitor.tasks import TASKS
from monitor.windows.accumulators import accumulate, merge_tables
from monitor.windows.aggregates import Aggregates
from monitor.windows.segments import ALL
from tests.support.rig import MINUTE, Rig, ndjson
from tests.tasks.oracles import ORACLES, PARAMETERS
from tests.tasks.samples import PREDICTING, SETTINGS, events

LAST = 90

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")


def model_of(task):
    metrics = [{name: PARAMETERS.get(name, {})} for name in TASKS[task].metrics]
    return {"task": task, "metrics": metrics, "windows": [LAST, "1h"], "segments": ["part"], **SETTINGS.get(task, {})}


@pytest.fixture(scope="module")
def scraped(tmp_path_factory):
    """The halves come apart, over several panes, with a restart between them."""

    @cache
    def scrape(task):
        rig, made = Rig(tmp_path_factory.mktemp(task), **model_of(task)), events(task)
        assert not rig.send(*(event | {"outcome": None} for event in made))
        for start in range(0, len(made), 70):
            assert not rig.send(*({"id": one["id"], "outcome": one["outcome"]} for one in made[start : start + 70]))
            rig.wait(2 * MINUTE)
        rig.restart()
        found = rig.scrape()
        rig.pipeline.close()
        return made, found

    return scrape


@pytest.mark.parametrize(("task", "name"), [(task, name) for task in PREDICTING for name in TASKS[task].metrics])
def test_equals_its_oracle(scraped, task, name):
    made, scrape = scraped(task)
    labels, part = TASKS[task].metrics[name].labels, [event for event in made if event["part"] == "y"]
    for series, where, chosen in [
        (f"model_{name}", {"window": "1h"}, made),
        (f"model_{name}", {"window": f"last_{LAST}"}, made[-LAST:]),
        (f"model_segment_{name}", {"window": "1h", "segment": "y"}, part),
        (f"model_segment_{name}", {"window": f"last_{LAST}", "segment": "y"}, part[-LAST:]),
    ]:
        right = ORACLES[task][name](*([event[key] for event in chosen] for key in ("outcome", "prediction", "weight")))
        found = {tuple(one.labels[label] for label in labels): one.value for one in scrape.all(series, **where)}
        assert found == pytest.approx(right if labels else {(): right}, rel=1e-9), (series, where)


@cache
def decoded(task):
    plan = plan_model("m", ModelConfig.model_validate(model_of(task)))
    reader = plan.decoder.json
    items = reader.ndjson(ndjson(events(task, 40))).items
    return plan, plan.decoder.decode(reader.records(items), len(items), 0.0).rows | {"event": np.arange(len(items))}


def values(plan, parts):
    accumulators = plan.layout.accumulators
    tables = [accumulate(accumulators, part, [np.zeros(len(part["event"]), int)]) for part in parts]
    aggregates, found = Aggregates([ALL], {"all": merge_tables(accumulators, tables)}), {}
    for configured in plan.metrics:
        value = measure(configured, aggregates, "all").value
        names = zip(*value.labels.values(), strict=True) if isinstance(value, Breakdown) else [()]
        found |= {(configured.key, name): one for name, one in zip(names, getattr(value, "value", value), strict=True)}
    return found


@pytest.mark.parametrize("task", PREDICTING)
@settings(max_examples=20)
@given(st.lists(st.integers(0, 7), min_size=40, max_size=40), st.integers(0, 40))
def test_any_split_merges_to_the_whole(task, parts, size):
    plan, pairs = decoded(task)
    pairs, parts = take(pairs, slice(size)), np.array(parts[:size])
    merged = values(plan, [take(pairs, np.flatnonzero(parts == part)) for part in range(8)])
    assert merged == pytest.approx(values(plan, [pairs]), rel=1e-9, abs=1e-12, nan_ok=True)
