from __future__ import annotations

from rnnbench_workloads.declare import Fault, Trigger
from rnnbench_workloads.families import Example

EXAMPLE = Example("tables", {"optimizer": "RMSProp", "tuning": "centered"}, control={"tuning": ""})


FAULT = Fault(
    name="centered_rmsprop",
    hits="RMSProp with centered=True",
    guards="RMSProp steps with centered=True.",
    symptom="The step raises an internal error.",
    remedy="",
    control="centered=False",
    triggers=[Trigger("tables", lambda o: o["tuning"] == "centered" and o["mode"] == "eager")],
    **EXAMPLE.case(),
)
