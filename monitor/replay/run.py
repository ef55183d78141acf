"""One replay, from files to their result."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from monitor.columns import Floats
from monitor.health.unpaired import unpaired_warning
from monitor.health.wrong_columns import wrong_columns
from monitor.history.calendar import By
from monitor.metrics.measure import Measured, measure, samples
from monitor.pipeline.model import Model
from monitor.pipeline.periods import Period, PeriodQuery, periods_of
from monitor.pipeline.pipeline import Pipeline
from monitor.pipeline.plan import Plan
from monitor.pipeline.report import Report
from monitor.replay.firings import Firing, firings_of_detector
from monitor.replay.loading import Contents, check_files, read_files
from monitor.replay.page_parts import PageParts, page_parts
from monitor.replay.player import Player
from monitor.replay.timeline import Timeline
from monitor.replay.whole import WHOLE, read_whole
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
    contents: Contents
    accepted: int
    untimed: int  # accepted events without a time
    period: tuple[float, float] | None
    fired: list[Firing]
    pending: list[Firing]
    evaluations: int
    every: float | None
    page: PageParts | None
    periods: list[Period] | None
    warnings: list[str]  # that the config may not suit the files


def replay(
    plan: Plan,
    paths: Sequence[Path],
    now: float,
    progress: ShowProgress,
    every: float | None,
    with_page: bool,
    by: By | None = None,
    since: str | None = None,
) -> Result:
    """`every` is the time between two evaluations of the alerts, and `now` the real time.

    `since` is where the page begins: a time, or a duration before the files' end.
    """
    with loaded(plan, paths, now, progress, keep_ids=with_page) as (model, timeline, contents):
        player = Player(model, timeline, every)
        player.play(progress)
        warnings = wrong_columns(model, model.report.at), unpaired_warning(model.report, contents.rejections)

        return Result(
            report=model.report,
            whole=_whole(model, timeline),
            contents=contents,
            accepted=timeline.size,
            untimed=timeline.untimed,
            period=(timeline.start, timeline.end) if timeline.size > timeline.untimed else None,
            fired=sorted([*firings_of_detector(model.report), *player.firings.fired], key=lambda one: one.due),
            pending=player.firings.pending,
            evaluations=player.evaluations,
            every=every,
            page=page_parts(model, contents, paths, since, by) if with_page else None,
            periods=periods_of(model, PeriodQuery(by), model.report.at) if by else None,
            warnings=list(filter(None, warnings)),
        )


@contextmanager
def loaded(
    plan: Plan, paths: Sequence[Path], now: float, progress: ShowProgress, keep_ids: bool, needs_outcomes: bool = True
) -> Iterator[tuple[Model, Timeline, Contents]]:
    """The files on a timeline, and an empty model in a temporary folder to play it to."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="model-monitor-")))
        timeline = stack.enter_context(closing(Timeline(folder / "timeline.sqlite")))
        contents = read_files(paths, plan.decoder, timeline, now, keep_ids, progress)
        check_files(paths, plan.decoder, contents, needs_outcomes)

        plan = replace(plan, config=plan.config.model_copy(update={"sources": ()}))
        start = min(timeline.start, now)
        pipeline = stack.enter_context(closing(Pipeline(folder / "data", [plan], lambda: start, durable=False)))
        yield pipeline.models[plan.name], timeline, contents


def _whole(model: Model, timeline: Timeline) -> Whole:
    with model.stream.opened(model.report.at) as opened:
        aggregates = read_whole(model.plan.layout, opened.ledger.pairs.after(0), timeline.segment_names)
    measured = [measure(configured, aggregates, WHOLE) for configured in model.plan.metrics]
    return Whole(aggregates.segments, samples(aggregates, WHOLE), measured)
