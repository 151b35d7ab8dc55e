from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from rnnbench_workloads.declare import Arrays, Fault, Remedy
from rnnbench_workloads.modes.graph import FluidGraph
from rnnbench_workloads.paddle_api import paddle
from rnnbench_workloads.reference.arrays import finite_differences, random_inputs
from rnnbench_workloads.reference.recurrent import sigmoid


def one_step(control: bool) -> Arrays:
    hidden = 7 if control else 8
    return random_inputs(1, gates=(1, 4 * hidden), d_h=(1, hidden))


def expected(control: bool) -> Arrays:
    def model(v: Arrays) -> Arrays:
        candidate, opening, _, showing = np.split(v["gates"], 4, axis=1)
        return {"h": sigmoid(showing) * np.tanh(sigmoid(opening) * np.tanh(candidate))}

    return finite_differences(model, one_step(control), ["gates"])


def run_lstm(lstm: Any, control: bool = False) -> Arrays:
    graph = FluidGraph(one_step(control))
    with graph.building():
        gates = graph.sequences("gates", [1])
        h, _ = lstm(gates, gates.shape[1])
        graph.differentiate(h=h)
    return graph.run()


def in_fluid(control: bool) -> Arrays:
    return run_lstm(partial(paddle.fluid.layers.dynamic_lstm, use_peepholes=False), control)


def lstm_in_float64(gates: Any, size: int) -> Any:
    from paddle.fluid import layers

    wide = layers.cast(gates, "float64")
    states = layers.dynamic_lstm(wide, size, use_peepholes=False, dtype="float64")
    return [layers.cast(state, "float32") for state in states]


FAULT = Fault(
    name="vectorised_lstm_gradient",
    hits="dynamic_lstm on a CPU, at a hidden size that is a multiple of 8",
    harm="only the output gate is trained",
    explains=["bilstm/fluid/train", "bilstm/fluid/train/ragged"],
    guards="dynamic_lstm's gradients are right whatever its hidden size.",
    symptom="On a CPU, in float32, a hidden size that is a multiple of 8 takes an AVX kernel. Its "
    "backward pass drops the gradient that reaches the cell from the output, so only the output "
    "gate is trained, and nothing is said.",
    remedy="Run that layer in float64.",
    control="a hidden size of 7",
    expected=expected,
    implementations={"fluid": in_fluid},
    remedies={"fluid": Remedy(lstm_in_float64, run_lstm)},
)
