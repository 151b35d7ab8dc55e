from __future__ import annotations

from rnnbench_workloads.declare import Cause, Fault, Sign, Trigger
from rnnbench_workloads.families import Example

EXAMPLE = Example(
    "tables",
    {"mode": "static", "optimizer": "ASGD", "tuning": "batch_num", "steps": 7},
    control={"tuning": ""},
)


FAULT = Fault(
    name="graph_asgd",
    hits="ASGD in a static graph",
    harm="it takes wrong steps",
    guards="In a static graph, ASGD steps by the mean of the last batch_num gradients.",
    symptom="From the second or third step on it takes other steps, and nothing is said. Run "
    "eagerly, it is right.",
    cause=Cause(
        "paddle.optimizer.ASGD",
        "python/paddle/optimizer/asgd.py",
        "ASGD._assign_accumulator_master",
        "In a graph, the advanced step count only replaces a Python reference and is never "
        "written to the stored counter. It stays at zero, so every step counts as the first and "
        "uses only the latest gradient.",
    ),
    remedy="",
    control="a batch_num of 1",
    triggers=[
        Trigger(
            "tables", lambda o: o["mode"] == "static" and o["tuning"] == "batch_num", apart=True
        )
    ],
    signs=[Sign("update", "ASGD, graph")],
    **EXAMPLE.case(),
)
