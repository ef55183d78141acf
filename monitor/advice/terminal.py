"""Advice as tables in a terminal."""

from collections.abc import Iterable

from rich import box
from rich.console import Console
from rich.table import Table

from monitor.advice.words import Advice, about_calibration, about_stacking, about_thresholds, goal_title
from monitor.metrics.folds import FOLDS
from monitor.terminal import printable, table

_GAIN = ["Gain", "95% interval", "Helps"]


def show(advice: Advice) -> None:
    console = Console(markup=False, emoji=False, highlight=False)

    def say(text: str, style: str = "") -> None:
        console.print(printable(text), style=style, soft_wrap=True)  # a variant's name is a client's text

    for variant in advice["variants"]:
        name = advice["model"] + (f", variant {variant['variant']}" if variant["variant"] else "")
        if variant["unavailable"]:
            say(f"{name}: no advice yet: {variant['unavailable']}.")
            continue
        pairs = f"the newest {variant['pairs']:,} pairs, {variant['positives']:,} positive"
        say(f"{name}: {pairs}; threshold {advice['threshold']:g}. Gains are out of {FOLDS} folds.")
        console.print()
        say(about_thresholds(variant), "bold")
        console.print(_thresholds(variant["thresholds"]) if variant["thresholds"] else "")
        say(about_calibration(variant["calibration"]), "bold")
        console.print(_calibrators(variant["calibration"], advice["scores"] == "raw"))
        if variant["calibration"]["best"] == "isotonic":
            say("The points of the isotonic curve are in the output of --json.")
        say("Reliability", "bold")
        console.print(_reliability(variant["calibration"]["reliability"]))
    if advice["stacking"]:
        say(about_stacking(advice["stacking"]), "bold")
        if advice["stacking"]["helps"]:
            console.print(_reliability(advice["stacking"]["reliability"]))


def _thresholds(thresholds: list[Advice]) -> Table:
    return _table(
        ["Goal", "Threshold", "Now", "Advised", *_GAIN],
        (
            [goal_title(one["goal"]), str(one["threshold"]), f"{one['now']:.4f}", f"{one['advised']:.4f}", *_gain(one)]
            for one in thresholds
        ),
    )


def _calibrators(calibration: Advice, raw: bool) -> Table:
    rows = [[one["repair"], f"{one['log_loss']:.4f}", *_gain(one)] for one in calibration["repairs"]]
    return _table(
        ["Repair", "Log loss", *_GAIN], [["base rate" if raw else "none", f"{calibration['log_loss']:.4f}"], *rows]
    )


def _reliability(bins: list[Advice]) -> Table:
    means = {"score": "Mean score", "outcome": "Share positive", "repaired": "Mean repaired"}
    means = {key: title for key, title in means.items() if key in bins[0]}
    return _table(
        ["Scores", "Pairs", *means.values()],
        (
            [f"{one['from']:.3g} to {one['to']:.3g}", f"{one['pairs']:,}", *(f"{one[key]:#.3g}" for key in means)]
            for one in bins
        ),
    )


def _gain(one: Advice) -> list[str]:
    interval = f"{one['gain_lower']:+.4f} to {one['gain_upper']:+.4f}"
    return [f"{one['gain']:+.4f}", interval, "yes" if one["helps"] else "no"]


def _table(titles: list[str], rows: Iterable[list[str]]) -> Table:
    return table(titles, rows, box=box.SIMPLE_HEAD, header_style="", collapse_padding=True)
