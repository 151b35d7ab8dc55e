from __future__ import annotations

from typing import Any

import numpy as np

from rnnbench_workloads.declare import Arrays, Cause, Fault, Remedy, Sign, on_kernels
from rnnbench_workloads.modes.graph import Graph
from rnnbench_workloads.paddle_api import fixed, paddle

INPUTS = {"a": np.ones(1, np.float32), "b": np.full(1, 2, np.float32)}


def advance(a: Any, b: Any, control: bool) -> tuple[Any, Any]:
    total = a + b
    return total, b + a if control else total


def expected(control: bool) -> Arrays:
    a, b = advance(*advance(INPUTS["a"], INPUTS["b"], control), control)
    return {"a + 10b": a + 10 * b}


def in_static(control: bool, returned: Any = lambda a, b: (a, b)) -> Arrays:
    graph = Graph(INPUTS)
    with graph.building():
        _, a, b = paddle.static.nn.while_loop(
            lambda t, a, b: t < 2,
            lambda t, a, b: [t + 1, *returned(*advance(a, b, control))],
            [paddle.zeros([1], "int64"), graph.data("a"), graph.data("b")],
        )
        graph.fetches.update({"a + 10b": a + 10 * b})
    return graph.run()


def in_fixed(control: bool) -> Arrays:
    graph = Graph(INPUTS)
    with graph.building():
        _, (a, b) = fixed.dynamic_rnn(
            lambda x, memory: (x, advance(memory[0], memory[1], control)),
            paddle.zeros([1, 2, 1]),
            (graph.data("a"), graph.data("b")),
        )
        graph.fetches.update({"a + 10b": a + 10 * b})
    return graph.run()


def kept_apart(first: Any, second: Any) -> Any:
    import paddle

    return first, paddle.assign(second)


FAULT = Fault(
    name="while_aliased_state",
    hits="A while_loop that returns one tensor as two variables",
    harm="the results are wrong",
    guards="A while_loop body may return one tensor as two of its variables.",
    symptom="In most processes, but not all, one variable is updated in place under the other.",
    cause=Cause(
        "while",
        "paddle/fluid/pir/transforms/general/inplace_pass.cc",
        "GetInplaceOps",
        "A tensor returned twice by the body makes two of the loop's results share memory. The "
        "in-place pass takes them for separate tensors, and lets a later operator overwrite one "
        "while the other is still needed.",
    ),
    remedy="Return a copy as the second variable.",
    control="the sum computed twice",
    expected=expected,
    implementations={"static": in_static, "fixed": on_kernels(in_fixed)},
    varies=True,
    remedies={"static": Remedy(kept_apart, lambda code: in_static(False, code))},
    signs=[Sign("graph", "loop")],
)
