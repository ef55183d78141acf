"""Advice in sentences, for the command and the status page."""

from typing import Any

Advice = dict[str, Any]


def goal_title(goal: str) -> str:
    return goal.replace(":", " ", 1) if goal.startswith("cost") else goal.upper()


def about_thresholds(variant: Advice) -> str:
    if variant.get("seen_scores"):
        seen = "Outcomes can be seen only at scores from {from:.4g} to {to:.4g}".format_map(variant["seen_scores"])
        return f"{seen}, and not for censored predictions. So there is no advice on the threshold, or on other scores."
    best = next((one for one in variant["thresholds"] if one["helps"]), None)
    if not best:
        return "Keep the threshold: no other does clearly better."
    verb = "lower" if best["advised"] < best["now"] else "raise"
    change = f"{verb} {goal_title(best['goal'])} from {best['now']:#.3g} to {best['advised']:#.3g}"
    return f"A threshold of {best['threshold']} would {change}."


def about_calibration(calibration: Advice) -> str:
    best = next((one for one in calibration["repairs"] if one["helps"]), None)
    if not best:
        return "No calibration repair clearly lowers log loss."
    return (
        f"Using {best['formula']} would lower log loss from {calibration['log_loss']:#.4g} to {best['log_loss']:#.4g}."
    )


def about_stacking(stacking: Advice) -> str:
    rival = f"the best variant alone ({stacking['best_variant']}, log loss {stacking['best_variant_log_loss']:#.4g})"
    if not stacking["helps"]:
        return f"Stacking the variants does not clearly beat {rival}."
    return f"Stacking as {stacking['formula']} gives log loss {stacking['log_loss']:#.4g}, which beats {rival}."
