from __future__ import annotations

from typing import Any

import numpy as np

from rnnbench_workloads.declare import Arrays, Cause, Fault, Remedy, Sign
from rnnbench_workloads.modes.graph import Graph
from rnnbench_workloads.modes.helpers import use_onednn
from rnnbench_workloads.paddle_api import paddle
from rnnbench_workloads.reference.arrays import random_inputs

INPUTS = random_inputs(1, a=(2, 3), b=(2, 1))


def add_the_negative(a: Any, b: Any) -> Any:
    return a + b * -1


def difference(subtract: Any, control: bool = False) -> Arrays:
    if not control:
        use_onednn()
    graph = Graph(INPUTS)
    with graph.building():
        a, b = graph.leaf("a"), graph.leaf("b")
        gradients = paddle.static.gradients(paddle.sum(subtract(a, b)), [a, b])
        graph.fetches.update(dict(zip(("grad a", "grad b"), gradients)))
    return graph.run()


def in_static(control: bool) -> Arrays:
    return difference(lambda a, b: a - b, control)


def expected(control: bool) -> Arrays:
    return {
        "grad a": np.ones((2, 3)),
        "grad b": np.full((2, 1), -3.0),
    }


FAULT = Fault(
    name="onednn_subtract",
    hits="A subtraction in a static graph, under FLAGS_use_mkldnn",
    harm="one gradient has the wrong sign",
    guards="Under FLAGS_use_mkldnn, a - b gives b the right gradient.",
    symptom="Its sign is wrong, and nothing is said. A BPR loss subtracts in this way.",
    cause=Cause(
        "subtract_grad (oneDNN)",
        "paddle/phi/kernels/onednn/elementwise_grad_kernel.cc",
        "ElementwiseGradKernel",
        "One sign serves both operands' gradients, and it is negative only when the operands were "
        "swapped for broadcasting. Otherwise the subtracted operand's gradient is never negated.",
    ),
    remedy="Add the negative, or train with that flag off.",
    control="oneDNN left as it was",
    expected=expected,
    implementations={"static": in_static},
    remedies={"static": Remedy(add_the_negative, difference)},
    signs=[Sign("gradient", "graph, onednn, subtract", decisive=True)],
)
