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
    return random_inputs(1, gates=(1, 8), d_h=(1, 2), **({} if control else {"d_c": (1, 2)}))


def expected(control: bool) -> Arrays:
    def model(v: Arrays) -> Arrays:
        candidate, opening, _, showing = np.split(v["gates"], 4, axis=1)
        c = sigmoid(opening) * np.tanh(candidate)
        return {"h": sigmoid(showing) * np.tanh(c), "c": c}

    return finite_differences(model, one_step(control), ["gates"])


def run_lstm(lstm: Any, control: bool = False) -> Arrays:
    graph = FluidGraph(one_step(control))
    with graph.building():
        h, c = lstm(graph.sequences("gates", [1]), 8)
        graph.differentiate(h=h, c=c)
    return graph.run()


def in_fluid(control: bool) -> Arrays:
    return run_lstm(partial(paddle.fluid.layers.dynamic_lstm, use_peepholes=False), control)


def written_out_lstm(gates: Any, size: int) -> Any:
    from paddle.fluid import layers

    rnn = layers.DynamicRNN()
    with rnn.block():
        from_x = rnn.step_input(gates)
        h, c = rnn.memory(shape=[size // 4]), rnn.memory(shape=[size // 4])
        candidate, i, f, o = layers.split(from_x + layers.fc(h, size), 4, 1)
        new_c = layers.sigmoid(f) * c + layers.sigmoid(i) * layers.tanh(candidate)
        new_h = layers.sigmoid(o) * layers.tanh(new_c)
        rnn.update_memory(h, new_h)
        rnn.update_memory(c, new_c)
        rnn.output(new_h, new_c)
    return rnn()


FAULT = Fault(
    name="cell_state_gradient",
    hits="A loss on the cell states of dynamic_lstm",
    harm="they send no gradient back",
    explains=["bilstm/fluid/train/ragged"],
    guards="A loss that uses dynamic_lstm's cell states sends its gradient back through them.",
    symptom="Only the gradient of the hidden states is used, and nothing is said. An encoder that "
    "hands its last cell state to a decoder is trained wrongly.",
    remedy="Write the cell out in a DynamicRNN.",
    control="a loss on the hidden states only",
    expected=expected,
    implementations={"fluid": in_fluid},
    remedies={"fluid": Remedy(written_out_lstm, run_lstm)},
)
