from __future__ import annotations

from rnnbench_workloads.declare import Fault, Trigger
from rnnbench_workloads.families import Example

_EARLY = {"sequence": "save then load", "reload": "before the first step", "rate": "scheduled"}
EXAMPLE = Example("tables", {"optimizer": "Adam", **_EARLY}, control={"reload": ""})


FAULT = Fault(
    name="early_checkpoint",
    hits="Loading an optimiser with a schedule, saved before its first step",
    guards="Training resumes from a checkpoint that has no moments yet.",
    symptom="The first step raises, and says that the moments should be in the state.",
    remedy="",
    control="a checkpoint that is saved after a step",
    triggers=[Trigger("tables", lambda o: _EARLY.items() <= o.items())],
    **EXAMPLE.case(),
)
