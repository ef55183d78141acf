"""From events to a real webhook and a real mail server."""

import asyncio
import shutil
import signal
import time

import aiohttp
import yaml

from monitor.config.server import Address
from monitor.fleet.peers import Peers
from monitor.service.server import running
from monitor.store.notifications import NOTIFICATIONS, load_notifications
from tests.support.daemon import eventually, free_port, run
from tests.support.receivers import MailServer
from tests.support.rig import DAY, START, contents
from tests.support.traffic import trips

SECRET = "s3cr3tT0ken"
HIGH = {"name": "High", "metric": "mae", "window": 100, "above": 4, "for": "0s", "keep_firing_for": "0s"}
ETA = {"task": "regression", "segments": ["city"], "alerts": [HIGH]}


def pairs(error):
    return [{"prediction": 0, "outcome": error, "city": "Oslo"}] * 100


def test_each_change_is_one_message_across_a_crash_and_an_outage(daemon, webhook):
    mail = MailServer()
    receivers = [{"webhook": f"{webhook.url}/{SECRET}"}, {"url": f"{mail.url}&name={SECRET}"}]
    alerts = [HIGH, HIGH | {"name": "VeryHigh", "above": 50, "severity": "critical"}]
    monitor = daemon({"m": ETA | {"alerts": alerts}}, notify=receivers)

    def post(events):
        monitor.post(events)
        monitor.scrape()

    def wait_until_stored(waiting):
        # A crash between a receiver's answer and the commit of that would repeat the message.
        def stored():
            path = monitor.folder / "data" / NOTIFICATIONS
            shutil.copy(path, monitor.folder)
            counts = [len(one.waiting) for one in load_notifications(monitor.folder).mailboxes.values()]
            return counts == [waiting] * 2 and not path.with_name(f"{NOTIFICATIONS}-journal").exists()

        eventually(stored)

    with mail:
        events = trips(time.time() - 10 * DAY, days=10, faulty_days=0.5)
        post(events[:-100])
        post(events[-100:])
        opened = webhook.wait_for(1)["alerts"][0]["annotations"]
        text = mail.wait_for(1).get_content()
        wait_until_stored(0)
    assert "Oslo" in opened["description"]
    assert text.startswith("Cause: ") and "Oslo" in text and opened["incident_url"] in text
    assert b"Oslo" in monitor.request("GET", opened["incident_url"].removeprefix(monitor.url)).body

    webhook.status = lambda body: 503
    post(pairs(99))
    for name in "webhook", "mailto":
        eventually(lambda name=name: failures(monitor, name))
    page = monitor.request("GET", "/").body.decode()
    assert "Sending to the receiver webhook fails: it answers 503. Messages that wait: 1." in page
    monitor.kill()
    monitor.start()
    post(pairs(1))
    wait_until_stored(2)
    on_disk = b"".join(contents(monitor.folder / "data").values())

    webhook.status = lambda body: 200
    with mail:
        monitor.process.send_signal(signal.SIGHUP)  # which tries again at once
        wait_until_stored(0)
        monitor.kill()
        monitor.start()
        post(pairs(5))  # a new incident, which comes after any repeat
        webhook.wait_for(4)
        mail.wait_for(4)
    states = [[(alert["labels"]["alertname"], alert["status"]) for alert in one["alerts"]] for one in webhook.received]
    assert states == [
        [("High", "firing")],
        [("VeryHigh", "firing"), ("High", "firing")],
        [("VeryHigh", "resolved"), ("High", "resolved")],
        [("High", "firing")],
    ]
    assert [one["Subject"] for one in mail.received] == [
        "Warning: m has got worse",
        "Critical: m has got much worse",
        "Resolved: the incident of m has ended",
        "Warning: m has got worse",
    ]
    assert SECRET not in page + monitor.log + monitor.request("GET", "/metrics").body.decode()
    assert SECRET.encode() not in on_disk


def failures(monitor, receiver):
    every = monitor.scrape().all("model_monitor_notifications_failed_total")
    return sum(one.value for one in every if one.labels["receiver"] == receiver)


def write_config(folder, models, notify):
    (folder / "c.yaml").write_text(yaml.safe_dump({"listen": "127.0.0.1:0", "models": models, "notify": notify}))
    return folder / "c.yaml"


async def feed(daemon, events, model="m"):
    async with aiohttp.request("POST", f"http://{daemon.listen}/v1/models/{model}/events", json=events) as answer:
        assert answer.ok
    await daemon.worker.refresh()


def test_reports_that_were_missed_are_one_report_on_the_whole_time(tmp_path):
    mail = MailServer()
    config = write_config(tmp_path, {"m": ETA}, {"url": mail.url, "report": "0 8 * * mon", "alerts": False})

    async def live():
        async with running(config, clock=lambda: START) as daemon:
            await feed(daemon, pairs(2))
        async with running(config, clock=lambda: START + 30 * DAY) as daemon:
            channel = daemon.notifier.dispatcher.channels["mailto"]
            await asyncio.to_thread(eventually, lambda: channel.error)
            with mail:
                channel.retry_at = 0
                await asyncio.to_thread(mail.wait_for, 1)

    asyncio.run(live())
    (report,) = mail.received
    assert report["Subject"] == "Report on m"
    text = report.get_body(["plain"]).get_content()
    assert "m: 100 pairs, RMSE 2.000" in text and "Sending to the receiver" not in text
    assert "Oslo" in next(report.iter_attachments()).get_content()
    assert load_notifications(tmp_path / "data").mailboxes["mailto"].reported_at == START + 30 * DAY


def test_in_a_fleet_only_the_merger_speaks_and_a_refused_message_holds_up_no_other(tmp_path, webhook):
    eta = {"task": "regression", "alerts": [HIGH]}
    config = write_config(tmp_path, {"refused": eta, "m": eta}, {"webhook": webhook.url})
    webhook.status = lambda body: 400 if body["groupLabels"]["model"] == "refused" else 200

    async def live():
        async with (
            running(config) as replica,
            running(config, peers=Peers([Address("127.0.0.1", replica.listen.port)])) as merger,
        ):
            await merger.worker.refresh()
            for model in "refused", "m":
                await feed(replica, pairs(9), model)
            await merger.worker.refresh()
            await asyncio.to_thread(webhook.wait_for, 1)
            await asyncio.to_thread(eventually, lambda: replica.notifier.dispatcher.state.models["m"].groups)
            assert not replica.notifier.dispatcher.channels["webhook"].mailbox.told
            return merger.listen

    merger = asyncio.run(live())
    assert {one["externalURL"] for one in webhook.received + webhook.refused} == {f"http://{merger}"}
    assert len(webhook.received) == 1


def test_forgetting_leaves_no_cause_in_a_message_that_waits(tmp_path, webhook):
    webhook.status = lambda body: 503
    config = write_config(tmp_path, {"m": {"task": "regression", "features": ["city"]}}, {"webhook": webhook.url})
    stored = tmp_path / "data" / NOTIFICATIONS

    async def live():
        async with running(config, clock=lambda: START) as daemon:
            await feed(daemon, trips(START - 10 * DAY, days=10, faulty_days=0.5))
            await asyncio.to_thread(eventually, lambda: webhook.refused)
            assert b"Oslo" in stored.read_bytes()
            url = f"http://{daemon.listen}/v1/models/m/forget"
            async with aiohttp.request("POST", url, json={"ids": ["trip-0"]}) as answer:
                assert answer.ok
            assert b"Oslo" not in stored.read_bytes()

    asyncio.run(live())
    assert len(load_notifications(stored.parent).mailboxes["webhook"].waiting) == 1


def test_the_command_sends_a_test_to_each_receiver(tmp_path, webhook):
    receivers = [{"webhook": webhook.url}, {"webhook": f"http://127.0.0.1:{free_port()}/{SECRET}"}]
    done = run("notify", write_config(tmp_path, {"m": ETA}, receivers))
    assert (done.returncode, done.stdout) == (1, "webhook: delivered\nwebhook-2: failed: Connection refused\n")
    assert webhook.received[0]["commonLabels"]["alertname"] == "ModelMonitorTest"
