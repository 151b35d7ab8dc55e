from __future__ import annotations

from rnnbench_workloads.declare import Fault, Trigger
from rnnbench_workloads.families import Example

EXAMPLE = Example("indexing", {"snippet": "write by index"}, control={"snippet": "write a tensor"})

FAULT = Fault(
    name="index_write",
    hits="Writing a tensor to a list of steps, as in y[:, [0, 3]] = x",
    guards="The tensor is written to those steps.",
    symptom="It raises, about shapes that do not match.",
    remedy="",
    control="one step is written",
    triggers=[Trigger("indexing", lambda o: o["snippet"] == "write by index")],
    **EXAMPLE.case(),
)
