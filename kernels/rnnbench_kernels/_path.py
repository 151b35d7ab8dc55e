"""Chooses between the tuned CPU kernels and Paddle's own operators, and remembers the choice."""

from __future__ import annotations

import functools
import os
import warnings
from typing import Any

import paddle

from rnnbench_kernels._checks import type_name
from rnnbench_kernels._tuned import compiled

_last = "none yet"


def last_path() -> str:
    """Say which path the latest call of a layer took: `tuned`, or `ops` and why."""
    return _last


def _warn(reason: str) -> None:
    warnings.warn(f"rnnbench_kernels is using Paddle's slower operators: {reason}", stacklevel=1)


@functools.lru_cache(maxsize=None)
def _loading_problem(family: str, dtype: str) -> str:
    try:
        compiled.kernels(family, dtype)
    except compiled.NoNumba as error:
        if str(error):
            _warn(f"Numba is installed, but its import fails: {error}")
        return "Numba cannot be imported"
    except OSError as error:
        _warn(str(error))
        return "the kernels could not be built"
    return ""


def _obstacle(tensor: Any, family: str) -> str:
    if not paddle.in_dynamic_mode():
        return "in a graph"
    if not tensor.place.is_cpu_place():
        return "not on the CPU"
    if tensor.dtype not in (paddle.float32, paddle.float64):
        return "neither float32 nor float64"
    if os.environ.get("RNNBENCH_KERNELS") == "ops":
        return "RNNBENCH_KERNELS=ops"
    return _loading_problem(family, type_name(tensor))


def took(path: str) -> None:
    global _last
    _last = path


def tuned_for(tensor: Any, family: str) -> bool:
    """Whether the kernels of `family`, "recurrence" or "rows", will run on `tensor`."""
    obstacle = _obstacle(tensor, family)
    took(f"ops ({obstacle})" if obstacle else "tuned")
    return not obstacle


def opaque(function: Any) -> Any:
    """Keep `to_static` from rewriting `function`, none of whose branches depend on values.

    With `full_graph` it then adds its operators to the graph. Otherwise the graph is broken
    around it, and it runs eagerly with the bytecode tracer switched off.
    """
    from paddle.jit.sot import psdb

    set_tracer = paddle.framework.core.set_eval_frame

    @functools.wraps(function)
    def untraced(*args: Any, **kwargs: Any) -> Any:
        psdb.fallback()
        tracer = set_tracer(None)
        try:
            return function(*args, **kwargs)
        finally:
            set_tracer(tracer)

    return paddle.jit.not_to_static(untraced)
