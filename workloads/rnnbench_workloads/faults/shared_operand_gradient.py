from __future__ import annotations

from typing import Any

import numpy as np

from rnnbench_workloads.declare import Arrays, Fault, upstream
from rnnbench_workloads.modes.graph import FluidGraph, Graph
from rnnbench_workloads.modes.helpers import differentiate, tensors
from rnnbench_workloads.paddle_api import paddle
from rnnbench_workloads.reference.arrays import finite_differences

COLUMN = np.array([[1], [2]], np.float32)
INPUTS = {"f": COLUMN, "twin": COLUMN.copy(), "d_out": np.ones((2, 2), np.float32)}


def product(ops: Any, v: Arrays, control: bool) -> Any:
    return ops.matmul(v["f"], ops.transpose(v["twin" if control else "f"], [1, 0]))


def expected(control: bool) -> Arrays:
    return finite_differences(lambda v: {"out": product(np, v, control)}, INPUTS, ["f"])


def in_graph(ops: Any, graph: Graph, control: bool) -> Arrays:
    with graph.building():
        v = {"f": graph.parameter("f"), "twin": graph.create([2, 1], "float32")}
        graph.parameters["twin"] = v["twin"]
        graph.differentiate(out=product(ops, v, control))
    return graph.run()


def in_fluid(control: bool) -> Arrays:
    return in_graph(paddle.fluid.layers, FluidGraph(INPUTS), control)


def in_static(control: bool) -> Arrays:
    return in_graph(paddle, Graph(INPUTS), control)


def in_eager(control: bool) -> Arrays:
    v = tensors(INPUTS, "f", "twin")
    return differentiate({"out": product(paddle, v, control)}, v, INPUTS)


FAULT = Fault(
    name="shared_operand_gradient",
    hits="A tensor that is multiplied by itself",
    harm="half of its gradient is lost",
    guards="A tensor that is both operands of a product gets the sum of both gradients.",
    symptom="One use's gradient overwrites the other's.",
    remedy="",
    control="a second tensor with the same values",
    reports=upstream(11977),
    expected=expected,
    implementations={"fluid": in_fluid, "static": in_static, "eager": in_eager},
)
