from __future__ import annotations

from rnnbench_workloads.declare import Fault, Sign, Trigger
from rnnbench_workloads.families import Example
from rnnbench_workloads.models.snippet import in_full_graph

EXAMPLE = Example(
    "control_flow", {"snippet": "break", "mode": "to_static"}, control={"mode": "eager"}
)

FAULT = Fault(
    name="converted_break",
    hits="A break on a tensor in a loop of varying length, under to_static",
    harm="the gradients are wrong",
    guards="A converted loop that breaks has the gradients that it has eagerly.",
    symptom="They are wrong, and nothing is said.",
    remedy="",
    control="eager mode",
    triggers=[Trigger("control_flow", in_full_graph("break"))],
    signs=[Sign("converted", "branch, loop", "grad .*")],
    **EXAMPLE.case(),
)
