from __future__ import annotations

from functools import partial
from typing import Any

from rnnbench_workloads.declare import Arrays, Cause, Fault, Remedy, Sign, on_kernels
from rnnbench_workloads.faults.one_cell import (
    CELL,
    cell_answer,
    run_converted,
    run_fixed_loop,
    run_with_loop,
    tanh_cell,
    unrolled_loop,
)
from rnnbench_workloads.modes.graph import Graph
from rnnbench_workloads.paddle_api import paddle


def in_to_static(control: bool) -> Arrays:
    def model(x: Any, h0: Any, w: Any, u: Any, steps: Any) -> Any:
        h = paddle.zeros([3, 2])
        for t in range(steps):
            h = tanh_cell(paddle, x[t], h, w, u)
        return h

    return run_converted(model, "last", unrolled=control)


def in_static(control: bool) -> Arrays:
    graph = Graph(CELL)
    with graph.building():
        x, w, u = graph.data("x"), graph.parameter("w"), graph.parameter("u")

        def step(t: Any, h: Any) -> list[Any]:
            return [t + 1, tanh_cell(paddle, paddle.gather(x, t)[0], h, w, u)]

        state = [paddle.zeros([1], "int64"), paddle.zeros([3, 2])]
        if control:
            for _ in CELL["x"]:
                state = step(*state)
        else:
            state = paddle.static.nn.while_loop(lambda t, h: t < len(CELL["x"]), step, state)
        graph.differentiate(last=state[1])
    return graph.run()


def graph_with_loop(loop: Any) -> Arrays:
    graph = Graph(CELL)
    with graph.building():
        x, w, u = graph.data("x"), graph.parameter("w"), graph.parameter("u")
        steps = paddle.full([1], len(CELL["x"]), "int64")
        _, h = loop(lambda x_t, h: tanh_cell(paddle, x_t, h, w, u), x, paddle.zeros([3, 2]), steps)
        graph.differentiate(last=h)
    return graph.run()


FAULT = Fault(
    name="constant_initial_state",
    hits="A graph's loop that starts from paddle.zeros",
    harm="the weights get no gradient, or a wrong one",
    guards="A cell stepped from paddle.zeros over a run-time length gives its weights gradients.",
    symptom="The loop's state inherits stop_gradient from the zeros, so the weights get no "
    "gradient "
    "or a wrong one, and nothing is said.",
    cause=Cause(
        "while",
        "paddle/fluid/pir/dialect/operator/ir/control_flow_op.cc",
        "WhileOp::Build",
        "Each loop variable and result copies stop_gradient from its starting value, before the "
        "body is traced. A state that starts as zeros stays marked as needing no gradient, even "
        "after weights feed into it.",
    ),
    remedy="Pad to a fixed length and mask the state, so that the loop unrolls.",
    control="a length known when the graph is built",
    expected=lambda control: cell_answer("last", from_zeros=True),
    implementations={
        "static": in_static,
        "to_static": in_to_static,
        "fixed": on_kernels(
            lambda control: run_fixed_loop("last", from_zeros=True, unrolled=control)
        ),
    },
    remedies={
        "static": Remedy(unrolled_loop, graph_with_loop),
        "to_static": Remedy(unrolled_loop, partial(run_with_loop, "last", True)),
    },
    signs=[
        Sign("converted", "loop", "grad .*"),
        Sign("gradient", "converted, loop"),
        Sign("gradient", "graph, loop"),
    ],
)
