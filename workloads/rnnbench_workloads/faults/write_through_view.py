from __future__ import annotations

from typing import Any

from rnnbench_workloads.declare import Cause, Fault, Sign, Trigger, upstream
from rnnbench_workloads.families import Example

EXAMPLE = Example(
    "indexing", {"snippet": "write through a view"}, control={"snippet": "write a slice"}
)


def zero_from(y: Any, sequence: int, step: int) -> None:
    y[sequence, step:] = 0  # not y[sequence][step:]


FAULT = Fault(
    name="write_through_view",
    hits="A write to memory that a view shares, as in y[n][k:] = 0",
    harm="the gradient is wrong",
    guards="After a write, gradients follow the new values, through a view as well.",
    symptom="The values are right, and the backward pass misses the write.",
    cause=Cause(
        "Tensor.__setitem__ (set_value_)",
        "paddle/fluid/pybind/eager_method.cc",
        "tensor__setitem_dygraph",
        "The write is recorded only in the gradient history of the temporary view. The base "
        "tensor shares the memory but keeps its old history, so backward never learns of the "
        "write.",
    ),
    remedy="Write to the tensor itself, with one index for all axes.",
    control="one index for both axes",
    reports=(*upstream(46338), "https://github.com/PaddlePaddle/Paddle/pull/57737"),
    remedies=EXAMPLE.remedy(zero_from, r"z\[1\]\[2:\] = 0", "zero_from(z, 1, 2)"),
    triggers=[Trigger("indexing", lambda o: "view" in o["snippet"], apart=True)],
    signs=[Sign("operator", "through a view")],
    **EXAMPLE.case(),
)
