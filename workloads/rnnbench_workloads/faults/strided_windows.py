from __future__ import annotations

from rnnbench_workloads.declare import Fault, Trigger
from rnnbench_workloads.families import Example
from rnnbench_workloads.faults.remedies import windows

EXAMPLE = Example(
    "indexing",
    {"snippet": "windows side by side", "layout": "transposed"},
    control={"layout": "contiguous"},
)


FAULT = Fault(
    name="strided_windows",
    hits="Training through Tensor.unfold of a batch-first layer's output, or of any other view",
    guards="unfold has a gradient, however its tensor lies in memory.",
    symptom="The backward pass raises.",
    remedy="Stack slices instead.",
    control="a contiguous tensor",
    remedies=EXAMPLE.remedy(windows, r"x.unfold\(1, ", "windows(x, "),
    triggers=[
        Trigger(
            "indexing",
            lambda o: "windows" in o["snippet"] and o["layout"] != "contiguous",
            apart=True,
        )
    ],
    **EXAMPLE.case(),
)
