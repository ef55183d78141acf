"""Replays a recipe's own config over a log, as its reader would."""

import pandas as pd

from monitor.pipeline.plan import load
from monitor.replay.run import replay
from monitor.replay.summary import summarise
from tests.support.outside import ROOT
from tests.support.rig import DAY

LATER = 4e9  # the present, after every log


def replay_recipe(recipe, folder, *logs, model=None, every=DAY):
    """What `replay --json` gives for configs/RECIPE.yaml. Each log is a data frame or columns, and becomes a file.

    Alerts on windows are checked `every` so many seconds. The default detection's times are exact in any case.
    """
    (plan,) = [one for one in load(ROOT / "configs" / f"{recipe}.yaml")[1] if model in (None, one.name)]
    files = [folder / f"log{number}.csv" for number in range(len(logs))]
    for log, file in zip(logs, files, strict=True):
        pd.DataFrame(log).to_csv(file, index=False)
    summary = summarise(replay(plan, files, LATER, lambda *_: None, every, with_page=False))
    assert not summary["errors"]
    return summary


def pages(summary):
    """The alerts above `info` that fired, oldest first."""
    return [alert for alert in summary["alerts"] if alert["severity"] != "info"]


def first_page(summary, fault_at):
    """The first page, with its `delay` in seconds. It must not come before the fault."""
    assert pages(summary), "nothing paged"
    page = pages(summary)[0]
    delay = pd.Timestamp(page["fired_at"]).timestamp() - fault_at
    assert delay >= 0, f"paged before the fault: {page}"
    return page | {"delay": delay}
