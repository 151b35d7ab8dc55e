from __future__ import annotations

from rnnbench_workloads.declare import Fault, Trigger
from rnnbench_workloads.families import Example
from rnnbench_workloads.models.snippet import in_full_graph

EXAMPLE = Example(
    "control_flow", {"snippet": "nested branches", "mode": "to_static"}, control={"mode": "eager"}
)

FAULT = Fault(
    name="nested_return",
    hits="A return from a nested branch on a tensor, under to_static",
    guards="A converted function may return early from a nested branch.",
    symptom="The conversion raises, saying that the branches return different types.",
    remedy="",
    control="eager mode",
    triggers=[Trigger("control_flow", in_full_graph("nested branches"))],
    **EXAMPLE.case(),
)
