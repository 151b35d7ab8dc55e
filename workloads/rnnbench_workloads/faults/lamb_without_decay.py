from __future__ import annotations

from rnnbench_workloads.declare import Fault, Trigger
from rnnbench_workloads.families import Example
from rnnbench_workloads.models.family import Options

EXAMPLE = Example("tables", {"optimizer": "Lamb", "decay": "none"}, control={"decay": ""})


def meets(o: Options) -> bool:
    return bool(o["optimizer"] == "Lamb" and o["decay"] in ("none", "not on the bias"))


FAULT = Fault(
    name="lamb_without_decay",
    hits="Lamb on a parameter that does not decay",
    harm="it steps otherwise than on later releases",
    guards="Unless always_adapt is set, Lamb gives no trust ratio to a parameter that does not "
    "decay.",
    symptom="It scales that step too, as always_adapt=True does on later releases. So the same "
    "script trains differently after an upgrade.",
    remedy="",
    control="the default decay",
    triggers=[Trigger("tables", meets)],
    **EXAMPLE.case(),
)
