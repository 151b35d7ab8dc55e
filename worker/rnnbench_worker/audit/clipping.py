"""Checks the functions that clip gradients in place. It only reads, and needs no copy."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np

from rnnbench_worker.audit import tensors, watch
from rnnbench_worker.audit.calls import Call
from rnnbench_workloads.declare import Arrays
from rnnbench_workloads.reference.arrays import widen


def _watch(name: str, parameters: Any, clipped: Callable[[Arrays], Arrays]) -> watch.Watching:
    given = tensors.flat(parameters)  # none of a generator, which only Paddle may go through
    if not given or tensors.obstacle(given) or not watch.due(name):
        return

    def gradients() -> Arrays:
        own = (p for p in given if tensors.gradient(p))
        return {f"grad {watch.label(p)}": tensors.dense_gradient(p) for p in own}

    before = widen(gradients())
    yield
    if before and all(np.isfinite(gradient).all() for gradient in before.values()):
        found = tensors.differences(gradients(), clipped(before))
        Call("gradient", name).judge(found, "the clipped gradients")


def norm_watcher(
    parameters: Any, max_norm: float, norm_type: float = 2.0, error_if_nonfinite: bool = False
) -> watch.Watching:
    def clipped(before: Arrays) -> Arrays:
        norms = [np.linalg.norm(own.ravel(), float(norm_type)) for own in before.values()]
        share = min(1.0, max_norm / (float(np.linalg.norm(norms, float(norm_type))) + 1e-6))
        return {name: share * gradient for name, gradient in before.items()}

    yield from _watch("clip_grad_norm_", parameters, clipped)


def value_watcher(parameters: Any, clip_value: float) -> watch.Watching:
    def clipped(before: Arrays) -> Arrays:
        return {name: own.clip(-clip_value, clip_value) for name, own in before.items()}

    yield from _watch("clip_grad_value_", parameters, clipped)
