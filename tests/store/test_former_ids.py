"""Ids that version 0.1.0 stored under a spelling that has changed still join.

In the recorded folder, 0.1.0 took each of `SENT` as the `key` of four ids, with its own client and `send`: a
prediction, an outcome and a pair that had been joined, and a prediction that was still in the inbox.
"""

import tarfile
from contextlib import closing
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path

import pandas as pd
import pytest

from monitor.pipeline.forget import forget, read_ids
from tests.support.rig import DAY, MINUTE, START, Rig
from tests.support.ways_in import by_calls, by_csv, by_json, by_sent_parquet, stored_pairs

MODEL = {"task": "regression", "fields": {"id": ["case", "key"]}}


def by_tuple(rig, frame):
    (event,) = frame.to_dict("records")
    return by_calls(rig, {"id": (event.pop("case"), event.pop("key"))} | event)


def by_name(rig, frame):
    return by_calls(rig, frame.astype(object).to_dict("records")[0])


SENT = [
    (by_csv, 1.0),
    (by_csv, True),
    (by_csv, b"csv"),
    (by_json, "2026-12-01T00:00:00"),
    (by_json, "plain"),
    (by_name, pd.Timestamp("2026-12-02 10:00", tz="Asia/Tokyo")),
    (by_name, b"req-1"),
    (by_tuple, b"req-2"),
    (by_tuple, pd.Timedelta("10min")),
    (by_tuple, date(2026, 12, 3)),
    (by_sent_parquet, pd.Timestamp("2026-12-04")),
    (by_sent_parquet, pd.Period("2026-12-05")),
    (by_sent_parquet, timedelta(days=2)),
    (by_sent_parquet, b"\xff\x00"),
    (by_sent_parquet, Decimal("1.10")),
]


def send_all(rig, case, **fields):
    for way, key in SENT:
        assert way(rig, pd.DataFrame({"case": case, "key": [key], **fields})) == []


@pytest.fixture
def upgraded(tmp_path):
    with tarfile.open(Path(__file__).parent / "recorded" / "format-1-ids.tar.gz") as file:
        file.extractall(tmp_path, filter="data")
    with closing(Rig(tmp_path, now=START + MINUTE, **MODEL)) as rig:
        yield rig


def test_what_waited_pairs_and_what_was_paired_is_known(upgraded):
    send_all(upgraded, "in the inbox", outcome=2)
    send_all(upgraded, "prediction", outcome=2)
    upgraded.wait(DAY)
    upgraded.restart()
    send_all(upgraded, "outcome", prediction=1)
    send_all(upgraded, "pair", prediction=1)
    send_all(upgraded, "pair", outcome=5)
    scrape = upgraded.scrape()
    assert scrape.get("model_pairs_total") == 4 * len(SENT)
    assert scrape.get("model_pending_predictions") == scrape.get("model_pending_outcomes") == 0
    assert sorted(pair["outcome"] for pair in stored_pairs(upgraded)) == [2] * 3 * len(SENT) + [5] * len(SENT)


def test_new_ids_have_the_new_spelling_and_old_ones_can_be_forgotten(upgraded):
    upgraded.send({"case": "new", "key": "1.0", "prediction": 1}, {"case": "new", "key": 1, "outcome": 2})
    assert upgraded.scrape().get("model_pairs_total") == len(SENT) + 1
    ids = read_ids([["pair", "1.0"], ["new", "1.0"]], upgraded.model.plan.config)
    assert forget(upgraded.model, ids, upgraded.now) == 2
    assert len(stored_pairs(upgraded)) == len(SENT) - 1
