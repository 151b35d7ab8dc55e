from __future__ import annotations

from rnnbench_workloads.declare import Fault, Sign, Trigger
from rnnbench_workloads.families import Example
from rnnbench_workloads.faults.remedies import DENSE, dense_table

EXAMPLE = Example("tables", {"mode": "to_static", "sparse": True}, control={"sparse": False})


FAULT = Fault(
    name="sparse_to_static",
    hits="An Embedding with sparse=True under to_static",
    harm="it never learns",
    explains=["sparse_bpr/to_static/train"],
    guards="An Embedding made with sparse=True is trained under to_static.",
    symptom="The Embedding gets no gradient and never moves, and nothing is said.",
    remedy="Use sparse=False under to_static.",
    control="a dense Embedding",
    remedies=EXAMPLE.remedy(dense_table, *DENSE),
    triggers=[Trigger("tables", lambda o: o["sparse"] and o["mode"] == "to_static")],
    signs=[Sign("converted", "sparse", "grad .*", decisive=True)],
    **EXAMPLE.case(fixed=True),
)
