from __future__ import annotations

from rnnbench_workloads.declare import Fault, Trigger
from rnnbench_workloads.families import Example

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
    triggers=[
        Trigger(
            "control_flow",
            lambda o: (
                (o["snippet"], o["mode"], o["full_graph"]) == ("nested branches", "to_static", True)
            ),
        )
    ],
    **EXAMPLE.case(),
)
