from __future__ import annotations

from rnnbench_workloads.declare import Fault, Trigger
from rnnbench_workloads.families import Example

EXAMPLE = Example("tables", {"decay": "L1"}, control={"decay": "L2"})


FAULT = Fault(
    name="l1_decay",
    hits="L1Decay in eager mode",
    guards="An optimiser steps eagerly with L1Decay.",
    symptom="The step raises an internal error.",
    remedy="",
    control="L2Decay",
    triggers=[Trigger("tables", lambda o: o["decay"] == "L1" and o["mode"] == "eager")],
    **EXAMPLE.case(),
)
