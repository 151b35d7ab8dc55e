from __future__ import annotations

from rnnbench_workloads.declare import Cause, Fault, Sign, Trigger
from rnnbench_workloads.families import Example
from rnnbench_workloads.faults.remedies import zeroed_from
from rnnbench_workloads.models.snippet import in_full_graph

EXAMPLE = Example(
    "indexing",
    {"snippet": "write a slice", "mode": "to_static"},
    control={"snippet": "write a tensor"},
)


FAULT = Fault(
    name="converted_write",
    hits="Writing a number to a slice under to_static, as in y[n, k:] = 0",
    harm="the gradient is wrong",
    guards="What was overwritten gets no gradient.",
    symptom="The values are right, and the gradient passes as if nothing had been written.",
    cause=Cause(
        "set_value_grad",
        "paddle/phi/ops/yaml/inconsistent/static_backward.yaml",
        "set_value_grad",
        "The static graph's backward rule for writing a constant passes the whole gradient "
        "through unchanged. Unlike the eager rule, it is not given the slice, so it cannot zero "
        "the written places.",
    ),
    remedy="Make a new tensor with paddle.where.",
    control="a tensor is written, and not a number",
    remedies=EXAMPLE.remedy(zeroed_from, r"z\[1, 2:\] = 0", "z = zeroed_from(z, 1, 2)"),
    triggers=[Trigger("indexing", in_full_graph("write a slice"), apart=True)],
    signs=[Sign("converted", "writes", "grad .*")],
    **EXAMPLE.case(),
)
