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

from monitor.columns import Column, Floats, Rows, column, length, take
from monitor.config.tasks import CustomMetric
from monitor.decode.task import field_column
from monitor.errors import SettingError
from monitor.metrics.custom.guard import Guard
from monitor.metrics.custom.inputs import CustomInputs
from monitor.metrics.custom.processes import call_apart
from monitor.windows.accumulators.sums import Mean, mean


def from_function(task: CustomInputs, spec: CustomMetric, arguments: dict[str, Any], guard: Guard) -> dict[str, Any]:
    if str(spec.folder) not in sys.path:
        sys.path.append(str(spec.folder))
    function = pkgutil.resolve_name(spec.function or "")
    if not callable(function):
        raise SettingError("is not a function; write the module and the function, as in costs.late")
    if inspect.isfunction(function):
        inspect.signature(function).bind(*task.function_arguments, **spec.fields, **arguments)
    version = _version(function)

    def losses(pairs: Rows) -> Floats:
        inputs = task.function_inputs(pairs)
        further = {name: column(pairs, field_column(field))[inputs["pair"]] for name, field in spec.fields.items()}
        if further:  # a pair that lacks one is left out, which is no failure of the function
            is_whole = ~np.isnan(sum(further.values()))
            inputs = take(inputs, is_whole)
            further = take(further, is_whole)

        def call(some: slice) -> Column:
            arrays = [inputs[name][some] for name in task.function_arguments]
            return call_apart(spec.function or "", version, spec.timeout, arrays, take(further, some) | arguments)

        found = np.full(length(pairs), np.nan)
        found[inputs["pair"]] = guard.losses(call, length(inputs))
        return found

    settings = f"{arguments}, {spec.fields}" if spec.fields else arguments
    accumulator = Mean(f"function({guard.name}, {spec.function}, {settings}, {version})", losses)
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
