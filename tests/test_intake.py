"""Requests that overlap share a commit, and wait for each other no longer than that takes."""

import asyncio

import yaml

from monitor.config.server import Address
from monitor.decode.records import JsonReader
from monitor.service import intake
from monitor.service.server import running
from monitor.store.inbox import Inbox


def test_senders_that_wait_for_their_answers_share_commits_without_a_timeout(tmp_path, monkeypatch):
    config = tmp_path / "config.yaml"
    config.write_text(yaml.safe_dump({"models": {name: {"task": "regression"} for name in "ab"}}))
    monkeypatch.setattr(intake, "GATHER_SECONDS", 3600)
    commits = []
    append = Inbox.append
    monkeypatch.setattr(Inbox, "append", lambda *given: commits.append(append(*given)))

    async def send(daemon, name):
        for _ in range(10):
            body = b'{"prediction": 1, "outcome": 2}'
            await daemon.intake.submit(daemon.model(name), JsonReader.ndjson, body, gzipped=False)

    async def main():
        async with running(config, Address("127.0.0.1", 0), tmp_path / "data") as daemon:
            senders = [asyncio.create_task(send(daemon, name)) for name in "aaabbb"]
            _, waiting = await asyncio.wait(senders, timeout=30)
            assert not waiting
            return [model.stream.accepted for model in daemon.pipeline.models.values()]

    assert asyncio.run(main()) == [30, 30]
    assert len(commits) == 20
