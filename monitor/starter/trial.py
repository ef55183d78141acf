"""Replays the files with a proposed config, so that none is written which `replay` would refuse."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from monitor.errors import UserError
from monitor.pipeline.plan import load, plan_model
from monitor.replay.run import replay
from monitor.replay.summary import summarise
from monitor.replay.tables import overview, rejections
from monitor.terminal import ShowProgress, printable

MOST_REJECTED = 0.25  # more are not bad rows, but a config that does not fit
_LISTED_REJECTIONS = 3


def trial(config: str, paths: Sequence[Path], now: float, progress: ShowProgress) -> list[str]:
    """What `replay` has to say of the rows, in lines."""
    with TemporaryDirectory(prefix="model-monitor-") as folder:
        path = Path(folder, "config.yaml")
        path.write_text(config, encoding="utf-8")
        try:
            (plan,) = load(path)[1]
        except UserError as error:
            raise UserError(str(error).replace(str(path), "the proposed config")) from None
    # Alerts and features take most of a replay's time, and reject nothing.
    quick = plan_model(plan.name, plan.config.model_copy(update={"alerts": (), "features": ()}))
    result = replay(quick, paths, now, progress, every=None, with_page=False)
    lines = [*overview(result, summarise(result)), *list(rejections(result))[:_LISTED_REJECTIONS]]
    rejected = result.contents.rejected
    if rejected > MOST_REJECTED * (result.accepted + rejected):
        refusal = "No config was written, since `replay` would reject too many rows with the best that was found:"
        raise UserError("\n".join(map(printable, [refusal, *config.splitlines()[1:], *lines])))
    return lines
