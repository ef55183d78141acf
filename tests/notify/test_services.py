"""What each kind of receiver is sent. Requests for the real services go to a local server instead."""

import asyncio
import json

import pytest
from requests.adapters import HTTPAdapter

from monitor.config.notify import Receiver
from monitor.errors import UserError
from monitor.notify.errors import PartlyDelivered, Undelivered
from monitor.notify.messages import Message, NotifiedAlert, inert
from monitor.notify.sending import check_receivers, send_message
from monitor.pipeline.plan import load
from tests.support.daemon import free_port
from tests.support.receivers import MailServer

HOSTILE = "<!channel> @everyone <@U123> <at>boss</at> [pay](https://evil.example) *a* _b_ `c` <b>d</b>\r\nBcc: x"
LINK = "https://monitor.example/incident?model=eta_v2&id=20270104T000000Z"
SECRET = "s3cr3tT0ken"


def send(url, text="MAE rose", severity="warning", key="url"):
    alert = NotifiedAlert({"alertname": "High", "segment": text}, "", text, {}, 1.0)
    message = Message(title="Title", lines=[text], link=LINK, severity=severity, key="eta/1", alerts=[alert])
    asyncio.run(send_message(message, "name", Receiver(**{key: url}), "https://monitor.example"))


@pytest.fixture
def service(webhook, monkeypatch):
    def send_locally(adapter, request, **options):
        request.url = webhook.url
        return real_send(adapter, request, **options | {"proxies": {}})

    real_send = HTTPAdapter.send
    monkeypatch.setattr(HTTPAdapter, "send", send_locally)
    return webhook


@pytest.mark.parametrize(
    "url",
    [
        "slack://T0000000A/B0000000A/abcdefghijklmnopqrstuvwx",
        "workflows://127.0.0.1/workflow/signature",
        f"discord://{'1' * 18}/{'a' * 68}",
        "mmost://127.0.0.1/token",
        "gchat://workspace/key/token",
    ],
    ids=lambda url: url.partition(":")[0],
)
def test_users_text_is_no_markup_in_a_chat_and_the_link_survives(service, url):
    send(url, HOSTILE * 50)
    (body,) = service.received
    sent = json.dumps(body).replace("&amp;", "&").replace("\\u0026", "&")
    assert LINK in sent
    assert "everyone" in sent
    for mark in "<!", "&lt;!", "@everyone", "@U123", "<at>", "[pay]", "://evil", "*a*", "_b_", "`", "<b>", "nBcc":
        assert mark not in sent


def test_ordinary_text_stays_as_it_is():
    text = "mae_p95 for region eu-west (n=3) is 19.1, where distance < 5 and speed > 2: 82% of it"
    assert inert(text) == text


def test_a_webhooks_labels_are_exact_and_its_prose_is_inert(webhook):
    send(f"http://user:{SECRET}@{webhook.address}", HOSTILE, key="webhook")
    (alert,) = webhook.received[0]["alerts"]
    assert (alert["labels"]["segment"], alert["annotations"]["description"]) == (HOSTILE, inert(HOSTILE))
    assert webhook.headers["Authorization"].startswith("Basic ")


def test_pagerduty_resolves_what_it_opened(service):
    for severity in "warning", "critical", "resolved":
        send("pagerduty://routing@api", f"{severity} " * 500, severity)
    assert [one["event_action"] for one in service.received] == ["trigger", "trigger", "resolve"]
    assert {one["dedup_key"] for one in service.received} == {"model-monitor/eta/1"}
    opened = service.received[0]
    assert len(opened["payload"]["summary"]) <= 1024
    assert opened["links"] == [{"href": LINK}]


def test_mail_is_plain_text_and_one_wrong_address_is_no_reason_to_repeat_it():
    with MailServer() as server, pytest.raises(PartlyDelivered):
        send(f"{server.url},nobody@example.org", HOSTILE)
    (mail,) = server.received
    assert mail.get_content_type() == "text/plain"
    assert mail.get_content().splitlines() == [HOSTILE.replace("\r\n", "  "), LINK]


@pytest.mark.parametrize(
    ("key", "url", "reason"),
    [
        ("webhook", "http://u:{secret}@{closed}/{secret}?k={secret}", "Connection refused"),
        ("webhook", "http://{open}/{secret}", "it answers 500"),
        ("webhook", "https://{open}/{secret}", "TLS"),
        ("url", "json://u:{secret}@{closed}/{secret}?k={secret}", "Connection refused"),
        ("url", "json://{open}/{secret}", "500"),
        ("url", "mailto://u:{secret}@{closed}?from=a@example.org&mode=insecure", "Connection refused"),
    ],
)
def test_a_failure_says_why_without_the_secret(webhook, key, url, reason):
    webhook.status = lambda body: 500
    with pytest.raises(Undelivered, match=reason) as raised:
        send(url.format(secret=SECRET, closed=f"127.0.0.1:{free_port()}", open=webhook.address), key=key)
    assert SECRET not in str(raised.value)


@pytest.mark.parametrize(
    ("receivers", "message"),
    [
        (f"{{webhook: 'slack://{SECRET}'}}", "c.yaml:2: notify[0].webhook: is not an http"),
        (f"{{url: '{SECRET}'}}", "notify[0].url: is not an Apprise URL"),
        (f"{{url: 'slak://{SECRET}'}}", "does not accept this slak:// URL"),
        (f"{{url: 'https://a.example/{SECRET}'}}", "goes under `webhook`"),
        (f"'slack://{SECRET}'", "expected keys and values"),
        ("{severity: critical}", "write either"),
        ("{webhook: 'http://a', models: [etta]}", "did you mean 'eta'?"),
        ("{webhook: 'http://a', report: weekly}", "notify[0].report: 'weekly' is not a schedule"),
        ("{webhook: 'http://a', alerts: false}", "would be sent nothing"),
        ("{webhook: 'http://a'}, {webhook: 'http://b', name: webhook}", "notify[1].name: an earlier receiver"),
    ],
)
def test_a_wrong_receiver_is_named_but_not_quoted(tmp_path, receivers, message):
    (tmp_path / "c.yaml").write_text(f"models: {{eta: {{task: regression}}}}\nnotify: [{receivers}]")
    with pytest.raises(UserError) as raised:
        check_receivers(load(tmp_path / "c.yaml")[0])
    assert message in str(raised.value)
    assert SECRET not in str(raised.value)
