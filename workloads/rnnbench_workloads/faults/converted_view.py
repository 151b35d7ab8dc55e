from __future__ import annotations

from rnnbench_workloads.declare import Cause, Fault, Sign, Trigger, upstream
from rnnbench_workloads.families import Example
from rnnbench_workloads.faults.remedies import zeroed_from

EXAMPLE = Example(
    "indexing",
    {"snippet": "write through a view", "mode": "to_static"},
    control={"snippet": "write a tensor"},
)


FAULT = Fault(
    name="converted_view",
    hits="A write to memory that a view shares, under to_static",
    harm="the values are wrong",
    guards="A converted function gives the values that it gives eagerly.",
    symptom="A graph has no views, so the write reaches only one of the two tensors.",
    cause=Cause(
        "set_value_",
        "python/paddle/jit/dy2static/program_translator.py",
        "check_view_api_used_by_inplace",
        "In a static graph the first index makes a copy, not a view, and the write lands in "
        "that copy. The check that refuses in-place writes to views exempts set_value, so no "
        "error is raised.",
    ),
    remedy="Make a new tensor with paddle.where.",
    control="a write to the tensor itself",
    reports=upstream(79147),
    remedies=EXAMPLE.remedy(zeroed_from, r"z\[1\]\[2:\] = 0", "z = zeroed_from(z, 1, 2)"),
    triggers=[
        Trigger(
            "indexing", lambda o: "view" in o["snippet"] and o["mode"] == "to_static", apart=True
        )
    ],
    signs=[Sign("converted", "writes", "output.*")],
    **EXAMPLE.case(),
)
