from __future__ import annotations

from rnnbench_workloads.declare import Fault, Trigger
from rnnbench_workloads.families import Example

EXAMPLE = Example("layers", {"sequence": "copied"}, control={"sequence": "optimiser steps"})


FAULT = Fault(
    name="copied_layer",
    hits="A deep copy of a recurrent layer",
    guards="A deep copy of an LSTM can be trained.",
    symptom="The copy raises, or the process crashes.",
    remedy="",
    control="no copy",
    triggers=[Trigger("layers", lambda o: o["sequence"] == "copied")],
    undefined=True,
    **EXAMPLE.case(),
)
