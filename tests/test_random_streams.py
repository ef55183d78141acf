"""Random streams against a plain, event-by-event recomputation with scikit-learn."""

import tempfile
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics as sk

from tests.support.rig import START, Rig

ORACLES = {
    "regression": {
        "rmse": sk.root_mean_squared_error,
        "mae": sk.mean_absolute_error,
        "r2": lambda y, p, **weights: sk.r2_score(y, p, **weights) if len(set(y)) > 1 else None,
    },
    "binary": {
        "auc": lambda y, p, **weights: sk.roc_auc_score(y, p, **weights) if len(set(y)) > 1 else None,
        "log_loss": lambda y, p, **weights: sk.log_loss(y, p, labels=[0, 1], **weights),
        "accuracy": lambda y, p, **weights: sk.accuracy_score(y, [score >= 0.5 for score in p], **weights),
    },
}
SETTLE = 600


class PlainJoin:
    """The documented rules, one event at a time."""

    def __init__(self, variants, settle, default):
        self.variants, self.settle, self.default = variants, settle, default
        self.predictions, self.outcomes, self.seen, self.pairs, self.counts = {}, {}, set(), [], Counter()
        self.applied = []

    def take(self, event, now):
        id, moment = event["id"], event.get("timestamp", now)
        if "prediction" in event:
            content = {name: value for name, value in event.items() if name != "outcome"}
            key = id, event["region"] if self.variants else None
            if known := self.predictions.get(key):
                self.counts["duplicates" if known["content"] == content else "conflicts"] += 1
            else:
                self.predictions[key] = {"content": content, "due": moment + SETTLE, "held": self.settle}
        if "outcome" in event:
            content = id, event["outcome"], event.get("timestamp")
            if content in self.seen:
                self.counts["duplicates"] += 1
            elif id not in self.outcomes:
                self.outcomes[id] = {"value": event["outcome"], "first": moment, "last": moment}
                self.applied.append(id)
            elif "timestamp" not in event or moment >= self.outcomes[id]["last"]:
                self.outcomes[id] |= {"value": event["outcome"], "last": moment}
                self.applied.append(id)
            self.seen.add(content)
        for (made_for, _), made in self.predictions.items():
            if made_for == id:
                self._pair(made)

    def release(self, now):
        for made in sorted(self.predictions.values(), key=lambda made: made["due"]):
            if made["held"] and made["due"] <= now:
                made["held"] = False
                self._pair(made)

    def _pair(self, made):
        outcome = self.outcomes.get(made["content"]["id"])
        if made["held"] or "time" in made or (not outcome and self.default is None):
            return
        if not self.settle:
            made["time"] = outcome["first"]
        else:
            made["time"] = made["due"] if self.default is not None else max(made["due"], outcome["first"])
        self.pairs.append(made)

    def window(self, label, region, now):
        pairs = [made for made in self.pairs if region in (None, made["content"]["region"])]
        # The clock moves in whole minutes, which are the panes of 1h.
        pairs = pairs[-3:] if label == "last_3" else [made for made in pairs if made["time"] >= now - 3600]
        events = [made["content"] for made in pairs]
        outcomes = [self.outcomes.get(event["id"], {"value": self.default})["value"] for event in events]
        return outcomes, [event["prediction"] for event in events], [event.get("weight", 1) for event in events]


ids = st.integers(0, 11)
stamps = {"timestamp": st.sampled_from([START - 1800, START - 120, START])}
prediction = {"prediction": st.sampled_from([0.1, 0.3, 0.5, 0.85]), "region": st.sampled_from("ab")}
outcome = {"outcome": st.sampled_from([0, 1])}
weights = {"weight": st.sampled_from([0.5, 3])}
predictions = st.fixed_dictionaries({"id": ids, **prediction}, optional=outcome | weights)
# A prediction's stamp follows from its id, so no id is predicted again. test_repeated_ids.py has those.
events = st.one_of(
    predictions.map(lambda event: event | ({"timestamp": START - 120 * (event["id"] % 3)} if event["id"] % 2 else {})),
    st.fixed_dictionaries({"id": ids, **outcome}, optional=stamps),
)
batches = st.lists(events, min_size=1, max_size=8)
steps = st.one_of(batches, batches, st.sampled_from(["again", "scrape", "wait", "restart", "crash", "reload"]))


@settings(max_examples=60)
@given(
    task=st.sampled_from(list(ORACLES)),
    variants=st.booleans(),
    settling=st.sampled_from([{}, {}, {"settle": "10m"}, {"settle": "10m", "default_outcome": 0}]),
    steps=st.lists(steps, min_size=6, max_size=25),
)
def test_any_stream_gives_the_values_of_a_plain_recomputation(task, variants, settling, steps):
    plain = PlainJoin(variants, bool(settling), settling.get("default_outcome"))
    model = {"task": task, "metrics": list(ORACLES[task]), "windows": [3, "1h"], "segments": ["region"], "alerts": []}
    with tempfile.TemporaryDirectory() as folder:
        rig = Rig(Path(folder), **model, **settling, **({"variant": "region"} if variants else {}))
        try:
            sent = []
            for step in [*steps, "scrape"]:
                if batch := step if isinstance(step, list) else sent if step == "again" else None:
                    assert not rig.send(*batch)
                    for event in (sent := batch):
                        plain.take(event, rig.now)
                elif step in ("restart", "crash"):
                    rig.restart(crash=step == "crash")
                elif step == "reload":
                    rig.reload(windows=[3, "1h", 5] if len(rig.settings["windows"]) == 2 else [3, "1h"])
                elif step == "wait":
                    plain.release(rig.now)
                    rig.wait(900)
                    plain.release(rig.now)
                elif step == "scrape":
                    plain.release(rig.now)
                    assert_same(rig.scrape(), plain, ORACLES[task], rig.now)
        finally:
            rig.pipeline.close()


def assert_same(scrape, plain, oracles, now):
    assert scrape.get("model_pairs_total") == len(plain.pairs)
    assert scrape.get("model_pending_predictions") == len(plain.predictions) - len(plain.pairs)
    assert scrape.get("model_duplicates_total") == plain.counts["duplicates"]
    assert scrape.get("model_conflicts_total") == plain.counts["conflicts"]
    predicted = {id for id, _ in plain.predictions}
    assert scrape.get("model_pending_outcomes") == sum(id not in predicted for id in plain.applied)
    for window in "last_3", "1h":
        for region in None, "a", "b":
            prefix, labels = ("model_segment", {"segment": region}) if region else ("model", {})
            outcomes, predictions, weight = plain.window(window, region, now)
            assert (scrape.get(f"{prefix}_samples", window=window, **labels) or 0) == len(outcomes)
            for name, oracle in oracles.items():
                right = oracle(outcomes, predictions, sample_weight=weight) if outcomes else None
                found = scrape.get(f"{prefix}_{name}", window=window, **labels)
                assert found is None if right is None else found == pytest.approx(right, rel=1e-9)
