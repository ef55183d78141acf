import pytest

from monitor.columns import concat
from monitor.errors import StoreError
from tests.support.rig import DAY, HOUR, MINUTE, START


def counts(monitor, *names):
    scrape = monitor.scrape()
    return [scrape.get(f"model_{name}" if name.startswith("pending") else f"model_{name}_total") for name in names]


def mae(monitor, window="last_1000"):
    return monitor.scrape().get("model_mae", window=window)


def test_an_outcome_may_come_first_and_ids_may_be_numbers(rig):
    monitor = rig()
    monitor.send({"id": 7, "outcome": 3}, {"id": "007", "outcome": 9})
    assert counts(monitor, "pairs", "pending_outcomes") == [0, 2]
    monitor.send({"id": "7", "prediction": 1})
    assert (counts(monitor, "pairs", "pending_outcomes"), mae(monitor)) == ([1, 1], 2)


def test_an_outcome_a_month_and_a_restart_later(rig):
    monitor = rig(max_delay="45d")
    monitor.send({"id": "a", "prediction": 1})
    monitor.restart()
    monitor.wait(30 * DAY)
    monitor.send({"id": "a", "outcome": 5})
    assert mae(monitor, "1h") == 4


def test_a_batch_sent_twice_changes_nothing(rig):
    monitor = rig(segments=["region"])
    batch = [{"id": n, "prediction": n, "outcome": n * n, "region": "r", "timestamp": START} for n in range(5)]
    monitor.send(*batch)
    before = monitor.scrape()
    monitor.send(*batch)
    changed = [now for now, was in zip(monitor.scrape().samples, before.samples, strict=True) if now != was]
    assert [(one.name, one.value) for one in changed] == [("model_duplicates_total", 10)]


def test_pairs_without_ids_all_count(rig):
    monitor = rig()
    monitor.send_pairs([1, 1], [2, 2], timestamp=START)
    assert counts(monitor, "pairs", "duplicates") == [2, 0]


def test_the_first_prediction_stands(rig):
    monitor = rig()
    monitor.send({"id": 1, "prediction": 1}, {"id": 1, "prediction": 9}, {"id": 1, "outcome": 2})
    assert (counts(monitor, "conflicts", "predictions"), mae(monitor)) == ([1, 1], 1)


def test_a_correction_keeps_its_place_in_the_windows(rig):
    monitor = rig(windows=[1, "1h"])
    monitor.send({"id": 1, "prediction": 0, "outcome": 1}, {"id": 2, "prediction": 0, "outcome": 3})
    monitor.wait(50 * MINUTE)
    monitor.send({"id": 1, "outcome": 7})
    assert (mae(monitor, "last_1"), mae(monitor, "1h")) == (3, 5)
    monitor.wait(12 * MINUTE)
    assert (counts(monitor, "corrections", "pairs"), mae(monitor, "1h")) == ([1, 2], None)


def test_an_outcome_stamped_earlier_corrects_nothing(rig):
    monitor = rig()
    monitor.send({"id": 1, "prediction": 0}, {"id": 1, "outcome": 2, "timestamp": START})
    monitor.send({"id": 1, "outcome": 9, "timestamp": START - 1})
    assert (counts(monitor, "corrections", "stale_outcomes"), mae(monitor)) == ([0, 1], 2)


def test_a_retry_does_not_undo_a_correction(rig):
    monitor = rig()
    monitor.send({"id": 1, "prediction": 0}, *({"id": 1, "outcome": outcome} for outcome in (2, 5, 2)))
    assert mae(monitor) == 5
    monitor.send({"id": 1, "outcome": 2, "timestamp": START + 1})
    assert mae(monitor) == 2


def test_only_halves_that_still_wait_expire(rig):
    monitor = rig(max_delay="1h")
    monitor.send(
        {"id": 1, "prediction": 1}, {"id": 2, "prediction": 1}, {"id": 3, "outcome": 1}, {"id": 4, "outcome": 1}
    )
    monitor.wait(30 * MINUTE)
    monitor.send({"id": 2, "outcome": 1}, {"id": 4, "prediction": 1})
    monitor.wait(31 * MINUTE)
    names = "expired_predictions", "expired_outcomes", "pending_predictions", "pending_outcomes", "pairs"
    assert counts(monitor, *names) == [1, 1, 0, 0, 2]
    monitor.send({"id": 1, "outcome": 1}, {"id": 2, "outcome": 1}, {"id": 4, "prediction": 1})
    monitor.wait(2 * HOUR)
    assert counts(monitor, *names, "duplicates") == [1, 2, 0, 0, 2, 2]


def test_an_id_used_again_does_not_meet_its_old_outcome(rig):
    monitor = rig(max_delay="1h")
    monitor.send({"id": 1, "prediction": 1})
    monitor.wait(30 * MINUTE)
    monitor.send({"id": 1, "outcome": 1})
    monitor.wait(31 * MINUTE)
    monitor.send({"id": 1, "prediction": 50})
    assert counts(monitor, "pairs", "pending_predictions") == [1, 1]


def test_after_downtime_the_sources_may_catch_up(rig):
    monitor = rig(max_delay="1d")
    monitor.send({"id": 1, "prediction": 1}, {"id": 2, "prediction": 1})
    monitor.restart(downtime=2 * DAY)
    monitor.pipeline.give_grace(2 * DAY)
    monitor.wait(10 * MINUTE)
    monitor.send({"id": 1, "outcome": 1})
    monitor.wait(HOUR)
    assert counts(monitor, "pairs", "expired_predictions") == [1, 1]


def test_composite_ids_keep_their_parts_apart(rig):
    monitor = rig(fields={"id": ["store", "sku"]})
    monitor.send({"store": "a,b", "sku": "c", "prediction": 1}, {"store": 1, "sku": 23, "prediction": 1})
    monitor.send({"store": "a", "sku": "b,c", "outcome": 9}, {"store": "1", "sku": "23", "outcome": 3})
    assert mae(monitor) == 2
    assert monitor.send({"store": "a", "outcome": 1})[0].field == "sku"


def test_settle_holds_every_pair_and_fills_in_the_silent(rig):
    monitor = rig("binary", classes=["stay", "leave"], settle="7d", default_outcome="stay")
    monitor.send({"id": 1, "prediction": 0.9}, {"id": 2, "prediction": 0.9}, {"id": 1, "outcome": "leave"})
    monitor.wait(7 * DAY - 1)
    assert counts(monitor, "pairs", "pending_predictions") == [0, 2]
    monitor.wait(2)
    assert monitor.scrape().get("model_accuracy", window="1h") == 0.5
    monitor.send({"id": 2, "outcome": "leave"})
    assert monitor.scrape().get("model_accuracy", window="1h") == 1
    assert counts(monitor, "pairs", "defaulted_outcomes", "corrections", "outcomes") == [2, 1, 1, 2]


def test_settle_holds_a_pair_without_an_id(rig):
    monitor = rig(settle="1h")
    monitor.send_pairs([3], [1])
    assert mae(monitor) is None
    monitor.wait(HOUR)
    assert mae(monitor) == 2


def test_an_outcome_stamped_before_its_prediction_is_leakage(rig):
    monitor = rig()
    monitor.send({"prediction": 1, "outcome": 1, "timestamp": START, "outcome_timestamp": START - 1})
    monitor.send({"id": 1, "outcome": 1})
    monitor.wait(MINUTE)
    monitor.send({"id": 1, "prediction": 1})  # merely arrived in the other order
    assert counts(monitor, "pairs", "leakage") == [2, 1]


def test_outcome_delays_are_a_histogram(rig):
    monitor = rig()
    monitor.send({"id": 1, "prediction": 1})
    monitor.wait(2 * MINUTE)
    monitor.send({"id": 1, "outcome": 1})
    scrape = monitor.scrape()
    buckets = scrape.by("le", "model_outcome_delay_seconds_bucket")
    assert (buckets["60.0"], buckets["300.0"], scrape.get("model_outcome_delay_seconds_sum")) == (0, 1, 120)


def test_one_id_for_everything_is_counted_and_bounded(rig):
    monitor = rig()
    monitor.send(*({"id": "same", "outcome": n} for n in range(1500)))
    assert counts(monitor, "outcomes", "excess_halves") == [1000, 500]


def test_ids_are_found_on_disk_after_sweeps_and_crashes(rig, monkeypatch):
    monkeypatch.setattr("monitor.pipeline.pipeline.INDEX_BUDGET", 3000)
    monkeypatch.setattr("monitor.store.index.PAGE_ENTRIES", 8)
    monkeypatch.setattr("monitor.store.index.SLICE_PAGES", 64)
    monitor = rig()
    for step in range(30):
        monitor.send(*({"id": n, "prediction": n} for n in range(step * 700, (step + 1) * 700)))
        monitor.send(*({"id": n, "outcome": n + 1} for n in range(step, step * 700, 30)))
        monitor.wait(10)
        if step % 7 == 6:
            monitor.restart(crash=True)
    monitor.send(*({"id": n, "outcome": n + 1} for n in range(21_000)))
    assert (counts(monitor, "pairs", "pending_outcomes", "corrections"), mae(monitor, "1h")) == ([21_000, 0, 0], 1)


@pytest.mark.parametrize(
    "change", [{"task": "regression", "classes": None}, {"classes": ["b", "a"]}, {"scores": "raw"}]
)
def test_a_config_that_would_misread_stored_events_is_refused(rig, change):
    monitor = rig("binary", classes=["a", "b"])
    monitor.send_pairs(["b"], [0.9])
    with pytest.raises(StoreError, match="would misread"):
        monitor.reload(**change)
    assert monitor.scrape().get("model_accuracy", window="1h") == 1


def test_a_backlog_of_scattered_outcomes_is_joined_in_bounded_steps(rig, monkeypatch):
    """The steps cut the batches, and read ahead. Every pair still has its own prediction, id and segment."""
    for name, value in ("joiner.PAIR_BYTES", 20_000), ("read_ahead.AHEAD_EVENTS", 900), ("read_ahead.MANY_BLOCKS", 5):
        monkeypatch.setattr(f"monitor.join.{name}", value)
    monkeypatch.setattr("monitor.store.blocks.BLOCK_BYTES", 4000)
    monitor = rig(segments=["region"])
    monitor.send({"id": "first", "prediction": 0, "region": "r0"})
    monitor.scrape()
    monitor.send(*({"id": n, "prediction": n, "region": f"r{n % 7}"} for n in range(3000)))
    monitor.restart(crash=True)
    monitor.send(*({"id": n * 1013 % 3000, "outcome": n * 1013 % 3000 + 1} for n in range(3000)))
    assert (counts(monitor, "pairs", "pending_predictions"), mae(monitor, "1h")) == ([3000, 1], 1)
    with monitor.model.stream.opened(monitor.now) as opened:
        pairs = concat(opened.ledger.pairs.after(0))
        ids = [opened.ledger.texts_of(event)[0] for event in pairs["event"][::50].tolist()]
    assert pairs["prediction"].tolist() == [n * 1013 % 3000 for n in range(3000)]
    assert ids == [f"{value:.0f}" for value in pairs["prediction"][::50]]
