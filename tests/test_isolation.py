"""One model never harms another, and no event or custom metric harms its own model for good."""

import asyncio
import os
import resource
import signal
import socket
import sys
import threading
from contextlib import ExitStack

import aiohttp
import psutil
import pytest
import yaml

from monitor.config.server import Address
from monitor.errors import StoreError
from monitor.join.joiner import Joiner
from monitor.pipeline import pipeline
from monitor.pipeline.forget import forget
from monitor.pipeline.model import Model
from monitor.pipeline.views import Views
from monitor.service.server import running
from monitor.service.turns import Turns
from monitor.store import set_aside
from monitor.store.events import Events
from tests.support import daemon as daemons
from tests.support.daemon import eventually
from tests.support.rig import HOUR, MINUTE, contents
from tests.support.scrape import Scrape

REGRESSION = {"task": "regression"}
PAIR = {"prediction": 1, "outcome": 3}
POISON = 666


def events(size, poisoned):
    return [{"id": f"id-{at}-", "prediction": POISON if at in poisoned else 1, "outcome": 3} for at in range(size)]


def poison(patch, fail):
    take_in = Views.take_in

    def failing(views, step, now):
        if POISON in step.pairs.get("prediction", ()):
            fail()
        take_in(views, step, now)

    patch.setattr(Views, "take_in", failing)


def raise_(error):
    raise error


def in_daemon(tmp_path, scenario):
    """Runs `scenario(daemon, post, scrape)` in a daemon with the models `slow` and `other`."""
    config = tmp_path / "config.yaml"
    config.write_text(yaml.safe_dump({"models": {"slow": REGRESSION, "other": REGRESSION}}, sort_keys=False))

    async def main():
        async with (
            running(config, Address("127.0.0.1", 0)) as daemon,
            aiohttp.ClientSession(f"http://{daemon.listen}") as client,
        ):

            async def post(model):
                return (await client.post(f"/v1/models/{model}/events", json=PAIR)).status

            async def scrape(until):
                async with asyncio.timeout(60):
                    while not until(found := Scrape(await (await client.get("/metrics")).text())):
                        pass
                return found

            await scenario(daemon, post, scrape)

    asyncio.run(main())


def has_pair(model):
    return lambda scrape: scrape.get("model_pairs_total", model=model) == 1


def test_a_model_that_is_stuck_holds_up_no_other(tmp_path):
    async def scenario(daemon, post, scrape):
        release = threading.Event()
        daemon.worker.run(daemon.model("slow"), lambda: release.wait(60))
        assert (await post("slow"), await post("other")) == (200, 200)
        assert (await scrape(has_pair("other"))).get("model_monitor_unprocessed_events", model="slow") == 1
        release.set()
        await scrape(has_pair("slow"))

    in_daemon(tmp_path, scenario)


def test_a_store_that_is_slow_to_open_stops_no_start_and_shows_no_false_values(tmp_path, monkeypatch):
    release = threading.Event()
    open_model = Model.open

    def slowly(model, now):
        if model.plan.name == "slow":
            release.wait(60)
        open_model(model, now)

    async def scenario(daemon, post, scrape):
        await scrape(lambda found: found.get("model_pairs_total", model="other") == 0)
        assert (await post("slow"), await post("other")) == (503, 200)
        found = await scrape(has_pair("other"))
        assert found.get("model_pairs_total", model="slow") is None
        assert found.get("model_monitor_state", model="slow", state="blind") == 1
        release.set()
        await scrape(lambda found: found.get("model_pairs_total", model="slow") == 0)

    monkeypatch.setattr(Model, "open", slowly)
    monkeypatch.setattr("monitor.service.worker.OPEN_WAIT", 0.01)
    in_daemon(tmp_path, scenario)


def test_a_quiet_queue_goes_ahead_of_busy_ones_and_each_keeps_its_order():
    async def main():
        turns = Turns()
        done = []
        jobs = [(name, step) for name in "ab" for step in range(20)]
        busy = [turns.submit(job[0], lambda job=job: done.append(job), size=lambda: 1000) for job in jobs]
        await busy[3]
        turns.submit("a", lambda: done.append("cancelled")).cancel()
        await turns.submit("quiet", lambda: done.append(("quiet", 0)))
        assert not all(job.done() for job in busy)
        with pytest.raises(ZeroDivisionError):
            await turns.submit("a", lambda: 1 / 0)
        await asyncio.gather(*busy)
        turns.close()
        return done

    done = asyncio.run(main())
    assert "cancelled" not in done
    assert [step for name, step in done if name == "a"] == list(range(20))


def test_a_report_is_kept_until_an_event_or_the_time_changes_it(rig):
    rig = rig(windows=["1h"])
    rig.send(PAIR)

    def measured_after(seconds):
        rig.wait(seconds)
        rig.pipeline.refresh()
        assert rig.model.report.at == rig.now
        return rig.model.report.measured

    first = measured_after(0)
    assert measured_after(30 * MINUTE) is first
    rig.send(PAIR)
    assert measured_after(0) is not first
    assert rig.scrape().get("model_samples") == 2
    rig.now += 0.6 * HOUR
    assert rig.scrape().get("model_samples") == 1


def test_events_that_raise_are_set_aside_and_joined_after_an_upgrade(rig, monkeypatch, caplog):
    rig = rig(windows=["1h"])
    with monkeypatch.context() as patch:
        poison(patch, lambda: raise_(MemoryError("too large")))
        rig.send(*events(200, poisoned={7, 8, 150}))
        scrape = rig.scrape()
        assert [scrape.get(f"model_{name}") for name in ("set_aside_events_total", "pairs_total", "mae")] == [3, 197, 2]
        assert "event 8 (id 'id-7-') is set aside: 'MemoryError: too large'" in caplog.text
        rig.restart()
        assert rig.scrape().get("model_samples") == 197

        assert forget(rig.model, {"id-8-"}, rig.now) == 1
        assert not any(b"id-8-" in data for data in contents(rig.folder / "data").values())

    monkeypatch.setattr(set_aside, "code_fingerprint", lambda: "a later version")
    for _ in range(2):
        rig.restart()
        scrape = rig.scrape()
        assert (scrape.get("model_samples"), scrape.get("model_duplicates_total")) == (199, 0)


@pytest.mark.parametrize("errors", [[MemoryError()], [StoreError("the disk is full")] * 5])
def test_no_event_is_blamed_for_a_single_failure_or_for_the_disk(rig, monkeypatch, errors):
    rig = rig()
    remaining = list(errors)
    poison(monkeypatch, lambda: remaining and raise_(remaining.pop()))
    rig.send(*events(1, poisoned={0}))
    for _ in errors:
        rig.pipeline.refresh()
    scrape = rig.scrape()
    assert (scrape.get("model_set_aside_events_total"), scrape.get("model_pairs_total")) == (0, 1)


def dies(work):
    """Whether `work` kills a copy of this process."""
    child = os.fork()
    if not child:
        try:
            work()
        finally:
            os._exit(0)
    return os.WIFSIGNALED(os.waitpid(child, 0)[1])


def kill():
    os.kill(os.getpid(), signal.SIGKILL)


def test_an_event_that_kills_the_process_is_set_aside(rig, monkeypatch):
    rig = rig()
    rig.send(*events(200, poisoned={100}))
    rig.close()
    poison(monkeypatch, kill)
    deaths = [dies(lambda: (rig._open(), rig.scrape())) for _ in range(5)]
    assert deaths == [True, True, True, True, False]
    rig._open()
    scrape = rig.scrape()
    assert (scrape.get("model_set_aside_events_total"), scrape.get("model_pairs_total")) == (1, 199)


@pytest.mark.parametrize("fail", [kill, lambda: raise_(MemoryError())])
def test_a_prediction_that_fails_as_it_settles_is_set_aside(rig, monkeypatch, fail):
    rig = rig(settle="1m", default_outcome=3, windows=["1h"])
    rig.send(*({"id": event["id"], "prediction": event["prediction"]} for event in events(200, poisoned={100})))
    rig.scrape()
    rig.close()
    rig.now += 2 * MINUTE
    with monkeypatch.context() as patch:
        poison(patch, fail)
        assert not all(dies(lambda: (rig._open(), rig.scrape())) for _ in range(pipeline.MOST_DEATHS))
        rig._open()
        scrape = rig.scrape()
    assert [scrape.get(f"model_{name}") for name in ("set_aside_events_total", "pairs_total", "mae")] == [1, 199, 2]

    monkeypatch.setattr(set_aside, "code_fingerprint", lambda: "a later version")
    rig.restart()
    assert rig.scrape().get("model_pairs_total") == 200


def test_predictions_settle_once_though_a_crash_queues_their_markers_twice(rig, monkeypatch):
    rig = rig(settle="1m", default_outcome=3)
    rig.send({"id": "a", "prediction": POISON}, {"id": "b", "prediction": 1})
    rig.scrape()
    rig.close()
    rig.now += 2 * MINUTE
    settle_later = Joiner.settle_later
    with monkeypatch.context() as patch:
        poison(patch, lambda: raise_(MemoryError()))
        patch.setattr(Joiner, "settle_later", lambda *given: (settle_later(*given), kill()))
        assert dies(lambda: (rig._open(), rig.scrape()))
    rig._open()
    with rig.model.stream.opened(rig.now) as opened:
        assert opened.ledger.events.any_due(rig.now)
    scrape = rig.scrape()
    assert [scrape.get(f"model_{name}_total") for name in ("pairs", "defaulted_outcomes")] == [2, 2]


def test_a_failure_to_find_what_is_due_blames_no_event_and_ends_the_job(rig, monkeypatch):
    rig = rig(settle="1m", default_outcome=3)
    rig.send({"id": "a", "prediction": 1})
    rig.scrape()
    rig.now += 2 * MINUTE
    errors = iter([MemoryError("no room")] * 10)
    with monkeypatch.context() as patch:
        patch.setattr(Events, "take_due", lambda *_: raise_(next(errors, StoreError("it is tried without end"))))
        rig.pipeline.refresh()
    assert rig.model.work_failure == "no room"
    assert rig.scrape().get("model_pairs_total") == 1


def test_a_model_that_kills_every_start_is_stopped_until_a_reload(rig, monkeypatch):
    rig = rig()
    rig.send(PAIR)
    rig.close()
    with monkeypatch.context() as patch:
        patch.setattr(Views, "read", lambda *_: kill())
        assert all(dies(rig._open) for _ in range(pipeline.MOST_DEATHS))
        assert not dies(rig._open)
    rig._open()
    assert "has died 7 times in a row" in rig.model.work_failure
    rig.reload()
    assert rig.scrape().get("model_pairs_total") == 1


def test_a_released_file_that_another_program_replaces_is_not_trusted(rig):
    rig = rig()
    ledger = rig.model.stream.folder / "ledger.sqlite"
    old = ledger.read_bytes()
    for _ in range(2):
        rig.send(PAIR)
        rig.wait(MINUTE)
        rig.model.stream.release_files(rig.now)
    assert rig.scrape().get("model_pairs_total") == 2
    rig.model.stream.release_files(rig.now)
    ledger.write_bytes(old)
    rig.send(PAIR)
    rig.pipeline.refresh()
    assert "another program has changed or removed it" in rig.model.work_failure


def test_many_models_and_idle_connections_leave_descriptors_for_the_probes(daemon):
    service = daemon({f"m{number}": REGRESSION for number in range(pipeline.MOST_OPEN_MODELS + 1)})
    assert psutil.Process(service.process.pid).num_fds() < 30
    service.stop()
    service.start(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100)))
    with ExitStack() as stack:
        for _ in range(300):
            stack.enter_context(socket.create_connection(("127.0.0.1", service.port)))
        assert service.request("GET", "/-/healthy").status == 200
        assert service.post([PAIR], model="m7")[0] == 200
        assert service.scrape().get("model_pairs_total", model="m7") == 1


def test_sigterm_ends_a_daemon_whose_work_does_not(daemon, monkeypatch):
    program = """if True:
        import threading
        from monitor.commands import main
        from monitor.pipeline.model import Model
        from monitor.service import server
        server.STOP_SECONDS = 0.2
        Model.close = lambda *_: threading.Event().wait()
        main()
    """
    monkeypatch.setattr(daemons, "COMMAND", [sys.executable, "-c", program])
    service = daemon()
    eventually(lambda: "watching" in service.log)
    assert service.stop() == 1
    assert "left to the next start" in service.log
