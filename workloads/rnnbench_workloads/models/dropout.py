"""Dropout between the layers of a recurrent network, whose mask is read off its output.

The second layer is made diagonal and forgetful, so that an element of its first output in each
direction is zero exactly where its input was dropped.
"""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np

from rnnbench_workloads.declare import Arrays, Expect
from rnnbench_workloads.models import layer
from rnnbench_workloads.models.family import Options, completed
from rnnbench_workloads.modes.helpers import HELPERS, differentiate
from rnnbench_workloads.modes.program import Program, block
from rnnbench_workloads.paddle_api import paddle
from rnnbench_workloads.reference import recurrent
from rnnbench_workloads.reference.arrays import widen

OPTIONS: dict[str, Sequence[Any]] = {
    "mode": ("eager", "to_static"),
    "cell": ("lstm", "gru", "tanh"),
    "dropout": (0.25, 0.6),
    "bidirectional": (False, True),
    "lengths": (None, "full"),
    "after": ("", "eval", "a smaller batch", "a constant input"),  # what it has met before
    "seed": range(1000),
}
_UNITS, _SEQUENCES = 8, 200


def _layer_options(o: Options) -> Options:
    sizes = {"layers": 2, "steps": 1, "batch": _SEQUENCES, "hidden": _UNITS}
    return completed(layer.OPTIONS, {**o, **sizes})


def _revealing_inputs(o: Options) -> Arrays:
    inputs = layer.inputs_of(_layer_options(o))
    for way, end in enumerate(recurrent.suffixes(inputs)[1]):
        rows, columns = inputs["weight_ih" + end].shape
        own = np.eye(_UNITS, columns, way * _UNITS, np.float32)
        inputs["weight_ih" + end] = np.tile(own, (rows // _UNITS, 1))
        inputs["bias_ih" + end][:] = inputs["bias_hh" + end][:] = 0
    return inputs


def expected(o: Options) -> Arrays:
    rate, count = o["dropout"], _UNITS * _SEQUENCES
    chance = 3 / np.sqrt(count)  # six standard deviations, at most
    inputs = _revealing_inputs(o)
    names = ["out", "h", "grad x", *("grad " + name for name in recurrent.weight_names(inputs))]
    return {
        **{f"relative error of {name}": Expect(0.0, 1e-4) for name in names},
        "out in eval mode": recurrent.forward(o["cell"], widen(inputs))["out"],
        "share dropped": Expect(rate, chance),
        "share dropped in both of two calls": Expect(rate * rate, chance),
        "share dropped in both of two sequences": Expect(rate * rate, chance),
    }


def examine(rnn: Any, wrt: Arrays, inputs: Arrays, cell: str, rate: float, lengths: Any) -> Arrays:
    """Train twice, and compare each call with the reference under the mask that it shows."""
    masks = []
    found: Arrays = {}
    for _ in range(2):
        rnn.clear_gradients()
        wrt["x"] = paddle.to_tensor(inputs["x"], stop_gradient=False)
        out, last = rnn(wrt["x"], None, lengths)
        outputs = {"out": out, **dict(zip("hc", last if cell == "lstm" else [last]))}
        got = differentiate(outputs, wrt, inputs)
        masks.append(abs(got["out"]) < 1e-9)
        kept = {"dropout_l1": ~masks[-1] / (1 - rate)}
        right = recurrent.forward_and_backward(cell, {**widen(inputs), **kept})
        for name, value in got.items():
            error = np.linalg.norm(value - right[name]) / (np.linalg.norm(right[name]) or 1)
            key = f"relative error of {name}"
            found[key] = np.maximum(found.get(key, 0), error)
    found["share dropped"] = masks[0].mean()
    found["share dropped in both of two calls"] = (masks[0] & masks[1]).mean()
    found["share dropped in both of two sequences"] = (masks[0][:, 1:] & masks[0][:, :-1]).mean()
    return {name: float(value) for name, value in found.items()}


def program(o: Options, ours: bool = False) -> Program:
    inputs, x = _revealing_inputs(o), "paddle.to_tensor(INPUTS['x'], stop_gradient=False)"
    before = {
        "": [],
        "eval": ["rnn.eval()", f"rnn({x}, None, lengths)", "rnn.train()"],
        "a constant input": ["rnn(paddle.to_tensor(INPUTS['x']), None, lengths)"],
        "a smaller batch": [
            f"rnn(paddle.to_tensor(INPUTS['x'][:, :3]), None, {o['lengths'] and 'lengths[:3]'})"
        ],
    }
    text = block(
        "def run():",
        f"rnn = {layer.constructor(_layer_options(o), ours)}",
        f"weights = load_weights(rnn, {{k: INPUTS[k] for k in {recurrent.weight_names(inputs)}}})",
        "rnn = paddle.jit.to_static(rnn, full_graph=True)" * (o["mode"] == "to_static"),
        "lengths = " + ("paddle.to_tensor(INPUTS['lengths'])" if o["lengths"] else "None"),
        *before[o["after"]],
        f"found = examine(rnn, weights, INPUTS, {o['cell']!r}, {o['dropout']}, lengths)",
        "rnn.eval()",
        f"return {{**found, 'out in eval mode': rnn({x}, None, lengths)[0].numpy()}}",
    )
    return Program(text, {**HELPERS, "INPUTS": inputs, "examine": examine})
