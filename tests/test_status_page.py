"""The pages as Chromium and Firefox get them from a real daemon."""

import csv
import io
import json
import os
import re
import signal
import subprocess
import time
from urllib.parse import parse_qsl, urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support.browser import BROWSERS, PHONE, REFRESH_MS, fits, launched, opened
from tests.support.daemon import Daemon, eventually, run
from tests.support.outside import program
from tests.support.rig import DAY
from tests.support.traffic import MODELS, pair, trips

HOSTILE = """<script>document.title = "hacked"</script><img src="/x" onerror='alert(1)'>"""
LONG = "eu-central-1/" + "a-name-that-goes-on-" * 5
CLOCK_TIME = re.compile(r"\d\d:\d\d:\d\d CES?T$")
LIMIT = {"metric": "mae", "above": 1}
TOKEN = {"Authorization": "Bearer secret"}


@pytest.fixture(scope="module", params=BROWSERS)
def browser(request):
    with launched(request.param) as browser:
        yield browser


@pytest.fixture
def page(browser):
    with opened(browser) as page:
        yield page


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """One daemon for the tests that only look."""
    models = {task: {"task": task, "segments": ["shop"], **settings} for task, settings in MODELS.items()}
    models["binary"]["variant"] = "shop"
    models |= {
        "shops": {"task": "regression", "segments": ["shop"], "max_segments": 300, "windows": ["1h"]},
        "long": {"task": "multiclass", "classes": [f"{LONG}1", f"{LONG}2"], "segments": ["shop"]},
        "careless": {"task": "regression"},
        "churn": {"task": "binary", "threshold": 0.4, "windows": [400], "alerts": [{"metric": "auc", "below": 0.7}]},
        "eta": {"task": "regression", "segments": ["city"], "features": ["distance"]},
    }
    models["shops"]["alerts"] = [{"name": "Slow", "metric": "mae", "above": 240, "per_segment": True, "min_samples": 1}]
    models["churn"]["metrics"] = ["auc", "f1"]
    daemon = Daemon(tmp_path_factory.mktemp("served"), models).start()
    random = np.random.default_rng(0)
    for task in MODELS:
        events = [pair(task, random) | {"id": f"{HOSTILE}{number}", "shop": HOSTILE} for number in range(150)]
        assert daemon.post([*events, {"id": HOSTILE, "prediction": HOSTILE}], task)[1]["accepted"] == 150
    daemon.post([{"prediction": 0, "outcome": number, "shop": f"shop-{number:03}"} for number in range(250)], "shops")
    confused = [(f"{LONG}{1 + number % 2}", f"{LONG}{2 - number % 2}") for number in range(4)]
    daemon.post(
        [{"id": f"{y}{n}", "shop": y, "prediction": p, "outcome": y} for n, (y, p) in enumerate(confused)], "long"
    )
    bad = [{"id": "lone", "prediction": 1, "timestamp": "2999-01-01"}, *[{"outcome": 1}] * 183]
    bad += [{"id": f"bad-{number}", "prediction": f"x{number}"} for number in range(316)]
    daemon.post([{"prediction": 1, "outcome": 1}] * 500 + bad, "careless")
    daemon.post(b"guess,truth\n1,2\n", "careless", "text/csv")
    scores = random.random(3400)
    outcomes = random.random(3400) < np.where(np.arange(3400) < 3000, scores, 0.5)
    daemon.post(
        [{"prediction": p, "outcome": y} for p, y in zip(scores.tolist(), outcomes.tolist(), strict=True)], "churn"
    )
    daemon.post(trips(time.time() - 90 * DAY, days=90, faulty_days=3, a_day=100), "eta")
    eventually(lambda: daemon.scrape().all("model_incident_cause"))
    yield daemon
    daemon.kill()


def address(page):
    return dict(parse_qsl(urlsplit(page.evaluate("location.href")).query))


def chart_of(locator):
    return json.loads(locator.locator(".chart").first.get_attribute("data-chart"))


def test_every_task_draws_on_a_phone_without_errors_or_outside_requests_and_text_stays_text(served, page):
    page.set_viewport_size(PHONE)
    for task in MODELS:
        page.goto(f"{served.url}/?model={task}")
        assert page.locator(".model .chart").count() == page.locator(".model canvas").count() > 1
        expect(page.locator("#segments td bdi")).to_have_text(HOSTILE)
        assert page.evaluate("[document.scripts.length, document.images.length]") == [1, 0]
        assert fits(page)
        if task == "ranking":
            expect(page.locator(".shares tbody th")).to_have_text([*map(str, range(1, 11)), "later", "none"])
    assert not page.errors
    assert all(url.startswith(f"{served.url}/") for url in page.requests)


def test_a_refresh_keeps_the_readers_place_and_a_lost_daemon_shows_in_the_tab(daemon, page):
    settings = {"task": "regression", "segments": ["shop"], "alerts": [LIMIT]}
    daemon = daemon({"m": settings, "other": settings}, auth={"token": "secret"})
    assert [daemon.request("GET", path).status for path in ("/", "/v1/status", "/incident", "/report")] == [401] * 4
    for model in "m", "other":
        daemon.post([{"prediction": 1, "outcome": 1, "shop": number} for number in range(40)], model, **TOKEN)
    page.goto(daemon.url)
    assert page.title() == "Healthy · model-monitor"
    page.get_by_role("link", name="last 24h", exact=True).click()
    expect(page.locator("[aria-label=Window] [aria-current=true]")).to_have_text("last 24h")
    page.reload()
    assert address(page) == {"model": "m", "window": "24h", "range": "live"}

    page.locator("#search").focus()
    page.locator("#segments .scroll").evaluate("box => box.scrollTop = 200")
    chart = page.locator(".tile .u-over").last
    chart.hover(position={"x": chart.bounding_box()["width"] - 2, "y": 9})
    place = "[document.activeElement.id, document.querySelector('#segments .scroll').scrollTop, scrollY > 0]"
    top = page.locator("#tiles").bounding_box()["y"]
    daemon.post([{"prediction": 1, "outcome": 9}] * 40, "other", **TOKEN)
    daemon.post([{"prediction": 1, "outcome": 2, "shop": 1}], **TOKEN)
    page.clock.fast_forward(REFRESH_MS)
    expect(page).to_have_title("Alerting · model-monitor")
    expect(page.locator("#choices")).to_contain_text("41 pairs")
    expect(page.locator("h2")).to_have_text("m")
    expect(page.locator(".tip:visible")).to_contain_text("value")
    assert page.evaluate(place) == ["search", 200, True]
    assert page.locator("#tiles").bounding_box()["y"] == pytest.approx(top, abs=2)
    assert not page.errors

    # A daemon that hangs is the slowest to be noticed: a refresh and the wait for its answer take under 10 s together.
    icon = page.locator("link[rel=icon]")
    alerting = icon.get_attribute("href")
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 1)
    daemon.process.send_signal(signal.SIGSTOP)
    page.clock.run_for(9900)
    assert (page.title(), icon.get_attribute("href") != alerting) == ("Out of date · model-monitor", True)
    daemon.process.send_signal(signal.SIGCONT)
    expect(page).to_have_title("Alerting · model-monitor")
    daemon.kill()
    page.clock.run_for(REFRESH_MS)
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")


def test_every_segment_can_be_found_sorted_and_charted(served, page):
    page.goto(f"{served.url}/?model=shops")
    expect(page.locator("#alert-Slow p")).to_contain_text([*(f"shop-{249 - place}" for place in range(5)), "4 more"])
    names = page.locator("#segments td bdi")
    expect(names).to_have_count(200)
    expect(page.locator("#segments tr.breached time")).to_have_text([CLOCK_TIME] * 9)
    page.get_by_role("link", name="Next").click()
    expect(names).to_have_count(50)
    page.get_by_role("link", name="Segment", exact=True).click()
    expect(names.first).to_have_text("shop-000")
    page.get_by_role("searchbox").press_sequentially("P-24")
    expect(names).to_have_text([f"shop-{number}" for number in range(240, 250)])
    names.last.click()
    expect(page.locator("#segment")).to_contain_text("In breach since")

    page.reload()
    assert address(page).items() >= {"segment": "shop-249", "search": "P-24", "sort": "segment"}.items()
    expect(page.locator(".tile .number").first).to_have_text("249.0")
    assert chart_of(page.locator(".tile").first)["lines"]["value"] == [249]
    assert not page.errors


def test_rejections_have_true_totals_and_places_and_refused_requests_are_listed(served, page):
    page.goto(f"{served.url}/?model=careless")
    expect(page.locator(".notice.warning")).to_have_text("50% of the latest events were rejected.")
    rows = page.locator("#rejections-careless tbody tr")
    expect(rows.locator(".tally")).to_have_text(["316", "183", "1"])
    expect(rows.first).to_contain_text("'x0' is not a number id bad-0, line 685")
    expect(page.locator("#refusals-careless tbody tr")).to_contain_text(re.compile(r"1\s*400\s*the CSV.*guess"))


def test_long_names_are_whole_on_a_phone_and_a_tap_selects_an_id(served, page):
    page.set_viewport_size(PHONE)
    page.goto(f"{served.url}/?model=long")
    for names in "#segments td bdi", ".matrix tbody bdi":
        assert sorted(page.locator(names).all_inner_texts()) == [f"{LONG}1", f"{LONG}2"]
    cut = "cells => cells.filter((cell) => cell.scrollWidth > cell.clientWidth + 1).length"
    assert page.locator("td, th").evaluate_all(cut) == 0 and fits(page)
    page.locator("#errors-long code").first.click()
    assert page.evaluate("getSelection().toString()") == f"{LONG}23"
    assert all(map(CLOCK_TIME.search, page.locator("time").all_inner_texts()))


def test_advice_in_an_incident_rests_on_the_pairs_of_the_tiles(served, page):
    page.goto(f"{served.url}/?model=churn")
    advice = page.locator(".advice")
    expect(advice).to_contain_text("400 pairs of the window last 400")
    expect(advice).to_contain_text("The threshold is 0.4 now.")
    tile = page.locator(".tile", has_text="F1").locator(".number").inner_text()
    now = advice.locator("tr", has_text="F1").locator("td").nth(2).inner_text()
    assert float(now) == pytest.approx(float(tile.rstrip("%")) / (100 if "%" in tile else 1), abs=0.001)


def test_the_starter_line_works_as_pasted_and_leaves_nothing_behind(daemon, page):
    program("curl")
    fields = {"id": ["shop", "day"], "timestamp": "day", "prediction": "it's $(false)", "outcome": "result.value"}
    daemon = daemon({"m": {"task": "regression", "fields": fields, "settle": "1h"}}, auth={"token": "secret"})
    page.goto(daemon.url)
    line = page.locator("pre").inner_text()
    assert "secret" not in page.content()
    environment = {"PATH": os.environ["PATH"], "no_proxy": "*"}
    # With no terminal of its own, curl asks for the token on its input.
    for variables, typed in ({"MODEL_MONITOR_TOKEN": "secret"}, b""), ({}, b"secret\n"):
        options = {"env": environment | variables, "input": typed, "start_new_session": True}
        answer = json.loads(subprocess.run(line, shell=True, capture_output=True, **options).stdout)
        assert answer["accepted"] and not answer["errors"]
    page.clock.fast_forward(REFRESH_MS)
    expect(page.locator("#starter")).to_contain_text(f"{answer['accepted']} events would be accepted")
    status = json.loads(daemon.request("GET", "/v1/models/m/status", headers=TOKEN).body)
    assert not any(status["counts"].values()) and not status["baseline"]["samples"]
    assert not json.loads(daemon.request("GET", "/v1/models/m/history", headers=TOKEN).body)["periods"]

    # A browser shows this answer once its reader has cancelled the dialog.
    refused = daemon.request("GET", "/", headers={"Accept": "text/html", "Authorization": "Bearer wrong"})
    assert refused.status == 401 and "Basic" in refused.headers["WWW-Authenticate"]
    page.set_content(refused.body.decode())
    expect(page.locator("h2")).to_have_text("The token is missing or wrong")
    expect(page.get_by_role("link")).to_have_count(0)


def test_an_unknown_model_gets_a_page_that_leads_to_the_known_ones(served, page):
    page.goto(f"{served.url}/?model=shopz")
    expect(page.locator("main")).to_contain_text("No model is called 'shopz'")
    page.get_by_role("link", name="shops").click()
    expect(page.locator("h2")).to_have_text("shops")


def test_from_a_backfill_to_its_incident_and_its_rows(served, page):
    page.goto(f"{served.url}/?model=eta")
    assert address(page)["range"] == "90d"
    assert sum(pairs for _, pairs in chart_of(page.locator("#tiles"))["periods"]) == 9000
    page.locator("#segments").get_by_role("link", name="Oslo").click()
    expect(page.locator("#segment")).to_contain_text("Oslo")
    days = chart_of(page.locator("#tiles"))["lines"]["value"]
    assert len(days) >= 90 and max(days[1:80]) < 4 < 10 < days[-2]
    page.get_by_role("link", name="7d").click()
    expect(page.locator("#charted")).to_contain_text("each hour")

    page.get_by_role("link", name="See the incident").click()
    expect(page.locator(".headline")).to_contain_text("distance is stuck at 0 for city Oslo")
    expect(page.locator("#feature-distance tbody tr").first).to_have_text(re.compile(r"0\s*0.0%\s*3\d.\d%"))
    ((onset, end),) = chart_of(page.locator("#charts"))["shaded"]
    assert onset == pytest.approx(time.time() - 3 * DAY, abs=DAY / 4) and end is None
    link = page.get_by_role("link", name="CSV").first.get_attribute("href")
    rows = list(csv.DictReader(io.StringIO(served.request("GET", f"/{link}").body.decode())))
    assert len(rows) > 90 and {row["city"] for row in rows} == {"Oslo"}
    page.set_viewport_size(PHONE)
    assert eventually(lambda: fits(page)) and not page.errors


@pytest.fixture(scope="module")
def saved_report(served, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    done = run("report", served.config, "--url", served.url, "--model", "eta", "--since", "60d", "-o", path)
    assert done.returncode == 0, done.stderr
    return path


def test_a_saved_report_needs_nothing_else(saved_report, page):
    page.set_viewport_size(PHONE)
    page.goto(saved_report.as_uri())
    page.clock.fast_forward(60_000)
    assert page.locator("canvas").count() > 2 and fits(page)
    assert page.locator(".periods tbody tr").count() in (10, 11)
    expect(page.locator(".incidents article")).to_contain_text(re.compile(r"stuck at 0.*\d UTC", re.DOTALL))
    assert not page.errors and set(page.requests) <= {saved_report.as_uri()}


def test_a_ratio_that_has_only_been_zero_is_charted_up_to_100_percent(daemon, page):
    running = daemon({"m": {"task": "binary", "fields": {"censored": "blocked"}}})
    running.post([{"id": 1, "prediction": 0.03, "blocked": False}])
    running.scrape()
    page.goto(running.url)
    chart = json.dumps(chart_of(page.locator(".tile")))
    assert page.evaluate(f"overTime({chart}).scales.y.range") == [0, 1]
