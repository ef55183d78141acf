"""Starting, reloading, stopping and crashing."""

import asyncio
import http.client
import itertools
import os
import random
import shutil
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import aiohttp
import pytest

from monitor.config.server import Address
from monitor.service.server import running
from tests.support.daemon import eventually, run
from tests.support.outside import ROOT
from tests.support.rig import contents
from tests.support.scrape import Scrape

PAIR = {"id": 1, "prediction": 1, "outcome": 3}
REGRESSION = {"task": "regression"}


def reload(service, models):
    reloads = service.log.count("reloaded")
    service.configure(models)
    service.process.send_signal(signal.SIGHUP)
    eventually(lambda: service.log.count("reloaded") > reloads)
    return service.scrape()


def test_sigterm_stops_cleanly_and_keeps_the_windows(daemon):
    service = daemon()
    service.post([PAIR])
    assert service.stop() == 0
    assert service.start().scrape().by("window", "model_mae") == {"last_1000": 2, "1h": 2, "24h": 2}


def test_reloads(daemon):
    service = daemon({"m": REGRESSION, "gone": REGRESSION})
    service.post([PAIR])
    service.post([PAIR], model="gone")

    scrape = reload(service, {"m": REGRESSION | {"metrics": ["mse"], "windows": ["5m"]}})
    assert scrape.get("model_mse", window="5m") == 4
    assert 'model="gone"' not in scrape.text

    scrape = reload(service, {"m": {"task": "nonsense"}})
    assert (scrape.get("model_monitor_config_last_reload_successful"), scrape.get("model_mse")) == (0, 4)

    assert reload(service, {"gone": REGRESSION}).get("model_mae", model="gone", window="1h") == 2


def test_a_second_restart_does_not_cut_short_the_grace_after_downtime(daemon):
    service = daemon()
    service.stop()
    os.utime(marker := service.folder / "data/ALIVE", (1e9, 1e9))
    service.start().scrape()
    service.stop()
    assert marker.stat().st_mtime == 1e9


def test_a_folder_in_use_is_refused(daemon):
    service = daemon()
    second = run("serve", service.config, "--listen", "127.0.0.1:0")
    assert (second.returncode, "in use by another" in second.stderr) == (1, True)
    assert service.post([PAIR])[0] == 200


def test_a_folder_in_a_newer_format_is_left_untouched(daemon):
    service = daemon()
    service.post([PAIR])
    service.stop()
    (service.folder / "data/FORMAT").write_text("3\n")
    before = contents(service.folder / "data")
    refused = run("serve", service.config)
    assert (refused.returncode, "newer" in refused.stderr, "Traceback" in refused.stderr) == (1, True, False)
    assert contents(service.folder / "data") == before


def test_damage_stops_only_its_model_until_the_folder_is_restored(daemon):
    service = daemon({"m": {"task": "regression"}, "other": {"task": "regression"}})
    service.post([PAIR])
    service.stop()
    folder = service.folder / "data/models/m"
    shutil.copytree(folder, service.folder / "backup")
    (folder / "ledger.sqlite").write_bytes(b"not a database" * 2000)

    service.start()
    assert service.scrape().by("model", "model_monitor_storage_ok") == {"m": 0, "other": 1}
    assert service.post([PAIR], model="other")[0] == 200
    status, answer = service.post([PAIR])
    assert status == 503 and "ledger.sqlite is damaged" in answer["error"]
    assert b"ledger.sqlite is damaged" in service.request("GET", "/").body
    assert service.request("POST", "/v1/models/m/baseline/reset").status == 503
    assert (folder / "ledger.sqlite").read_bytes() == b"not a database" * 2000

    shutil.rmtree(folder)
    shutil.copytree(service.folder / "backup", folder)
    service.process.send_signal(signal.SIGHUP)
    eventually(lambda: service.scrape().get("model_monitor_storage_ok", model="m"))
    assert service.scrape().get("model_pairs_total", model="m") == 1
    assert service.post([PAIR])[0] == 200
    assert "Traceback" not in service.log


def test_a_copy_of_the_folder_is_a_backup(daemon):
    service = daemon()
    service.post([PAIR, {"id": 2, "prediction": 1}])
    service.stop()
    shutil.copytree(service.folder / "data", service.folder / "backup")
    restored = daemon(data_dir=str(service.folder / "backup"))
    restored.post([{"id": 2, "outcome": 5}])
    assert restored.scrape().get("model_mae", window="1h") == 3


def test_listening_beyond_loopback_needs_a_choice_of_auth(tmp_path):
    refused = run("serve", ROOT / "configs/minimal.yaml", "--listen", "0.0.0.0:0", "--data-dir", tmp_path / "data")
    assert (refused.returncode, "auth: none" in refused.stderr, (tmp_path / "data").exists()) == (1, True, False)


def test_after_kill_9_under_load_every_accepted_event_counts_once(daemon):
    """Only requests that got no answer are sent again, so a lost event would stay lost."""
    service = daemon({"m": REGRESSION | {"windows": ["1h"], "segments": ["side"]}})
    batches, stopping = itertools.count(), threading.Event()

    def send(events):
        while True:
            try:
                if service.post(events)[0] == 200:
                    return
            except (OSError, http.client.HTTPException):
                time.sleep(0.02)

    def sender():
        sent = []
        while not stopping.is_set():
            start = next(batches) * 500
            sent += (ids := range(start, start + 500))
            send([{"id": id, "prediction": 0, "side": id % 2} for id in ids])
            send([{"id": id, "outcome": id} for id in ids])
        return sent

    with ThreadPoolExecutor(3) as pool:
        senders = [pool.submit(sender) for _ in range(3)]
        try:
            for pause in random.Random(0).choices([0.05, 0.2, 0.5], k=4):
                service.request("GET", "/metrics")
                time.sleep(pause)
                service.kill()
                service.start()
        finally:
            stopping.set()
    ids = [id for done in senders for id in done.result()]
    scrape = service.scrape()
    totals = [scrape.get(f"model_{name}") for name in ("predictions_total", "outcomes_total", "pairs_total", "samples")]
    assert totals == [len(ids)] * 4
    assert scrape.get("model_mae") == pytest.approx(sum(ids) / len(ids), rel=1e-12)
    assert scrape.by("segment", "model_segment_samples") == {"0": len(ids) / 2, "1": len(ids) / 2}


def test_a_backlog_gets_429_and_a_scrape_says_what_it_lacks(tmp_path, monkeypatch):
    monkeypatch.setattr("monitor.service.intake.MAX_UNPROCESSED", 1)
    monkeypatch.setattr("monitor.service.worker.REFRESH_WAIT", 0.05)

    async def flood():
        async with (
            running(ROOT / "configs/minimal.yaml", Address("127.0.0.1", 0), tmp_path) as daemon,
            aiohttp.ClientSession(f"http://{daemon.listen}") as client,
        ):
            held, release = threading.Event(), threading.Event()
            busy = asyncio.ensure_future(daemon.worker.run(daemon.model("eta"), lambda: held.set() or release.wait()))
            await asyncio.to_thread(held.wait)  # or the worker's first tick may join the first event
            try:
                answers = [await client.post("/v1/models/eta/events", json=PAIR | {"id": id}) for id in range(3)]
                scrape = Scrape(await (await client.get("/metrics")).text())
            finally:
                release.set()
            await busy
            await daemon.worker.run(daemon.model("eta"), daemon.pipeline.refresh)
            return answers, scrape, Scrape(await (await client.get("/metrics")).text())

    answers, behind, caught_up = asyncio.run(flood())
    assert [(answer.status, answer.headers.get("Retry-After")) for answer in answers[1:]] == [(200, None), (429, "1")]
    assert behind.get("model_monitor_unprocessed_events") == caught_up.get("model_pairs_total") == 2
