from __future__ import annotations

from rnnbench_workloads.declare import Fault, Sign, Trigger
from rnnbench_workloads.families import Example
from rnnbench_workloads.faults.remedies import DENSE, dense_table
from rnnbench_workloads.models.table import is_sparse_under

EXAMPLE = Example("tables", {"sparse": True, "optimizer": "AdamW"}, control={"sparse": False})


FAULT = Fault(
    name="sparse_adamw",
    hits="AdamW on an Embedding with sparse=True",
    harm="the update is wrong",
    guards="AdamW updates an Embedding made with sparse=True.",
    symptom="The step crashes, or Paddle raises an internal error.",
    remedy="Use sparse=False.",
    control="a dense Embedding",
    undefined=True,
    remedies=EXAMPLE.remedy(dense_table, *DENSE),
    triggers=[Trigger("tables", lambda o: is_sparse_under(o, "AdamW"), apart=True)],
    signs=[Sign("update", "AdamW, sparse", loud=True)],
    **EXAMPLE.case(fixed=True),
)
