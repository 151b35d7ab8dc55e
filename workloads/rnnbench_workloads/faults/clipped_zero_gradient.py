from __future__ import annotations

from rnnbench_workloads.declare import Fault, Trigger
from rnnbench_workloads.families import Example

EXAMPLE = Example(
    "tables", {"clip": "norm", "padding": 0, "duplicates": "all padding"}, control={"clip": ""}
)


FAULT = Fault(
    name="clipped_zero_gradient",
    hits="ClipGradByNorm on a gradient that is all zeros",
    harm="the weights become NaN",
    guards="ClipGradByNorm leaves a gradient of zeros as it is.",
    symptom="It divides by the norm, which is zero, and the weights become NaN.",
    remedy="",
    control="no clipping",
    triggers=[
        Trigger("tables", lambda o: o["clip"] == "norm" and o["duplicates"] == "all padding"),
    ],
    **EXAMPLE.case(),
)
