"""A recurrence whose next memory depends on its output: out = x·W + mem·U + b; mem = mem * out."""

from __future__ import annotations

from typing import Any

import numpy as np

from rnnbench_workloads.declare import (
    Arrays,
    Deferred,
    Dims,
    Implementation,
    Work,
    Workload,
    exportable,
    modules,
)
from rnnbench_workloads.dynamic_rnn.reference import reference
from rnnbench_workloads.reference.arrays import around, normal, ragged_lengths
from rnnbench_workloads.runners.floor import Gemms, gemm_flops


def inputs(dims: Dims, variant: str, rng: Any) -> Arrays:
    steps, batch, width = dims["steps"], dims["batch"], dims["width"]
    # The memory is a product of `steps` outputs, so they must stay near 1. Terms that change
    # with time add up as a random walk, and steady ones in a straight line.
    return {
        "x": normal(rng, 1, steps, batch, width),
        "lengths": ragged_lengths(rng, steps, batch),
        "memory": rng.uniform(0.5, 1.5, (batch, width)).astype(np.float32),
        "w": normal(rng, 0.3 / np.sqrt(steps * width), width, width),
        "u": normal(rng, 0.3 / (steps * np.sqrt(width)), width, width),
        "b": 1 + normal(rng, 0.1 / steps, width),
        "d_out": normal(rng, 1, steps, batch, width),
        "d_final": normal(rng, 1, batch, width),
    }


def batches(dims: Dims, variant: str, rng: Any) -> list[Arrays]:
    made = (inputs({**dims, "batch": batch}, variant, rng) for batch in around(dims["batch"], 2))
    return [{k: v for k, v in b.items() if k not in ("w", "u", "b")} for b in made]


def _products(inputs: Arrays) -> list[tuple[int, int, int]]:
    return [(int(inputs["lengths"].sum()), len(inputs["b"]), len(inputs["b"]))] * 2


WORKLOAD = Workload(
    name="dynamic_rnn",
    summary="a ragged loop whose memory depends on its output",
    version="2",
    sizes={
        "tiny": {"batch": 3, "steps": 5, "width": 10},
        "standard": {"batch": 32, "steps": 100, "width": 128},
        "large": {"batch": 64, "steps": 125, "width": 256},
    },
    grows="steps",
    inputs=inputs,
    batches=batches,
    reference=reference,
    implementations={
        **modules(__name__, "fluid", "static"),
        "eager": exportable(f"{__name__}.eager"),
        "to_static": exportable(f"{__name__}.to_static"),
        **modules(__name__, "unrolled"),
        "fixed": exportable(f"{__name__}.fixed", kernels=True),
        "torch": Implementation(Deferred(f"{__name__}.torch"), "torch"),
        "jax": Implementation(Deferred(f"{__name__}.jax"), "jax"),
    },
    footprint=lambda d: 240 * d["width"] * (d["steps"] * d["batch"] + d["width"]),
    work=lambda inputs, train: Work(
        int(inputs["lengths"].sum()), "tokens", gemm_flops(_products(inputs), train)
    ),
    floor=lambda inputs, train: Gemms(_products(inputs), train),
)
