from __future__ import annotations

from typing import Any

import numpy as np

from rnnbench_workloads.declare import Arrays, Cause, Fault, Remedy, Sign, Trigger
from rnnbench_workloads.modes.graph import Graph
from rnnbench_workloads.modes.helpers import use_onednn
from rnnbench_workloads.paddle_api import paddle
from rnnbench_workloads.reference.arrays import random_inputs


def batch(control: bool) -> Arrays:
    rows = 2 if control else 3
    return random_inputs(1, x=(rows, 3), bias=(3,), d=(rows, 3))


def add_as_it_is(x: Any, bias: Any) -> Any:
    return x + bias


def add_to_each_row(x: Any, bias: Any) -> Any:
    import paddle

    return x + paddle.tile(bias, [paddle.shape(x)[0], 1])


def bias_gradient(add: Any, control: bool = False) -> Arrays:
    use_onednn()
    graph = Graph(batch(control))
    with graph.building():
        bias = graph.leaf("bias")
        loss = paddle.sum(add(graph.leaf("x"), bias) * graph.data("d"))
        graph.fetches.update({"grad bias": paddle.static.gradients(loss, [bias])[0]})
    return graph.run()


FAULT = Fault(
    name="onednn_square_bias",
    hits="A bias as wide as the batch, under FLAGS_use_mkldnn",
    harm="its gradient is wrong",
    guards="Under FLAGS_use_mkldnn, a bias gets the right gradient whatever the batch size.",
    symptom="Where the batch size equals the width, the gradient is summed along the wrong axis, "
    "and nothing is said.",
    cause=Cause(
        "add_grad (oneDNN)",
        "paddle/phi/kernels/onednn/elementwise_grad_kernel.cc",
        "CalculateBroadcastedDims",
        "The axes to sum are found by matching sizes from the left, though broadcasting aligns "
        "from the right. A bias as wide as the batch is matched to the batch axis, so the other "
        "axis is summed.",
    ),
    remedy="Tile the bias to the batch's shape before adding it, or train with that flag off.",
    control="a batch size other than the width",
    expected=lambda control: {"grad bias": np.sum(batch(control)["d"], 0, np.float64)},
    implementations={"static": lambda control: bias_gradient(add_as_it_is, control)},
    remedies={"static": Remedy(add_to_each_row, bias_gradient)},
    triggers=[Trigger("tables", lambda o: o["mode"] == "static" and o["onednn"], apart=True)],
    signs=[Sign("gradient", "graph, onednn, square bias", decisive=True)],
)
