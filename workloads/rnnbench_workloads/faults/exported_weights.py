from __future__ import annotations

from rnnbench_workloads.declare import Fault, Trigger
from rnnbench_workloads.families import Example

EXAMPLE = Example("saving", {"snippet": "weights of an export"}, control={"snippet": "export"})


FAULT = Fault(
    name="exported_weights",
    hits="paddle.load of what jit.save wrote",
    guards="paddle.load gives the weights of an exported model, as its documentation says.",
    symptom="It looks for a file of the old format, and says that the model does not exist.",
    remedy="",
    control="jit.load in place of paddle.load",
    triggers=[Trigger("saving", lambda o: o["snippet"] == EXAMPLE.spec["snippet"], apart=True)],
    **EXAMPLE.case(),
)
