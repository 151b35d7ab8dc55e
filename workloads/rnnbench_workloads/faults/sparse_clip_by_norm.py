from __future__ import annotations

from rnnbench_workloads.declare import Fault, Trigger
from rnnbench_workloads.families import Example
from rnnbench_workloads.faults.remedies import DENSE, dense_table

EXAMPLE = Example("tables", {"sparse": True, "clip": "norm"}, control={"sparse": False})


FAULT = Fault(
    name="sparse_clip_by_norm",
    hits="ClipGradByNorm on an Embedding with sparse=True",
    guards="ClipGradByNorm clips the gradient of an Embedding made with sparse=True.",
    symptom="The step raises an internal error, or crashes.",
    remedy="Use sparse=False.",
    control="a dense Embedding",
    remedies=EXAMPLE.remedy(dense_table, *DENSE),
    triggers=[
        Trigger("tables", lambda o: o["sparse"] and o["clip"] == "norm" and o["mode"] != "export")
    ],
    undefined=True,
    **EXAMPLE.case(fixed=True),
)
