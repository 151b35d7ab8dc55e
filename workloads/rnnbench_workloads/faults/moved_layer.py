from __future__ import annotations

from functools import partial
from typing import Any

from rnnbench_workloads import paddle_api
from rnnbench_workloads.declare import Arrays, Fault, Remedy, on_kernels, upstream
from rnnbench_workloads.families import FAMILIES, Example
from rnnbench_workloads.models import layer
from rnnbench_workloads.modes.helpers import load_weights
from rnnbench_workloads.paddle_api import fixed, paddle

TWO_LAYERS = Example("layers", {"layers": 2, "dtype": "float64"}, control={})
_OPTIONS = FAMILIES["layers"].complete({"layers": 2})
WEIGHTS, X = layer.first_weights(_OPTIONS), layer.given_batch(_OPTIONS, 0)["x"]


def rebuild_in(dtype: str, make: Any, layer: Any) -> Any:
    """`make` builds a new layer like `layer`."""
    import paddle

    before = paddle.get_default_dtype()
    paddle.set_default_dtype(dtype)  # or, for another device, paddle.set_device
    moved = make()
    paddle.set_default_dtype(before)
    moved.set_state_dict({k: v.astype(dtype) for k, v in layer.state_dict().items()})
    return moved


def move_with_to(dtype: str, make: Any, layer: Any) -> Any:
    paddle_api.require("nn.Layer.to")
    layer.to(dtype=dtype)
    return layer


def run_moved(move: Any, nn: Any = None) -> Arrays:
    make = partial((nn or paddle.nn).LSTM, 2, 3, 2, time_major=True)
    lstm = make()
    load_weights(lstm, WEIGHTS)
    return {"out": move("float64", make, lstm)(paddle.to_tensor(X.astype("f8")))[0].numpy()}


FAULT = Fault(
    name="moved_layer",
    hits="An LSTM, GRU or SimpleRNN after layer.to(...)",
    guards="An LSTM, GRU or SimpleRNN still runs after layer.to(dtype=...) or layer.to(device).",
    symptom="The move, or the next call, raises an internal error.",
    remedy="Build the layer with that type or on that device, and load the weights into it.",
    control="a layer built in float64",
    reports=upstream(65546),
    expected=lambda control: {"out": TWO_LAYERS.expected(False)["out"]},
    implementations={
        "eager": lambda control: run_moved(rebuild_in if control else move_with_to),
        "fixed": on_kernels(
            lambda control: run_moved(rebuild_in if control else move_with_to, fixed)
        ),
    },
    remedies={"eager": Remedy(rebuild_in, run_moved)},
)
