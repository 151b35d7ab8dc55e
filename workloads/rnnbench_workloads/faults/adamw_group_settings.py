from __future__ import annotations

from rnnbench_workloads.declare import Fault, Trigger
from rnnbench_workloads.families import Example
from rnnbench_workloads.models.family import Options

EXAMPLE = Example(
    "tables", {"optimizer": "AdamW", "rate": "group with settings"}, control={"rate": "constant"}
)


def meets(o: Options) -> bool:
    return bool(o["optimizer"] == "AdamW" and o["rate"] == "group with settings")


FAULT = Fault(
    name="adamw_group_settings",
    hits="AdamW with a parameter group that has settings of its own",
    harm="the update is wrong",
    guards="AdamW uses the betas, epsilon and decay of each parameter group.",
    symptom="The group gets another update, and nothing is said.",
    remedy="",
    control="no groups",
    triggers=[Trigger("tables", meets)],
    **EXAMPLE.case(),
)
