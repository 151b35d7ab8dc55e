"""Checks the functions that clip gradients in place."""

from __future__ import annotations

from typing import Any

import numpy as np

from rnnbench_worker.audit import layers, tensors, watch
from rnnbench_worker.audit.calls import Call
from rnnbench_workloads.declare import Arrays
from rnnbench_workloads.reference.arrays import widen
from rnnbench_workloads.reference.optimisers import clipped


def _watch(name: str, parameters: Any, **arguments: float) -> watch.Watching:
    given = tensors.flat(parameters)  # none of a generator, which only Paddle may go through
    if not (given and watch.due(name)):
        yield watch.WHOLE
        return
    tensors.require_full_precision(given)

    def gradients() -> Arrays:
        own = (p for p in given if tensors.gradient(p))
        return {f"grad {layers.label(p)}": tensors.dense_gradient(p) for p in own}

    before = widen(gradients())
    yield watch.WHOLE
    if before and all(np.isfinite(gradient).all() for gradient in before.values()):
        found = tensors.differences(gradients(), clipped(before, name, arguments))
        Call("gradient", name).judge(found, "the clipped gradients")


def norm_watcher(
    parameters: Any, max_norm: float, norm_type: float = 2.0, error_if_nonfinite: bool = False
) -> watch.Watching:
    yield from _watch("clip_grad_norm_", parameters, max_norm=max_norm, norm_type=norm_type)


def value_watcher(parameters: Any, clip_value: float) -> watch.Watching:
    yield from _watch("clip_grad_value_", parameters, clip_value=clip_value)
