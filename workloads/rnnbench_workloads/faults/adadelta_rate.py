from __future__ import annotations

from rnnbench_workloads.declare import Fault, Trigger
from rnnbench_workloads.families import Example

EXAMPLE = Example("tables", {"optimizer": "Adadelta"}, control={"optimizer": "SGD"})


FAULT = Fault(
    name="adadelta_rate",
    hits="Adadelta with a learning rate other than 1",
    harm="the rate is ignored",
    guards="Adadelta multiplies its step by the learning rate.",
    symptom="The rate is ignored, the first step is 1.41 times longer still, and nothing is said.",
    remedy="",
    control="SGD",
    triggers=[Trigger("tables", lambda o: o["optimizer"] == "Adadelta")],
    **EXAMPLE.case(),
)
