"""The shapes at which models are served, as a plug-in.

rnnbench rank --plugin studies/serving.py -k 'serve_*' --peers
"""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

from rnnbench_workloads import paddle_api
from rnnbench_workloads.declare import Arrays, Deferred, Dims, Implementation, Model, Workload
from rnnbench_workloads.reference import recurrent
from rnnbench_workloads.reference.arrays import normal, widen
from rnnbench_workloads.runners.eager import Eager, load_parameters
from rnnbench_workloads.runners.export import Exported


class Shape(NamedTuple):
    steps: int
    width: int
    hidden: int
    layers: int = 1
    directions: int = 1


SHAPES = {
    "ocr": Shape(25, 288, 48, layers=2, directions=2),
    "short_tagging": Shape(20, 128, 128, directions=2),
    "long_tagging": Shape(50, 256, 256, directions=2),
    "small_stream": Shape(1, 128, 128),
    "large_stream": Shape(1, 1024, 1024),
}


def _inputs(cell: str, dims: Dims, variant: str, rng: Any) -> Arrays:
    shape, batch = SHAPES[variant], dims["batch"]
    state = shape.layers * shape.directions, batch, shape.hidden
    return {
        "x": normal(rng, 1, shape.steps, batch, shape.width),
        **{name: normal(rng, 0.5, *state) for name in ("h0", "c0")[: 1 + (cell == "lstm")]},
        **recurrent.random_weights(rng, cell, *shape[1:]),
    }


def _names(inputs: Arrays) -> list[str]:
    return [name for name in ("x", "h0", "c0") if name in inputs]


def _sizes(inputs: Arrays) -> tuple[int, int, int]:
    return inputs["x"].shape[2], inputs["h0"].shape[2], len(recurrent.suffixes(inputs))


def _call(layer: Any, given: Arrays) -> Arrays:
    if "c0" not in given:
        out, h = layer(given["x"], given["h0"])
        return {"out": out, "h": h}
    out, (h, c) = layer(given["x"], (given["h0"], given["c0"]))
    return {"out": out, "h": h, "c": c}


def _layer(ours: bool, inputs: Arrays) -> Any:
    nn = paddle_api.kernels() if ours else paddle_api.modern().nn
    direction = "bidirectional" if "bias_ih_l0_reverse" in inputs else "forward"
    layer = (nn.LSTM if "c0" in inputs else nn.GRU)(*_sizes(inputs), direction, time_major=True)
    load_parameters(layer, inputs, recurrent.weight_names(inputs))
    layer.eval()
    return layer


def _eager(ours: bool, inputs: Arrays, train: bool) -> Model:
    model = Eager(partial(_call, _layer(ours, inputs)), {}, inputs, train, others=_names(inputs))
    if ours:
        model.step()
        model.path = paddle_api.kernels().last_path()
    return model


def _exported(ours: bool, inputs: Arrays) -> Model:
    class Served(paddle_api.modern().nn.Layer):  # type: ignore[misc]
        def forward(self, x: Any, h0: Any, c0: Any = None) -> Any:
            out, last = self.layer(x, h0 if c0 is None else (h0, c0))
            return (out, last) if c0 is None else (out, last[0], last[1])

    model = Served()
    model.layer = _layer(ours, inputs)
    return Exported(model, inputs, {"x": (0, 1), "h0": (1,), "c0": (1,)}, ("out", "h", "c"))


def _torch(inputs: Arrays, train: bool) -> Model:
    import torch

    from rnnbench_workloads.runners.peer import DEVICE, Torch, tensor

    kind: Any = torch.nn.LSTM if "c0" in inputs else torch.nn.GRU
    layer = kind(*_sizes(inputs), bidirectional="bias_ih_l0_reverse" in inputs).to(DEVICE).eval()
    layer.load_state_dict({name: tensor(inputs[name]) for name in recurrent.weight_names(inputs)})
    return Torch(partial(_call, layer), {}, inputs, train, (), _names(inputs))


def _workload(cell: str) -> Workload:
    def on_paddle(ours: bool) -> Implementation:
        run, export = partial(_eager, ours), partial(_exported, ours)
        return Implementation(run, phases=["forward"], kernels=ours, export=export)

    onnx = Deferred("rnnbench_workloads.bilstm.onnx")
    return Workload(
        name=f"serve_{cell}",
        summary=f"one sequence, or one step of a stream, through a {cell.upper()}",
        sizes={size: {"batch": 1} for size in ("tiny", "standard", "large")},
        variants=tuple(SHAPES),
        inputs=partial(_inputs, cell),
        reference=lambda inputs, train: recurrent.forward(cell, widen(inputs)),
        implementations={
            "eager": on_paddle(ours=False),
            "fixed": on_paddle(ours=True),
            "torch": Implementation(_torch, "torch", ["forward"]),
            "onnx": Implementation(onnx, "onnxruntime", ["forward"]),
        },
    )


LSTM, GRU = _workload("lstm"), _workload("gru")
