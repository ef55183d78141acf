"""A user's vectorised loss, whose weighted mean is the metric."""

import inspect
import pkgutil
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from xxhash import xxh3_64_hexdigest

from monitor.columns import Floats, Rows, length
from monitor.config import ModelConfig
from monitor.config.tasks import CustomMetric
from monitor.errors import SettingError
from monitor.metrics.custom.guard import Guard
from monitor.metrics.regression import if_point
from monitor.windows.accumulators.sums import Mean, mean


def from_function(model: ModelConfig, spec: CustomMetric, arguments: dict[str, Any], guard: Guard) -> dict[str, Any]:
    if str(spec.folder) not in sys.path:
        sys.path.append(str(spec.folder))
    function = pkgutil.resolve_name(spec.function or "")
    if not callable(function):
        raise SettingError("is not a function; write the module and the function, as in costs.late")
    if inspect.isfunction(function):
        inspect.signature(function).bind("outcome", "prediction", **arguments)

    def losses(pairs: Rows) -> Floats:
        outcome = pairs["outcome"].astype(float if model.task == "regression" else np.int64)
        prediction = pairs["prediction"].astype(np.int64 if model.task == "multiclass" else float)
        known = np.flatnonzero(~np.isnan(if_point(pairs, outcome)))
        found = np.full(length(pairs), np.nan)
        # Indexing copies, so a function that writes into its arguments changes no stored pair.
        found[known] = guard.losses(
            lambda some: function(outcome[known[some]], prediction[known[some]], **arguments), len(known)
        )
        return found

    accumulator = Mean(f"function({guard.name}, {spec.function}, {arguments}, {_version(function)})", losses)
    return {
        "help": f"Mean of {spec.function}.",
        "formula": f"mean {spec.function}(y, p)",
        "better": "lower",
        "needs": lambda _: [accumulator],
        "value": mean,
        "excludes": True,
    }


def _version(function: Callable[..., object]) -> str:
    """Part of the accumulator's name, so that windows are refilled when the daemon starts with edited code."""
    return _file_digest(getattr(inspect.getmodule(function), "__file__", None))


@cache  # a module is imported once, so what counts is its file at that time
def _file_digest(path: str | None) -> str:
    return xxh3_64_hexdigest(Path(path).read_bytes()) if path else ""
