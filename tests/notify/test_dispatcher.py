"""Which messages are due, on a clock that the test moves."""

from collections import Counter

import pytest

from monitor.config.notify import Receiver
from monitor.health.observation import IntakeStatus, Observation
from monitor.notify.dispatcher import Dispatcher
from monitor.notify.mailbox import ready_to_send, remove
from monitor.notify.messages import message_of
from monitor.notify.sending import tracks_alerts
from monitor.store.notifications import NOTIFICATIONS, load_notifications, save_notifications
from tests.support.logs import during, events_of, incidents, log, post, rows_of, worsened
from tests.support.rig import DAY, HOUR, MINUTE

HIGH = {"name": "High", "metric": "mae", "above": 10, "min_samples": 1}
AT_ONCE = HIGH | {"for": "0s", "keep_firing_for": "0s"}
OPENED = "Warning: m has got worse"
MUCH_WORSE = "Critical: m has got much worse"
ENDED = "Resolved: the incident of m has ended"
CHAT = {"url": "slack://a/b/c"}


class Team:
    """A dispatcher on a rig's model, with these receivers."""

    def __init__(self, rig, **receivers):
        self.rig = rig
        self.receivers = receivers or {"chat": CHAT}
        self.intake = IntakeStatus()
        self._start()

    def configure(self, **receivers):
        self.receivers = receivers
        self.dispatcher.configure({name: Receiver(**one) for name, one in receivers.items()}, self.rig.now)

    def restart(self):
        save_notifications(self.rig.folder, self.dispatcher.state)
        self.rig.restart(crash=True)
        self._start()

    def look(self, error=None, after=0, unexplained=(), **fields):
        self.rig.now += after
        if error is not None:
            self.rig.send_pairs([error], [0], **fields)
        self.rig.pipeline.refresh()
        seen = Observation(self.rig.model.report, self.rig.now, self._started_at, Counter(), self.intake)
        self.dispatcher.review({"m": seen}, unexplained, self.rig.now)
        return self

    def messages(self, name="chat"):
        channel = self.dispatcher.channels[name]
        sent = []
        while due := ready_to_send(channel.mailbox, tracks_alerts(channel.receiver)):
            sent.append(message_of(due[0], "http://monitor", self.rig.now))
            remove(channel.mailbox, due[0])
        return sent

    def titles(self, name="chat"):
        return [message.title for message in self.messages(name)]

    def _start(self):
        self._started_at = self.rig.now
        self.dispatcher = Dispatcher(load_notifications(self.rig.folder), self.rig.now)
        self.configure(**self.receivers)


@pytest.fixture
def team(rig):
    return lambda *alerts, **receivers: Team(rig(windows=[1], segments=["city"], alerts=list(alerts)), **receivers)


def test_for_and_keep_firing_for_are_honoured_across_restarts(team):
    team = team(HIGH)
    assert not team.look(20).look(1, after=4 * MINUTE).look(20, after=MINUTE).look(after=4 * MINUTE).titles()
    team.restart()
    assert team.look(after=MINUTE).titles() == [OPENED]
    assert not team.look(1).look(20, after=14 * MINUTE).look(1, after=MINUTE).look(after=14 * MINUTE).titles()
    team.restart()
    assert team.look(after=MINUTE).titles() == [ENDED]
    assert not team.look(after=HOUR).titles()


def test_the_default_detection_opens_worsens_and_ends_but_a_backfill_says_nothing(rig):
    columns = log(32)
    for first, last, factor in (12, 14, 3), (18, 20, 3), (24, 30, 1.8), (28, 30, 6):
        columns = worsened(columns, during(columns, first, last), factor)
    team = Team(rig(), chat=CHAT, pager=CHAT | {"severity": "critical"})
    team.rig.now += 23 * DAY
    for first, last in (0, 13), (13, 19), (19, 23):  # each of the first two ends within an old incident
        team.rig.send(*events_of(rows_of(columns, during(columns, first, last))))
        team.look(after=10)
    assert len(incidents(team.rig)) == 2
    assert not team.titles()

    titles = []
    for first, last in (23, 27), (27, 29), (29, 32):
        post(team.rig, rows_of(columns, during(columns, first, last)))
        titles += team.look().look(after=15 * MINUTE).titles()
    assert titles == [OPENED, MUCH_WORSE, ENDED]
    assert team.titles("pager") == [MUCH_WORSE, ENDED]


def test_further_segments_are_no_news_but_a_later_alert_is(team):
    team = team(AT_ONCE | {"per_segment": True}, AT_ONCE | {"name": "Higher", "above": 50})
    assert team.look(20, city="Oslo").titles() == [OPENED]
    for number in range(30):
        team.look(20, after=10 * MINUTE, city=f"town {number}")
    assert not team.titles()
    (message,) = team.look(99, city="Oslo").messages()
    assert message.title == "Warning: the incident of m has spread"
    assert message.lines[0].startswith("Higher: mae is 99")
    assert (message.lines[-1], len(message.alerts), message.omitted) == ("Further alerts: 27.", 20, 12)


def test_info_is_never_sent_and_filters_apply(team):
    receivers = {"other": CHAT | {"models": ["x"]}, "reports": CHAT | {"alerts": False, "report": "1d"}}
    team = team(AT_ONCE | {"severity": "info"}, AT_ONCE | {"name": "Higher", "above": 50}, chat=CHAT, **receivers)
    assert not team.look(20).titles()
    assert team.look(99).look(1).titles() == [OPENED, ENDED]
    assert team.titles("other") == team.titles("reports") == []


def test_a_message_waits_for_its_cause_but_not_for_long(team):
    team = team(AT_ONCE)
    assert not team.look(20, unexplained=["m"]).titles()
    assert team.look(after=30, unexplained=["m"]).titles() == [OPENED]


def test_after_a_long_outage_what_has_come_and_gone_is_one_message(team):
    team = team(AT_ONCE, chat=CHAT, hook={"webhook": "http://hook"})
    team.look(20)
    assert team.titles() == team.titles("hook") == [OPENED]
    for _ in range(30):
        team.look(1, after=HOUR).look(20, after=HOUR)
    (digest,) = team.messages()
    assert digest.title == "Alerts: 1 open, 30 ended"
    assert (digest.lines[0].startswith(OPENED), digest.lines[-1]) == (True, "Not listed: 11.")
    # A program must see the end of what it holds open, and the start of what is.
    assert team.titles("hook") == ["Alerts: 0 open, 29 ended", ENDED, OPENED]


def test_retries_slow_down_but_a_new_message_is_tried_at_once(team):
    team = team(AT_ONCE).look(20)
    channel = team.dispatcher.channels["chat"]

    def attempt(second):
        chosen = channel.choose(ready_to_send(channel.mailbox, False), team.rig.now + second)
        if chosen:
            channel.fail("it answers 400", team.rig.now + second)
        return chosen

    assert [second for second in range(1200) if attempt(second)] == [0, 1, 3, 7, 15, 31, 63, 127, 255, 511, 811, 1111]
    team.intake = IntakeStatus(storage_failure="The disk is full.")
    team.look().look(after=1200)
    assert attempt(0)[0].group.topic == "ModelMonitorCannotStore"
    assert not attempt(1)


def test_a_message_is_given_up_after_a_week(team):
    team = team(AT_ONCE).look(20).look(20, after=6 * DAY)
    assert len(team.dispatcher.channels["chat"].mailbox.waiting) == 1
    assert not team.look(20, after=DAY).look(20).titles().count(OPENED)
    assert team.dispatcher.channels["chat"].counts["dropped"] == 1


def test_a_blind_monitor_is_told_with_its_cause_and_a_restart_ends_nothing(team):
    team = team(HIGH)
    team.intake = IntakeStatus(storage_failure="The disk is full.")
    assert not team.look().titles()
    (message,) = team.look(after=2 * MINUTE).messages()
    assert message.title == "Critical: ModelMonitorCannotStore for m"
    assert (message.lines, message.link) == (["ModelMonitorCannotStore: The disk is full."], "http://monitor/?model=m")
    team.intake = IntakeStatus()
    assert team.look().look(after=15 * MINUTE).titles() == ["Resolved: ModelMonitorCannotStore for m"]

    assert team.look(after=2 * DAY).titles() == ["Warning: ModelPredictionsStopped for m"]
    team.restart()
    assert not team.look().look(after=HOUR).titles()


def test_reloads_repeat_nothing_and_leave_nothing_open(team):
    team = team(AT_ONCE).look(20)
    team.configure(chat={"url": "slack://mended/b/c"}, new=CHAT)
    assert team.look().titles() == team.titles("new") == [OPENED]
    team.configure(chat=CHAT | {"severity": "critical"}, new=CHAT)
    assert team.look().titles() == team.titles("new") == []
    team.dispatcher.review({}, (), team.rig.now)  # the model has been removed
    assert team.titles() == team.titles("new") == [ENDED]


def test_a_replica_is_quiet_until_its_merger_has_long_gone(team):
    team = team(AT_ONCE)
    team.dispatcher.yield_to_merger(team.rig.now)
    assert not team.look(20).titles()
    team.restart()
    assert not team.look(after=14 * MINUTE).titles()
    assert team.look(after=MINUTE).titles() == [OPENED]
    team.dispatcher.yield_to_merger(team.rig.now)
    assert team.look(1).titles() == [ENDED]


def test_a_damaged_file_costs_a_repeat_and_not_the_messages_to_come(team):
    team = team(AT_ONCE).look(20)
    save_notifications(team.rig.folder, team.dispatcher.state)
    (team.rig.folder / NOTIFICATIONS).write_bytes(b"x" * 40_000)
    team._start()
    assert team.look().titles() == [OPENED]
