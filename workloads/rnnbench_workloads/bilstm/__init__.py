"""A bidirectional, time-major LSTM on inputs of ERNIE's width."""

from __future__ import annotations

from typing import Any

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
from rnnbench_workloads.reference import recurrent
from rnnbench_workloads.reference.arrays import around, normal, ragged_lengths, widen
from rnnbench_workloads.runners.floor import Gemms, gemm_flops


def inputs(dims: Dims, variant: str, rng: Any) -> Arrays:
    steps, batch, hidden, layers = dims["steps"], dims["batch"], dims["hidden"], dims["layers"]
    state = (2 * layers, batch, hidden)
    ragged = variant == "ragged"
    made = {
        "x": normal(rng, 1, steps, batch, dims["width"]),
        "h0": normal(rng, 0.5 * ragged, *state),
        "c0": normal(rng, 0.5 * ragged, *state),
        **recurrent.random_weights(rng, "lstm", dims["width"], hidden, layers, directions=2),
        "d_out": normal(rng, 1, steps, batch, 2 * hidden),
        "d_h": normal(rng, 1, *state),
    }
    if ragged:
        # Only here does the loss use the final cell state: `dynamic_lstm` drops that gradient on
        # every release, which would leave fluid with no right result to time.
        made.update(lengths=ragged_lengths(rng, steps, batch), d_c=normal(rng, 1, *state))
    return made


def batches(dims: Dims, variant: str, rng: Any) -> list[Arrays]:
    made = (inputs({**dims, "steps": steps}, variant, rng) for steps in around(dims["steps"], 2))
    return [{k: v for k, v in b.items() if k not in recurrent.weight_names(b)} for b in made]


def reference(inputs: Arrays, train: bool) -> Arrays:
    return (recurrent.forward_and_backward if train else recurrent.forward)("lstm", widen(inputs))


def shape(inputs: Arrays) -> tuple[int, int, int]:
    """The input size, hidden size and number of layers."""
    return inputs["x"].shape[2], inputs["h0"].shape[2], len(inputs["h0"]) // 2


def _tokens(inputs: Arrays) -> int:
    steps, batch, _ = inputs["x"].shape
    return int(inputs["lengths"].sum() if "lengths" in inputs else steps * batch)


def _products(inputs: Arrays) -> list[tuple[int, int, int]]:
    (width, hidden, layers), tokens = shape(inputs), _tokens(inputs)
    from_x = [(tokens, fan_in, 8 * hidden) for fan_in in [width] + [2 * hidden] * (layers - 1)]
    return from_x + [(tokens, hidden, 4 * hidden)] * 2 * layers


def _footprint(d: Dims) -> int:
    per_token = 88 * d["width"] + 360 * d["hidden"] * d["layers"]
    weights = 400 * d["hidden"] * (d["width"] + 3 * d["hidden"] * d["layers"])
    graph = 2**22 * d["layers"]  # with room to spare: a layer's operators, however narrow it is
    return d["steps"] * d["batch"] * per_token + weights + graph


WORKLOAD = Workload(
    name="bilstm",
    summary="a bidirectional LSTM on ERNIE-sized inputs",
    version="2",
    sizes={
        "tiny": {"steps": 5, "batch": 3, "width": 6, "hidden": 4, "layers": 1},
        "standard": {"steps": 128, "batch": 32, "width": 768, "hidden": 64, "layers": 1},
        "large": {"steps": 512, "batch": 32, "width": 768, "hidden": 256, "layers": 2},
    },
    variants=("", "ragged"),
    grows="steps",
    inputs=inputs,
    batches=batches,
    reference=reference,
    implementations={
        **modules(__name__, "fluid", "static"),
        "cudnn": Implementation(Deferred(f"{__name__}.cudnn"), gpu_only=True),
        "eager": exportable(f"{__name__}.eager"),
        **modules(__name__, "to_static"),
        "fixed": exportable(f"{__name__}.fixed", kernels=True),
        "torch": Implementation(Deferred(f"{__name__}.torch"), "torch"),
        "onnx": Implementation(Deferred(f"{__name__}.onnx"), "onnxruntime", phases=["forward"]),
    },
    footprint=_footprint,
    work=lambda inputs, train: Work(
        _tokens(inputs), "tokens", gemm_flops(_products(inputs), train)
    ),
    floor=lambda inputs, train: Gemms(_products(inputs), train),
)
