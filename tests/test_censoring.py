from tests.support.rig import DAY

FRAUD = {"settle": "7d", "default_outcome": 0, "fields": {"censored": "blocked"}}


def totals(monitor, *names):
    scrape = monitor.scrape()
    return [scrape.get(f"model_{name}") for name in names]


def test_a_censored_prediction_takes_no_default_and_is_never_lost(rig):
    monitor = rig("binary", **FRAUD)
    flags = [True, "Yes", 1, False, "", None]
    monitor.send(*({"id": id, "prediction": 0.9, "blocked": flag} for id, flag in enumerate(flags)))
    assert totals(monitor, "censored_total", "pending_predictions") == [3, 3]
    monitor.send({"id": 0, "outcome": 1})
    monitor.wait(8 * DAY)
    assert totals(monitor, "pairs_total", "defaulted_outcomes_total", "pending_predictions") == [4, 3, 0]
    monitor.send({"id": 1, "outcome": 1})
    monitor.wait(20 * DAY)
    assert totals(monitor, "pairs_total", "pending_predictions", "expired_predictions_total") == [5, 0, 0]


def test_the_field_is_read_only_where_the_config_names_it(rig):
    monitor = rig("binary", settle="7d", default_outcome=0)
    assert not monitor.send({"id": 1, "prediction": 0.9, "censored": "partly"})
    monitor.reload(**FRAUD)
    assert "neither true nor false" in monitor.send({"id": 2, "prediction": 0.9, "blocked": "partly"})[0].error
