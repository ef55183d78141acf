"""The page as a browser gets it from a real daemon."""

import json
import os
import subprocess

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from monitor.status.describe import describe
from monitor.status.examples import examples
from monitor.status.page import render
from tests.support.outside import program
from tests.support.traffic import MODELS, pair

HOSTILE = """<script>document.title = "hacked"</script><img src="/x" onerror='alert(1)'>"""

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=["--disable-background-networking"])


@pytest.fixture
def page(browser):
    """Keeps its `errors` and `requests`. Its timers can be run ahead."""
    context = browser.new_context(http_credentials={"username": "", "password": "secret"})
    page = context.new_page()
    page.errors, page.requests = [], []
    page.on("console", lambda message: page.errors.append(message.text))
    page.on("pageerror", lambda error: page.errors.append(error))
    page.on("request", lambda request: page.requests.append(request.url))
    page.clock.install()
    yield page
    context.close()


def test_every_task_draws_without_errors_or_outside_requests_and_text_stays_text(daemon, page):
    models = {task: {"task": task, "segments": ["shop"], **settings} for task, settings in MODELS.items()}
    models["binary"]["variant"] = "shop"
    daemon, random = daemon(models), np.random.default_rng(0)
    for task in models:
        events = [pair(task, random) | {"id": f"{HOSTILE}{number}", "shop": HOSTILE} for number in range(150)]
        assert daemon.post([*events, {"prediction": HOSTILE, "outcome": HOSTILE}], task)[1]["accepted"] == 150
    page.goto(daemon.url)
    assert (page.locator("nav a").count(), page.locator(".model").count()) == (7, 6)
    page.set_viewport_size({"width": 360, "height": 700})
    for task in models:
        page.goto(f"{daemon.url}/?model={task}")
        assert page.locator(".model .chart:visible").count() == page.locator(".model canvas").count() > 2
        expect(page.locator("td bdi:visible")).to_have_text(HOSTILE)
        assert page.get_by_text("Latest rejected rows").is_visible()
        assert page.evaluate("[document.scripts.length, document.images.length]") == [1, 0]
        assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert not page.errors
    assert all(url.startswith(f"{daemon.url}/") for url in page.requests)


def test_it_refreshes_keeps_the_chosen_window_and_says_when_it_is_stale(daemon, page):
    daemon = daemon({"m": {"task": "regression", "alerts": [{"metric": "mae", "above": 1}]}}, auth={"token": "secret"})
    assert [daemon.request("GET", path).status for path in ("/", "/v1/status", "/v1/models/m/status")] == [401] * 3
    daemon.post([{"prediction": 1, "outcome": 1}] * 40, Authorization="Bearer secret")
    page.goto(daemon.url)
    assert page.title() == "Healthy · model-monitor"
    page.get_by_role("button", name="last 24h").click()

    daemon.post([{"prediction": 1, "outcome": 9}] * 40, Authorization="Bearer secret")
    page.clock.fast_forward(6000)
    expect(page).to_have_title("Alerting · model-monitor")
    expect(page.get_by_role("button", pressed=True)).to_have_text("last 24h")
    chart = page.locator(".tile .u-over").first
    chart.hover(position={"x": chart.bounding_box()["width"] - 1, "y": 9})
    expect(page.locator(".tip:visible")).to_contain_text("value")
    assert not page.errors

    daemon.kill()
    page.clock.fast_forward(6000)
    expect(page.get_by_role("alert")).to_contain_text("Out of date")


def test_the_curl_line_of_each_empty_model_sends_it_pairs(daemon, page):
    fields = {"id": ["shop", "day"], "prediction": "it's $(false)", "outcome": "result.value"}
    models = {task: {"task": task, "fields": fields, **settings} for task, settings in MODELS.items()}
    daemon = daemon(models, auth={"token": "secret"})
    environment = os.environ | {"MODEL_MONITOR_TOKEN": "secret", "no_proxy": "*"}
    program("curl")
    for task in models:
        page.goto(f"{daemon.url}/?model={task}")
        line = page.locator("pre").inner_text()
        assert "secret" not in page.content()
        answer = json.loads(subprocess.check_output(line, shell=True, env=environment, stderr=subprocess.DEVNULL))
        assert answer["accepted"] and not answer["errors"]
    status = json.loads(daemon.request("GET", "/v1/status", headers={"Authorization": "Bearer secret"}).body)
    assert [model["counts"]["pairs"] > 0 for model in status["models"]] == [True] * len(models)


def test_a_saved_page_needs_nothing_else(rig, page, tmp_path):
    rig = rig()
    rig.send_pairs([1, 2, 3], [2, 2, 2])
    rig.pipeline.refresh()
    (saved := tmp_path / "report.html").write_text(render([describe(rig.model.report, None, examples(rig.model, 0))]))
    page.goto(saved.as_uri())
    page.clock.fast_forward(60_000)
    assert page.locator("canvas").count() > 2
    assert (page.errors, page.requests) == ([], [saved.as_uri()])
