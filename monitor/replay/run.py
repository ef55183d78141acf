"""One replay, from files to their result."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from monitor.columns import Floats
from monitor.metrics.measure import Measured, measure, samples
from monitor.pipeline.model import Model, Rejection
from monitor.pipeline.pipeline import Pipeline
from monitor.pipeline.plan import Plan
from monitor.pipeline.report import Report
from monitor.replay.incidents import Incident
from monitor.replay.loading import Tally, read_files
from monitor.replay.player import Player
from monitor.replay.timeline import Timeline
from monitor.replay.whole import WHOLE, read_whole
from monitor.status.history import History
from monitor.terminal import ShowProgress
from monitor.windows.segments import Segment


@dataclass(frozen=True)
class Whole:
    """The window `all`. It has segments of its own, since those of the other windows go when they fall idle."""

    segments: list[Segment]
    samples: Floats
    measured: list[Measured]


@dataclass(frozen=True)
class Result:
    report: Report  # at the end
    whole: Whole
    tally: Tally
    accepted: int
    untimed: int
    period: tuple[float, float] | None
    fired: list[Incident]
    pending: list[Incident]
    looks: int
    coarse: bool
    page: str | None


def replay(
    plan: Plan, paths: Sequence[Path], now: float, progress: ShowProgress, every: float | None, with_page: bool
) -> Result:
    # Once glibc has freed a block this large, it keeps smaller ones for reuse instead of mapping each afresh.
    bytes(31 << 20)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="model-monitor-")))
        timeline = stack.enter_context(closing(Timeline(folder / "timeline.sqlite")))
        tally = read_files(paths, plan.decoder, timeline, now, with_page, progress)

        plan = replace(plan, config=plan.config.model_copy(update={"sources": ()}))
        start = min(timeline.start, now)
        pipeline = stack.enter_context(closing(Pipeline(folder / "data", [plan], lambda: start, durable=False)))
        model, history = pipeline.models[plan.name], History(span=None)
        player = Player(model, timeline, every, history.record if with_page else lambda _: None)
        player.play(progress)

        return Result(
            model.report,
            _whole(model, timeline),
            tally,
            timeline.size,
            timeline.untimed,
            (timeline.start, timeline.end) if timeline.size > timeline.untimed else None,
            player.incidents.fired,
            player.incidents.pending,
            player.looks,
            player.coarse,
            _page(model, history, tally, paths) if with_page else None,
        )


def _whole(model: Model, timeline: Timeline) -> Whole:
    with model.stream.opened(model.report.at) as opened:
        aggregates = read_whole(model.plan.layout, opened.ledger.pairs.after(0), timeline.segment_names)
    measured = [measure(configured, aggregates, WHOLE) for configured in model.plan.metrics]
    return Whole(aggregates.segments, samples(aggregates, WHOLE), measured)


def _page(model: Model, history: History, tally: Tally, paths: Sequence[Path]) -> str:
    from monitor.status.describe import describe
    from monitor.status.examples import examples
    from monitor.status.page import render

    now = model.report.at
    rejections = [Rejection(now, row.problem) for row in tally.first_rejected]
    described = describe(model.report, history, examples(model, now), rejections)
    return render([described], title=f"Replay of {', '.join(path.name for path in paths)}")
