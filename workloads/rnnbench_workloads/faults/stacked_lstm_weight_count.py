from __future__ import annotations

import numpy as np

from rnnbench_workloads.declare import Arrays, Fault
from rnnbench_workloads.modes.graph import FluidGraph
from rnnbench_workloads.paddle_api import paddle

WIDTH, HIDDEN = 6, 4


def expected(control: bool) -> Arrays:
    inputs = [WIDTH] if control else [WIDTH, 2 * HIDDEN]
    return {"weights": np.array(sum(2 * 4 * HIDDEN * (width + HIDDEN + 2) for width in inputs))}


def in_fluid(control: bool) -> Arrays:
    fluid, graph, layers = paddle.fluid, FluidGraph({}), 1 if control else 2
    with graph.api.program_guard(graph.main, graph.startup):
        x = fluid.data("x", [5, -1, WIDTH])
        h0, c0 = (fluid.data(name, [2 * layers, -1, HIDDEN]) for name in ("h0", "c0"))
        fluid.layers.lstm(x, h0, c0, 5, HIDDEN, layers, is_bidirec=True)
    return {"weights": np.array(graph.main.global_block().all_parameters()[0].shape[0])}


FAULT = Fault(
    name="stacked_lstm_weight_count",
    hits="fluid.layers.lstm with two bidirectional layers",
    harm="it makes too few weights",
    guards="fluid.layers.lstm with two bidirectional layers makes as many weights as cuDNN needs.",
    symptom="It makes too few, as if the second layer read one direction only.",
    remedy="",
    control="one layer",
    expected=expected,
    implementations={"fluid": in_fluid},
)
