"""`nn.LSTM`, `nn.GRU` and `nn.SimpleRNN` under every combination of their options."""

from __future__ import annotations

import inspect
from typing import Any, Sequence

import numpy as np

from rnnbench_workloads import paddle_api
from rnnbench_workloads.declare import Arrays, Expect, Unsupported
from rnnbench_workloads.reference import recurrent
from rnnbench_workloads.reference.arrays import finite_differences, normal, widen
from rnnbench_workloads.runners.once import differentiate

LAYER_OPTIONS: dict[str, Sequence[Any]] = {
    "cell": ("lstm", "gru", "tanh", "relu"),
    "layers": (1, 2, 3),
    "bidirectional": (False, True),
    "lengths": (None, "full", "ragged", "all short", "with zero"),
    "initial_states": (False, True),
    "time_major": (True, False),
    "dtype": ("float32", "float64"),
    "no_bias": ("", "bias_ih", "bias_hh", "bias_ih bias_hh"),
    "proj_size": (0, 2),
    "eval_mode": (False, True),
    "nan_padding": (False, True),
    "frozen": ("", "x", "h0", "c0", "x h0 c0", "weight_ih_l0", "weight_hh_l0", "bias_hh_l0"),
    "loss": ("out h c", "out", "h", "c", "h c"),
    "steps": (4, 1, 2, 7),
    "batch": (3, 1, 2, 7, 13),
    "width": (2, 1, 5, 70),
    "hidden": (3, 1, 17, 67),
    "seed": range(1000),
}


def layer_options(spec: Arrays) -> Arrays:
    return {name: spec.get(name, choices[0]) for name, choices in LAYER_OPTIONS.items()}


def valid(spec: Arrays) -> bool:
    o = layer_options(spec)
    if o["cell"] != "lstm" and (o["proj_size"] or o["loss"] == "c"):
        return False
    return bool(o["proj_size"] < o["hidden"])


def layer_inputs(o: Arrays) -> Arrays:
    """Time-major, whatever layout the layer is given."""
    rng, ways = np.random.RandomState(o["seed"]), 1 + o["bidirectional"]
    steps, batch, emitted = o["steps"], o["batch"], o["proj_size"] or o["hidden"]
    sizes = (o["width"], o["hidden"], o["layers"], ways, o["proj_size"])
    weights = recurrent.random_weights(rng, o["cell"], *sizes)
    made = {k: v for k, v in weights.items() if k[:7] not in o["no_bias"].split()}
    made["x"] = normal(rng, 1, steps, batch, o["width"])
    shapes = {"out": (steps, batch, ways * emitted), "h": (o["layers"] * ways, batch, emitted)}
    if o["cell"] == "lstm":
        shapes["c"] = (o["layers"] * ways, batch, o["hidden"])
    for name, shape in shapes.items():
        if name != "out":
            made[name + "0"] = normal(rng, 0.7 * o["initial_states"], *shape)
        if name in o["loss"].split():
            made["d_" + name] = normal(rng, 1, *shape)
    made = {name: value.astype(o["dtype"]) for name, value in made.items()}
    if o["lengths"]:
        ragged = np.array([steps] + [1 + n % steps for n in range(batch - 1)], np.int64)
        lengths = {
            "full": np.full_like(ragged, steps),
            "ragged": ragged,
            "all short": np.minimum(ragged, max(steps - 1, 1)),
            "with zero": np.append(ragged[:-1], 0),
        }[o["lengths"]]
        made["lengths"] = np.roll(lengths, o["seed"])
        if o["nan_padding"]:
            made["x"][np.arange(steps)[:, None] >= made["lengths"]] = np.nan
    return made


def needing_gradients(o: Arrays, inputs: Arrays) -> list[str]:
    names = ["x", *(["h0", "c0"] if o["initial_states"] else []), *recurrent.weight_names(inputs)]
    return [name for name in names if name in inputs and name not in o["frozen"].split()]


def with_rounding(o: Arrays, found: Arrays) -> Arrays:
    # With so few elements, a whole tensor can cancel to far below the terms that made it.
    slack = 2e-6 if o["dtype"] == "float32" else 1e-9
    return {name: Expect(value, slack, dtype=o["dtype"]) for name, value in found.items()}


def expected_by_hand(spec: Arrays) -> Arrays:
    o = layer_options(spec)
    inputs = layer_inputs(o)
    found = recurrent.forward_and_backward(o["cell"], widen(inputs))
    wanted = ["out", "h", "c", *("grad " + name for name in needing_gradients(o, inputs))]
    return with_rounding(o, {name: found[name] for name in wanted if name in found})


def expected_by_differences(spec: Arrays) -> Arrays:
    o = layer_options(spec)
    inputs = layer_inputs(o)
    wrt = needing_gradients(o, inputs)
    return with_rounding(
        o, finite_differences(lambda v: recurrent.forward(o["cell"], v), inputs, wrt)
    )


def make_layer(o: Arrays, inputs: Arrays, implementation: str) -> tuple[Any, Arrays]:
    """Return the layer, with the weights of `inputs`, and those weights by name."""
    paddle = paddle_api.modern()
    paddle.set_default_dtype(o["dtype"])
    nn = paddle_api.kernels() if implementation == "fixed" else paddle.nn
    kind = {"lstm": nn.LSTM, "gru": nn.GRU}.get(o["cell"], nn.SimpleRNN)
    extra: Arrays = {name + "_attr": False for name in o["no_bias"].split()}
    if o["cell"] == "relu":
        extra["activation"] = "relu"
    if o["proj_size"]:
        extra["proj_size"] = o["proj_size"]
        if "proj_size" not in inspect.signature(kind.__init__).parameters:
            raise Unsupported("this build's LSTM has no proj_size")
    direction = "bidirectional" if o["bidirectional"] else "forward"
    layer = kind(
        o["width"], o["hidden"], o["layers"], direction, time_major=o["time_major"], **extra
    )
    weights = {}
    for name in recurrent.weight_names(inputs):
        # Through the cells: the layer's own names slip when there are not four weights to a cell.
        role, _, place = name.partition("_l")
        cells = list(layer[int(place[0])].children())
        weights[name] = getattr(cells[place.endswith("reverse")], role)
        weights[name].set_value(inputs[name])
    return layer, weights


def run_layer(spec: Arrays, implementation: str) -> Arrays:
    paddle, o = paddle_api.modern(), layer_options(spec)
    inputs = layer_inputs(o)
    layer, tensors = make_layer(o, inputs, implementation)
    tensors.update(
        {k: paddle.to_tensor(inputs[k]) for k in ("x", "h0", "c0", "lengths") if k in inputs}
    )
    wrt = {name: tensors[name] for name in needing_gradients(o, inputs)}
    for name, tensor in tensors.items():
        tensor.stop_gradient = name not in wrt
    if o["eval_mode"]:
        layer.eval()

    def layout(tensor: Any) -> Any:
        return tensor if o["time_major"] else paddle.transpose(tensor, [1, 0, 2])

    states = (tensors["h0"], tensors["c0"]) if o["cell"] == "lstm" else tensors["h0"]
    out, last = layer(
        layout(tensors["x"]), states if o["initial_states"] else None, tensors.get("lengths")
    )
    outputs = {"out": layout(out), **dict(zip("hc", last if o["cell"] == "lstm" else [last]))}
    found = differentiate(outputs, wrt, inputs)
    # No gradient is as good as zeros, for a weight that the loss does not depend on.
    return {k: np.zeros_like(inputs[k[5:]]) if v is None else v for k, v in found.items()}
