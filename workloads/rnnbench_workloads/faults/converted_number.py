from __future__ import annotations

from rnnbench_workloads.declare import Fault, Sign, Trigger
from rnnbench_workloads.families import Example
from rnnbench_workloads.models.snippet import in_full_graph

EXAMPLE = Example(
    "control_flow",
    {"snippet": "branch that sets a new name", "mode": "to_static"},
    control={"mode": "eager"},
)

FAULT = Fault(
    name="converted_number",
    hits="A Python float that a branch on a tensor sets, under to_static",
    harm="the result is in float64",
    guards="A float that a branch sets leaves a float32 tensor in float32.",
    symptom="It becomes a float64 tensor, and so does what is computed from it.",
    remedy="",
    control="eager mode",
    triggers=[Trigger("control_flow", in_full_graph("branch that sets a new name"))],
    signs=[Sign("converted", "branch", "output.*")],
    **EXAMPLE.case(),
)
