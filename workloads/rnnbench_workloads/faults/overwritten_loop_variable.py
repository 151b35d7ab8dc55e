from __future__ import annotations

import numpy as np

from rnnbench_workloads.declare import Arrays, Fault, Sign, on_kernels
from rnnbench_workloads.modes.graph import Graph
from rnnbench_workloads.paddle_api import fixed, paddle
from rnnbench_workloads.reference.arrays import finite_differences, random_inputs

INPUTS = random_inputs(1, x=(1, 2), y=(1, 2), d_out=(1, 2))


def expected(control: bool) -> Arrays:
    return finite_differences(lambda v: {"out": np.tanh(v["x"])}, INPUTS, ["x"])


def in_static(control: bool) -> Arrays:
    graph = Graph(INPUTS)
    with graph.building():
        x = graph.leaf("x")
        _, y = paddle.static.nn.while_loop(
            lambda t, y: t < (1 if control else 3),
            lambda t, y: [t + 1, paddle.tanh(x)],
            [paddle.zeros([1], "int64"), graph.leaf("y") * 1],
        )
        graph.differentiate(out=y)
    return graph.run()


def in_fixed(control: bool) -> Arrays:
    graph = Graph(INPUTS)
    with graph.building():
        x, passes = graph.leaf("x"), paddle.zeros([1, 1 if control else 3, 1])
        _, y = fixed.dynamic_rnn(lambda t, y: (t, paddle.tanh(x)), passes, graph.leaf("y"))
        graph.differentiate(out=y)
    return graph.run()


FAULT = Fault(
    name="overwritten_loop_variable",
    hits="A while_loop variable that each pass overwrites",
    harm="its gradient is many times too large",
    guards="A while_loop variable that each pass overwrites gets the gradient of the last pass "
    "only.",
    symptom="Every pass adds its gradient, so the result is too large by the number of passes.",
    remedy="",
    control="a single pass",
    reports=("https://github.com/PaddlePaddle/Paddle/pull/60328",),
    expected=expected,
    implementations={"static": in_static, "fixed": on_kernels(in_fixed)},
    signs=[Sign("gradient", "graph, loop, too large")],
)
