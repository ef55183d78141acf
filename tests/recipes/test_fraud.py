"""docs/recipes/fraud.md: an attack from one country triples the missed fraud, and the scores do not show it."""

from tests.support.fraud import payments
from tests.support.recipes import first_page, replay_recipe
from tests.support.rig import DAY, START

NAMES = {"id": "payment_id", "prediction": "score", "outcome": "chargeback"}


def test_missed_fraud_is_paged_and_named_long_before_it_settles(tmp_path):
    logs = payments(38, fault=(31, 38), country="BR")
    logs = [{NAMES.get(name, name): values for name, values in log.items()} for log in logs]
    summary = replay_recipe("fraud", tmp_path, *logs, every=20 * DAY)
    page = first_page(summary, START + 31 * DAY)
    assert page["name"] == "ModelYoungCohortsWorse" and page["delay"] < 7 * DAY
    assert summary["incidents"][0]["causes"][0]["where"] == {"country": "BR"}
