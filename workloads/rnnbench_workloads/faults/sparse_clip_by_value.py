from __future__ import annotations

from rnnbench_workloads.declare import Fault, Sign, Trigger, upstream
from rnnbench_workloads.families import Example
from rnnbench_workloads.faults.remedies import DENSE, dense_table
from rnnbench_workloads.models.family import Options

EXAMPLE = Example(
    "tables", {"sparse": True, "clip": "value", "duplicates": True}, control={"sparse": False}
)


def meets(o: Options) -> bool:
    return bool(o["sparse"] and o["mode"] == "eager" and o["clip"] in ("value", "range"))


FAULT = Fault(
    name="sparse_clip_by_value",
    hits="ClipGradByValue on an Embedding with sparse=True",
    harm="the update is wrong",
    guards="ClipGradByValue clips the gradient of an Embedding made with sparse=True.",
    symptom="The step raises an internal error, or crashes.",
    remedy="Use sparse=False.",
    control="a dense Embedding",
    reports=upstream(9048),
    undefined=True,
    remedies=EXAMPLE.remedy(dense_table, *DENSE),
    triggers=[Trigger("tables", meets, apart=True)],
    signs=[Sign("update", "ClipGradByValue, sparse", loud=True)],
    **EXAMPLE.case(fixed=True),
)
