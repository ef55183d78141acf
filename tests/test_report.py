"""The report on a period, an incident's page, and the links that lead to it."""

import html
import json
import re

import numpy as np
import pandas as pd
import pytest
import yaml

from monitor.alerts.incidents import gather_incidents
from monitor.pipeline.open_stores import without_pauses
from monitor.pipeline.plan import load
from monitor.replay.page import as_html
from monitor.replay.run import replay
from monitor.status.incident import by_id, of_alert, read_trends
from monitor.status.numbers import number
from monitor.status.period_report import read_period_report
from monitor.status.runbook import runbook_html
from monitor.store.detection import Breach
from monitor.windows.segments import ALL
from tests.support.daemon import eventually, free_port, run
from tests.support.rig import DAY, HOUR, MINUTE, START, ndjson
from tests.support.traffic import MODELS, pair, trips

ETA = {"task": "regression", "segments": ["city"], "features": ["distance"], "timezone": "Asia/Tokyo"}
LONG_AGO = 1_700_000_000


def written(tmp_path, events, **top_level):
    (config := tmp_path / "c.yaml").write_text(yaml.safe_dump({"models": {"eta": ETA}} | top_level))
    (file := tmp_path / "a.ndjson").write_bytes(ndjson(events))
    return config, file


def text_of(page):
    main = re.search("<main.*</main>", page, re.DOTALL)[0]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", main)).split())


def test_a_report_from_files_is_the_page_of_a_replay_and_holds_all_that_its_json_does(tmp_path):
    events = trips(LONG_AGO, days=40, faulty_days=3, a_day=100)
    config, file = written(tmp_path, events)
    found = json.loads(run("replay", config, file, "--json", "--html", tmp_path / "replay.html").stdout)["eta"]
    assert run("report", config, file, "--by", "week", "-o", tmp_path / "report.html").returncode == 0
    page = (tmp_path / "report.html").read_text()
    assert page == (tmp_path / "replay.html").read_text()

    text = text_of(page)
    assert found["incidents"] and len({alert["severity"] for alert in found["alerts"]}) > 1
    for alert in found["alerts"]:
        fired = alert["fired_at"].replace("T", " ").replace("Z", " UTC")
        assert f"{alert['name']} {alert['severity']} {fired}" in text and alert["text"] in text
    assert all(incident["causes"][0]["text"] in text for incident in found["incidents"])

    frame = pd.DataFrame(events)
    local = pd.to_datetime(frame["timestamp"], unit="s", utc=True).dt.tz_convert("Asia/Tokyo").dt.tz_localize(None)
    squares = (frame["outcome"] - frame["prediction"]) ** 2
    for week, some in squares.groupby(local.dt.to_period("W")):
        assert f"{week.start_time:%Y-%m-%d} {len(some):,} {number(some.mean() ** 0.5)}" in text
    assert f"All 4,000 {number(squares.mean() ** 0.5)}" in text

    run("report", config, file, "--since", "2d", "--by", "day", "-o", tmp_path / "late.html")
    late = local >= (local.max() - pd.Timedelta(days=2)).floor("D")
    assert f"All {late.sum()} {number(squares[late].mean() ** 0.5)}" in text_of((tmp_path / "late.html").read_text())


@pytest.mark.parametrize(("good", "share"), [(500, "50%"), (0, "100%")])
def test_a_replay_that_rejected_many_rows_is_not_healthy(tmp_path, good, share):
    events = trips(LONG_AGO, 5, 0, 100)
    config, file = written(tmp_path, events[:good] + [event | {"prediction": "x"} for event in events])
    run("replay", config, file, "--html", tmp_path / "report.html")
    text = text_of((tmp_path / "report.html").read_text())
    assert "Healthy" not in text and "Needs a look" in text
    assert f"{share} of the rows were rejected" in text and f"a.ndjson:{good + 1}" in text


@pytest.mark.parametrize("task", MODELS)
def test_every_task_has_a_report_even_from_rows_without_times(tmp_path, task):
    random = np.random.default_rng(0)
    models = {"m": {"task": task, "segments": ["shop"], **MODELS[task]}}
    config, file = written(tmp_path, [pair(task, random) | {"shop": "a"} for _ in range(60)], models=models)
    page = as_html(replay(load(config)[1][0], [file], START, lambda *_: None, None, with_page=True))
    assert "All 60" in text_of(page) and "By shop" in page


def test_mistakes_in_the_command_are_named_and_nothing_is_written(tmp_path):
    config, file = written(tmp_path, trips(LONG_AGO, 1, 0, 5))
    mistakes = {
        "--since: 'soon' is not a time": [file, "--since", "soon"],
        "is one of the files to read": [file, "-o", file],
        "no answer from": ["--url", f"127.0.0.1:{free_port()}"],
    }
    for message, arguments in mistakes.items():
        done = run("report", config, *arguments, cwd=tmp_path)
        assert done.returncode == 1 and message in done.stderr
    assert not (tmp_path / "report.html").exists()


def test_totals_outlast_the_pairs_and_an_old_incident_still_gets_a_chart(rig):
    rig = rig(max_delay="1h", windows=[10], alerts=[{"metric": "mae", "above": 5, "min_samples": 10}])
    for day in range(30):
        rig.send_pairs([9 if day == 8 else 1] * 10, [0] * 10)
        rig.wait(DAY)
    whole = without_pauses(read_period_report(rig.model, START - DAY, "week", rig.now))
    assert (whole.samples, whole.totals["mae"]) == (300, pytest.approx(38 / 30))
    (incident,) = whole.incidents
    trend = without_pauses(read_trends(rig.model, incident, incident.onset, rig.now))[ALL]
    assert trend.step == "day" and trend.chart({"metric": "mae"})["lines"]["value"][7:10] == [1, 9, 1]


def test_a_brief_incident_is_charted_in_short_steps(rig):
    rig = rig(windows=[10], alerts=[{"metric": "mae", "above": 5, "min_samples": 10}])
    for minute in range(20):
        rig.send_pairs([9 if minute >= 18 else 1] * 100, [0] * 100)
        rig.wait(MINUTE)
    (incident,) = rig.model.report.incidents
    trend = without_pauses(read_trends(rig.model, incident, incident.onset, rig.now))[ALL]
    assert [period.metrics["mae"] for period in trend.periods] == [1] * 12 + [9, 9]


def test_a_link_leads_to_its_own_incident_whatever_has_happened_since():
    def breach(alert, start, end):
        return Breach(alert=alert, onset=start, opened_at=START + start + 0.5, closed_at=end and START + end, text="")

    breaches = [breach("A", 0, 60), breach("A", HOUR, HOUR + 60), breach("B", HOUR + 30, HOUR + 90)]
    third, second, first = incidents = gather_incidents([*breaches, breach("C", HOUR + 200, None)], {})
    assert of_alert(incidents, "A", START) is first
    assert of_alert(incidents, "B", START + HOUR) is second
    assert of_alert(incidents, "A", START + HOUR + 200) is second  # it still fired when the third opened
    assert of_alert(incidents, "Hint", START + HOUR + 200) is third
    assert of_alert(incidents, "A", START - 1) is None
    assert [by_id(incidents, one.id) for one in incidents] == incidents
    assert by_id(incidents, gather_incidents(breaches[2:], {})[0].id) is second  # which it was merged into
    assert by_id(incidents, "nonsense") is None


def test_every_rule_has_both_links_and_a_bad_address_is_refused(tmp_path):
    config, _ = written(tmp_path, [], external_url="https://example.org/monitor/")
    (group,) = yaml.safe_load(run("rules", config).stdout)["groups"]
    links = {rule["alert"]: rule["annotations"] for rule in group["rules"]}
    assert all(one["runbook_url"] == f"https://example.org/monitor/runbook#{name}" for name, one in links.items())
    model = "model={{ $labels.model }}"
    assert links["ModelRmseWorse"]["incident_url"].startswith(f"https://example.org/monitor/incident?{model}&alert=")
    assert links["ModelEventsRejected"]["incident_url"] == f"https://example.org/monitor/?{model}"
    for anchor in '<h3 id="ModelCanaryWorse">', '<code id="ModelEventsRejected">':
        assert runbook_html().count(anchor) == 1
    for bad in "example.org", "https://me:secret@example.org", "https://example.org/{{ x }}":
        config, _ = written(tmp_path, [], external_url=bad)
        error = run("check", config).stderr
        assert "external_url" in error and "secret" not in error


def test_the_pages_of_a_model_with_nothing_and_of_wrong_addresses(daemon):
    daemon = daemon({"m": {"task": "regression", "segments": ["shop"]}})
    assert "No pair falls in this period" in daemon.request("GET", "/report?since=7d").body.decode()
    assert daemon.request("GET", "/incident?model=m").headers["Location"] == "./?model=m"
    daemon.post([{"prediction": 1, "outcome": 2, "shop": "a"}])
    answers = {
        "/?window=gone&field=shop&segment=unseen&page=9&sort=nothing&range=3h": 200,
        "/?range=soon": 400,
        "/?page=0": 400,
        "/?field=city&segment=a": 400,
        "/report?by=year": 400,
        "/incident?model=m&id=20200101T000000Z": 404,
        "/incident?model=m&opened=x": 400,
        "/v1/models/n/status": 404,
    }
    for path, status in answers.items():
        response = daemon.request("GET", path, headers={"Accept": "text/html"})
        assert (response.status, response.headers.get_content_type()) == (status, "text/html"), path
    assert "Traceback" not in daemon.log


def test_an_alert_on_a_window_hands_over_the_rows_that_breached_it(daemon):
    daemon = daemon({"m": {"task": "regression", "windows": [50], "alerts": [{"metric": "mae", "above": 5}]}})
    errors = [1] * 150 + [9] * 50
    daemon.post([{"prediction": 0, "outcome": y, "timestamp": LONG_AGO + at / 3} for at, y in enumerate(errors)])
    page = eventually(lambda: 'class="chart"' in (page := daemon.request("GET", "/incident").body.decode()) and page)
    link = html.unescape(re.search(r'href="([^"]*format=ndjson)"', page)[1])
    assert [json.loads(row)["outcome"] for row in daemon.request("GET", f"/{link}").body.splitlines()] == [9] * 50
