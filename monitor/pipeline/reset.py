"""Starts a model's baseline anew, as after a retrain."""

from monitor.pipeline.model import Model
from monitor.pipeline.plan import plan_model


def reset_baseline(model: Model, now: float) -> None:
    """A baseline file is read again first, so that a bad one changes nothing."""
    plan = plan_model(model.plan.name, model.plan.config) if model.plan.holdout else model.plan
    model.reset_baselines(now)
    model.reconfigure(plan, now)
    model.refresh(now, may_settle=False)
