from __future__ import annotations

import numpy as np

from rnnbench_workloads import paddle_api
from rnnbench_workloads.declare import Arrays, Fault
from rnnbench_workloads.reference.arrays import finite_differences, random_inputs
from rnnbench_workloads.reference.recurrent import sigmoid
from rnnbench_workloads.runners.graph import Graph


def one_step(control: bool) -> Arrays:
    return random_inputs(1, gates=(1, 8), d_h=(1, 2), **({} if control else {"d_c": (1, 2)}))


def expected(control: bool) -> Arrays:
    def model(v: Arrays) -> Arrays:
        candidate, opening, _, showing = np.split(v["gates"], 4, axis=1)
        c = sigmoid(opening) * np.tanh(candidate)
        return {"h": sigmoid(showing) * np.tanh(c), "c": c}

    return finite_differences(model, one_step(control), ["gates"])


def in_fluid(control: bool) -> Arrays:
    layers, graph = paddle_api.fluid().layers, Graph(one_step(control), legacy=True)
    with graph.building():
        h, c = layers.dynamic_lstm(graph.leaf("gates", 0, lengths=[1]), 8, use_peepholes=False)
        graph.differentiate(h=h, c=c)
    return graph.run()


FAULT = Fault(
    name="cell_state_gradient",
    guards="A loss that uses dynamic_lstm's cell states sends its gradient back through them.",
    symptom="Only the gradient of the hidden states is used, and nothing is said. An encoder that "
    "hands its last cell state to a decoder is trained wrongly.",
    remedy="Use paddle.nn.LSTM.",
    control="a loss on the hidden states only",
    expected=expected,
    implementations={"fluid": in_fluid},
)
