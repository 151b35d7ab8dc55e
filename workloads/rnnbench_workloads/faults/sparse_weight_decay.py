from __future__ import annotations

from rnnbench_workloads.declare import Fault, Trigger
from rnnbench_workloads.families import Example
from rnnbench_workloads.faults.remedies import DENSE, dense_table

EXAMPLE = Example("tables", {"sparse": True, "decay": "float"}, control={"sparse": False})


FAULT = Fault(
    name="sparse_weight_decay",
    hits="weight_decay on an Embedding with sparse=True",
    guards="An optimiser decays an Embedding made with sparse=True.",
    symptom="The step raises an AttributeError about lod_level.",
    remedy="Use sparse=False.",
    control="a dense Embedding",
    remedies=EXAMPLE.remedy(dense_table, *DENSE),
    triggers=[Trigger("tables", lambda o: o["sparse"] and o["decay"] and o["mode"] == "eager")],
    **EXAMPLE.case(fixed=True),
)
