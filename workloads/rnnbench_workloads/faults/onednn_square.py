from __future__ import annotations

from typing import Any

import numpy as np

from rnnbench_workloads.declare import Arrays, Cause, Fault, Remedy, Sign
from rnnbench_workloads.modes.graph import Graph
from rnnbench_workloads.modes.helpers import use_onednn
from rnnbench_workloads.paddle_api import paddle

INPUTS = {"x": np.array([[0.5, -1.5, 2.0]], np.float32)}


def times_itself(x: Any) -> Any:
    return x * x


def squared(square: Any, control: bool = False) -> Arrays:
    if not control:
        use_onednn()
    graph = Graph(INPUTS)
    with graph.building():
        x = graph.leaf("x")
        loss = paddle.sum(square(paddle.tanh(x)))
        graph.fetches.update({"grad x": paddle.static.gradients(loss, [x])[0]})
    return graph.run()


def expected(control: bool) -> Arrays:
    squashed = np.tanh(INPUTS["x"].astype(np.float64))
    return {"grad x": 2 * squashed * (1 - squashed**2)}


FAULT = Fault(
    name="onednn_square",
    hits="paddle.square in a static graph, under FLAGS_use_mkldnn",
    harm="the gradient is wrong",
    guards="Under FLAGS_use_mkldnn, paddle.square has the right gradient in a static graph.",
    symptom="The gradient is wrong, and nothing is said. A squared error meets it.",
    cause=Cause(
        "square, after onednn_to_paddle_layout",
        "paddle/fluid/pir/transforms/general/inplace_pass.cc",
        "GetInplaceOps",
        "The conversion from oneDNN's layout shares memory with its input, but the in-place pass "
        "takes it for a copy. It lets square overwrite it, which destroys a value the backward "
        "pass still needs.",
    ),
    remedy="Multiply the tensor by itself, or train with that flag off.",
    control="oneDNN left as it was",
    expected=expected,
    implementations={"static": lambda control: squared(paddle.square, control)},
    remedies={"static": Remedy(times_itself, squared)},
    signs=[Sign("gradient", "graph, onednn, square")],
)
