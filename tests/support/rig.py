"""The real pipeline and store in this process, on a clock that the test moves."""

import json

import yaml

from monitor.export.families import Families
from monitor.export.series import add_report
from monitor.pipeline.pipeline import Pipeline
from monitor.pipeline.plan import load
from tests.support.scrape import Scrape

START = 1_800_000_000.0  # on the hour
MINUTE, HOUR, DAY = 60, 3600, 86400


def ndjson(events):
    return "\n".join(map(json.dumps, events)).encode()


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def scrape_of(pipeline):
    pipeline.refresh()
    families = Families()
    for model in pipeline.models.values():
        assert not model.work_failure
        add_report(families, model.report)
    return Scrape(families.render().decode())


class Rig:
    """Watches one model, `m`, with the given settings. It holds the named `partitions`, as if read to their end."""

    def __init__(self, folder, now=START, partitions=(), **settings):
        self.folder = folder
        self.now = now
        self.partitions = partitions
        self.settings = settings
        self._open()

    @property
    def model(self):
        return self.pipeline.models["m"]

    def send(self, *events, partition=None):
        """Returns the problems, by position."""
        decoder = self.model.plan.decoder
        parsed = decoder.json.ndjson(ndjson(events))
        batch = decoder.decode(decoder.json.records(parsed.items), len(parsed.items), self.now, parsed.problems)
        self.model.accept([batch], self.now, into=partition and self.model.partitions[partition])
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
        return scrape_of(self.pipeline)

    def reload(self, **changes):
        self.settings |= changes
        self.pipeline.reconfigure(self._plans())

    def restart(self, crash=False, downtime=0, **changes):
        """A crash saves nothing on the way out."""
        if crash:
            for stream in self.model.streams:
                stream._shut()
        self.pipeline.close()
        self.now += downtime
        self.settings |= changes
        self._open()

    def open_partition(self, name):
        stream = self.model.open_partition(name, self.model.stream.folder / "partitions" / name, self.now)
        stream.set_watermark(float("inf"))
        stream.end_rebuilding()

    def close(self):
        self.pipeline.close()

    def _plans(self):
        self.folder.mkdir(exist_ok=True)
        (config := self.folder / "config.yaml").write_text(yaml.safe_dump({"models": {"m": self.settings}}))
        return load(config)[1]

    def _open(self):
        self.pipeline = Pipeline(self.folder / "data", self._plans(), lambda: self.now)
        for name in self.partitions:
            self.open_partition(name)
