from __future__ import annotations

from typing import Any

from rnnbench_workloads.declare import Arrays, Model
from rnnbench_workloads.runners.scan import Jax, masked_scan


def _forward(v: Arrays) -> Arrays:
    def step(x: Any, memory: Any) -> tuple[Any, Any]:
        out = x @ v["w"] + memory @ v["u"] + v["b"]
        return out, memory * out

    return dict(zip(("out", "final"), masked_scan(step, v["x"], v["memory"], v["lengths"])))


def build(inputs: Arrays, train: bool) -> Model:
    return Jax(_forward, inputs, train, ("x", "memory", "w", "u", "b"))
