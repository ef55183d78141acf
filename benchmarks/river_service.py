"""The baseline: what a team would write around river. It joins in a dict and stores nothing.

python river_service.py [--decode-only] CONFIG

With --decode-only it just parses each body into columns: the floor for any Python service.
"""

import sys
from pathlib import Path

import msgspec
import numpy as np
import uvloop
import yaml
from aiohttp import web
from river import metrics, utils

OF_SCORES = {"rmse": metrics.RMSE, "mae": metrics.MAE, "mape": metrics.MAPE, "r2": metrics.R2}
OF_SCORES |= {"auc": metrics.ROCAUC, "log_loss": metrics.LogLoss}
OF_DECISIONS = {"f1": metrics.F1, "accuracy": metrics.Accuracy}


class Half(msgspec.Struct, gc=False):
    id: str
    region: str | None = None
    prediction: float | None = None
    outcome: float | None = None


class Scoreboard:
    def __init__(self, model):
        self._model, self._waiting, self.by_region = model, {}, {}

    def take(self, halves):
        for half in halves:
            if half.outcome is None:
                self._waiting[half.id] = half
            elif made := self._waiting.pop(half.id, None):
                outcome = half.outcome == 1 if self._model["task"] == "binary" else half.outcome
                for region in None, made.region:
                    of_scores, of_decisions = self.by_region.get(region) or self._add(region)
                    for rolling in of_scores:
                        rolling.update(outcome, made.prediction)
                    for rolling in of_decisions:
                        rolling.update(outcome, made.prediction >= 0.5)

    def _add(self, region):
        names, sizes = self._model["metrics"], self._model["windows"]
        self.by_region[region] = [
            [utils.Rolling(kinds[name], window_size=size) for name in names if name in kinds for size in sizes]
            for kinds in (OF_SCORES, OF_DECISIONS)
        ]
        return self.by_region[region]


def to_columns(halves):
    if halves[0].outcome is None:
        return [one.id for one in halves], np.array([one.prediction for one in halves]), [one.region for one in halves]
    return [one.id for one in halves], np.array([one.outcome for one in halves])


def main():
    config = yaml.safe_load(Path(sys.argv[-1]).read_text())
    board, decoder = Scoreboard(config["models"]["m"]), msgspec.json.Decoder(Half)
    take = to_columns if "--decode-only" in sys.argv else board.take

    async def events(request):
        take(decoder.decode_lines(await request.read()))
        return web.Response(text="{}")

    async def values(_):
        groups = (group for groups in board.by_region.values() for group in groups)
        return web.Response(text="\n".join(str(rolling.get()) for group in groups for rolling in group))

    app = web.Application(client_max_size=16 << 20)
    app.add_routes([web.post("/v1/models/m/events", events), web.get("/metrics", values), web.get("/-/ready", values)])
    port = int(config["listen"].split(":")[1])
    web.run_app(app, host="127.0.0.1", port=port, access_log=None, print=None, loop=uvloop.new_event_loop())


if __name__ == "__main__":
    main()
