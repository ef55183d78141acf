"""A real Prometheus that scrapes a daemon every second."""

import json
import subprocess
import urllib.parse
import urllib.request

import yaml

from tests.support.daemon import eventually, free_port, run
from tests.support.outside import program


class Prometheus:
    """Loads the daemon's generated rules. `settings` are further keys of its config."""

    def __init__(self, daemon, **settings):
        folder, self.address = daemon.folder, f"127.0.0.1:{free_port()}"
        (folder / "rules.yml").write_text(run("rules", daemon.config, check=True).stdout)
        job = {"job_name": "model-monitor", "static_configs": [{"targets": [f"127.0.0.1:{daemon.port}"]}]}
        timing = {"scrape_interval": "1s", "evaluation_interval": "500ms"}
        config = {"global": timing, "rule_files": ["rules.yml"], "scrape_configs": [job], **settings}
        (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
        options = [f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={folder}/tsdb"]
        self._command = [program("prometheus"), *options, f"--web.listen-address={self.address}"]

    def __enter__(self):
        self._process = subprocess.Popen(self._command, stderr=subprocess.DEVNULL)
        try:
            eventually(lambda: self.query("up == 1"))
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def api(self, path, **parameters):
        with urllib.request.urlopen(f"http://{self.address}/api/v1/{path}?{urllib.parse.urlencode(parameters)}") as got:
            return json.load(got)["data"]

    def query(self, expression):
        return self.api("query", query=expression)["result"]

    def firing(self, name):
        alerts = self.api("alerts")["alerts"]
        return [one for one in alerts if one["labels"]["alertname"] == name and one["state"] == "firing"]
