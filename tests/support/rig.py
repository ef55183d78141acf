"""The real pipeline and store in this process, on a clock that the test moves."""

import json

import yaml
from prometheus_client import generate_latest

from monitor.export.families import Families
from monitor.export.series import add_report
from monitor.pipeline.pipeline import Pipeline
from monitor.pipeline.plan import load
from tests.support.scrape import Scrape

START = 1_800_000_000.0  # on the hour
MINUTE, HOUR, DAY = 60, 3600, 86400


def ndjson(events):
    return "\n".join(map(json.dumps, events)).encode()


class Rig:
    """Watches one model, `m`, with the given settings."""

    def __init__(self, folder, **settings):
        self.folder, self.now, self.settings = folder, START, settings
        self.pipeline = self._open()

    @property
    def model(self):
        return self.pipeline.models["m"]

    def send(self, *events):
        """Returns the problems, by position."""
        decoder = self.model.plan.decoder
        parsed = decoder.json.ndjson(ndjson(events))
        batch = decoder.decode(decoder.json.records(parsed.items), len(parsed.items), self.now, parsed.problems)
        self.model.accept(batch, self.now)
        return batch.problems

    def send_pairs(self, outcomes, predictions, **fields):
        pairs = zip(outcomes, predictions, strict=True)
        assert not self.send(*({"outcome": y, "prediction": p, **fields} for y, p in pairs))

    def wait(self, seconds):
        self.pipeline.refresh()
        self.now += seconds
        self.pipeline.tick()
        assert not self.model.work_failure

    def scrape(self):
        self.pipeline.refresh()
        assert not self.model.work_failure
        add_report(families := Families(), self.model.report)
        return Scrape(generate_latest(families).decode())

    def reload(self, **changes):
        self.settings |= changes
        self.pipeline.reconfigure(self._plans())

    def restart(self, crash=False, downtime=0, **changes):
        """A crash saves nothing on the way out."""
        if crash:
            self.model.stream._shut()
        self.pipeline.close()
        self.now += downtime
        self.settings |= changes
        self.pipeline = self._open()

    def _plans(self):
        self.folder.mkdir(exist_ok=True)
        (config := self.folder / "config.yaml").write_text(yaml.safe_dump({"models": {"m": self.settings}}))
        return load(config)[1]

    def _open(self):
        return Pipeline(self.folder / "data", self._plans(), lambda: self.now)
