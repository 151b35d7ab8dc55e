from __future__ import annotations

import numpy as np

from rnnbench_workloads.declare import Arrays, Fault, Implementation
from rnnbench_workloads.modes.graph import FluidGraph
from rnnbench_workloads.paddle_api import paddle
from rnnbench_workloads.reference import recurrent
from rnnbench_workloads.reference.arrays import random_inputs, widen

WEIGHTS = recurrent.random_weights(np.random.RandomState(0), "lstm", 3, 4, 1, 1)
INPUTS = random_inputs(1, x=(2, 2, 3), h0=(1, 2, 4), c0=(1, 2, 4), d_out=(2, 2, 4))
ORDER = ("weight_ih_l0", "weight_hh_l0", "bias_ih_l0", "bias_hh_l0")  # in cuDNN's one parameter


def expected(control: bool) -> Arrays:
    found = recurrent.forward_and_backward("lstm", widen({**WEIGHTS, **INPUTS}))
    flat = np.concatenate([found["grad " + name].ravel() for name in ORDER])
    return {"out": found["out"], **({} if control else {"grad flat": flat})}


def in_fluid(control: bool) -> Arrays:
    layers, flat = paddle.fluid.layers, np.concatenate([WEIGHTS[k].ravel() for k in ORDER])
    graph = FluidGraph({**INPUTS, "flat": flat})
    with graph.building():
        x, h0, c0 = (graph.data(name) for name in ("x", "h0", "c0"))
        out, _, _ = layers.lstm(x, h0, c0, 2, 4, 1, is_test=control)
        graph.parameter("flat", graph.main.global_block().all_parameters()[0])
        graph.fetches.update(out=out) if control else graph.differentiate(out=out)
    return graph.run()


FAULT = Fault(
    name="cudnn_wrapper_training",
    hits="Training fluid.layers.lstm on a GPU",
    guards="fluid.layers.lstm, which wraps cudnn_lstm, trains on a GPU.",
    symptom="It passes one flat weight where the operator reads a list, and the process dies.",
    remedy="",
    control="inference",
    expected=expected,
    implementations={"fluid": Implementation(in_fluid, gpu_only=True)},
    undefined=True,
)
