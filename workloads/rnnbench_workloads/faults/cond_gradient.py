from __future__ import annotations

from rnnbench_workloads.declare import Fault, Sign, Trigger
from rnnbench_workloads.families import Example

EXAMPLE = Example(
    "control_flow",
    {"snippet": "cond, two results", "mode": "static"},
    control={"snippet": "cond, false"},
)


FAULT = Fault(
    name="cond_gradient",
    hits="A cond that returns several tensors, in a graph",
    harm="a gradient is lost",
    guards="Each result of a cond passes its gradient on.",
    symptom="One of them does not.",
    remedy="",
    control="one result",
    triggers=[
        Trigger(
            "control_flow",
            lambda o: o["snippet"] == "cond, two results" and o["mode"] != "eager",
            apart=True,
        )
    ],
    signs=[Sign("gradient", "graph, branch")],
    **EXAMPLE.case(),
)
