from __future__ import annotations

from rnnbench_workloads.declare import Fault, Trigger
from rnnbench_workloads.families import Example

EXAMPLE = Example("tables", {"optimizer": "Lamb"}, control={"optimizer": "SGD"})


FAULT = Fault(
    name="lamb_step",
    hits="Lamb",
    harm="its steps have the wrong length",
    guards="Lamb takes the step that its documentation gives.",
    symptom="Even its first step has another length, and nothing is said.",
    remedy="",
    control="SGD",
    triggers=[Trigger("tables", lambda o: o["optimizer"] == "Lamb")],
    **EXAMPLE.case(),
)
