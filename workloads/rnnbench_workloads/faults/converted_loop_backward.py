from __future__ import annotations

from functools import partial
from typing import Any

from rnnbench_workloads.declare import Arrays, Fault, Remedy, Sign, Trigger, on_kernels
from rnnbench_workloads.faults.one_cell import (
    cell_answer,
    run_converted,
    run_fixed_loop,
    run_with_loop,
    tanh_cell,
    unrolled_loop,
)
from rnnbench_workloads.models.snippet import in_full_graph
from rnnbench_workloads.paddle_api import paddle

LOOPS = "for to a length", "for backwards", "range from a tensor", "while", "break", "while_loop"


def in_to_static(control: bool) -> Arrays:
    def model(x: Any, h0: Any, w: Any, u: Any, steps: Any) -> Any:
        h = h0 * 1
        for t in range(steps):
            h = tanh_cell(paddle, x[t], h, w, u)
        return h

    return run_converted(model, "last", unrolled=control)


FAULT = Fault(
    name="converted_loop_backward",
    hits="Training a to_static loop whose length varies",
    explains=["dynamic_rnn/to_static/train"],
    guards="A loop that to_static turns into a while operator can be trained.",
    symptom="The backward pass raises, because the values that the loop saved for it are gone.",
    remedy="Pad to a fixed length and mask the state, so that the loop unrolls.",
    control="a length known when the graph is built",
    expected=lambda control: cell_answer("last", from_zeros=False),
    implementations={
        "to_static": in_to_static,
        "fixed": on_kernels(
            lambda control: run_fixed_loop("last", from_zeros=False, unrolled=control)
        ),
    },
    remedies={"to_static": Remedy(unrolled_loop, partial(run_with_loop, "last", False))},
    triggers=[Trigger("control_flow", in_full_graph(*LOOPS), apart=True)],
    signs=[Sign("converted", "backward", "create_array_like", loud=True)],
)
