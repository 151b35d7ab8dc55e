from __future__ import annotations

from rnnbench_workloads.declare import Fault, Trigger
from rnnbench_workloads.families import Example

EXAMPLE = Example("saving", {"snippet": "export two methods"}, control={"snippet": "export"})


FAULT = Fault(
    name="exported_methods",
    hits="jit.save of a layer that has another converted method besides forward",
    guards="Each converted method is saved in a file of its own.",
    symptom="forward is saved under the other method's name, so jit.load finds no model.",
    remedy="",
    control="one method",
    triggers=[Trigger("saving", lambda o: "two methods" in o["snippet"], apart=True)],
    **EXAMPLE.case(),
)
