from __future__ import annotations

from rnnbench_workloads.declare import Fault, Trigger
from rnnbench_workloads.families import Example

EXAMPLE = Example(
    "tables", {"optimizer": "AdamW", "rate": "on the table"}, control={"rate": "constant"}
)


FAULT = Fault(
    name="adamw_parameter_rate",
    hits="AdamW on a parameter with a learning rate of its own",
    harm="it decays at the wrong rate",
    guards="AdamW decays a parameter at the rate that its ParamAttr gives it.",
    symptom="The decay takes the optimiser's rate, and nothing is said.",
    remedy="",
    control="one rate for all parameters",
    triggers=[
        Trigger("tables", lambda o: o["optimizer"] == "AdamW" and o["rate"] == "on the table")
    ],
    **EXAMPLE.case(),
)
