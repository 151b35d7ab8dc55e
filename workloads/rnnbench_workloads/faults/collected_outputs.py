from __future__ import annotations

from functools import partial
from typing import Any

from rnnbench_workloads.declare import Arrays, Cause, Fault, Remedy, Sign, on_kernels
from rnnbench_workloads.faults.one_cell import (
    cell_answer,
    run_converted,
    run_fixed_loop,
    run_with_loop,
    tanh_cell,
    unrolled_loop,
)
from rnnbench_workloads.paddle_api import paddle


def in_to_static(control: bool) -> Arrays:
    def model(x: Any, h0: Any, w: Any, u: Any, steps: Any) -> Any:
        h, outs = paddle.zeros([3, 2]), []
        for t in range(steps):
            h = tanh_cell(paddle, x[t], h, w, u)
            outs.append(h)
        return paddle.stack(outs)

    return run_converted(model, "all", unrolled=control)


FAULT = Fault(
    name="collected_outputs",
    hits="A to_static loop that appends its outputs to a list",
    harm="the weights get no gradient",
    guards="Outputs that a converted loop appends to a list pass their gradients back.",
    symptom="The outputs are right, and the gradients are lost without a word.",
    cause=Cause(
        "while",
        "paddle/fluid/pir/dialect/operator/ir/control_flow_op.cc",
        "WhileOp::Build",
        "The list becomes an empty tensor array that needs no gradient. The loop's result copies "
        "that mark before the body is traced, and writing to the array in the body does not "
        "update it.",
    ),
    remedy="Pad to a fixed length and mask the state, so that the loop unrolls.",
    control="a length known when the graph is built",
    expected=lambda control: cell_answer("all", from_zeros=True),
    implementations={
        "to_static": in_to_static,
        "fixed": on_kernels(
            lambda control: run_fixed_loop("all", from_zeros=True, unrolled=control)
        ),
    },
    remedies={"to_static": Remedy(unrolled_loop, partial(run_with_loop, "all", True))},
    signs=[Sign("converted gradient", "loop, collects", decisive=True)],
)
