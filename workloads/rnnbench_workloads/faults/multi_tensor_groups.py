from __future__ import annotations

from rnnbench_workloads.declare import Fault, Trigger
from rnnbench_workloads.families import Example

EXAMPLE = Example(
    "tables",
    {"optimizer": "Momentum", "tuning": "use_multi_tensor", "rate": "by group"},
    control={"tuning": ""},
)


FAULT = Fault(
    name="multi_tensor_groups",
    hits="use_multi_tensor with parameter groups",
    harm="some groups never move",
    guards="With use_multi_tensor, an optimiser updates every parameter group once.",
    symptom="One group is updated wrongly and another not at all, and nothing is said.",
    remedy="",
    control="use_multi_tensor=False",
    triggers=[
        Trigger("tables", lambda o: o["tuning"] == "use_multi_tensor" and "group" in o["rate"])
    ],
    **EXAMPLE.case(),
)
