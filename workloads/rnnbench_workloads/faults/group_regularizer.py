from __future__ import annotations

from typing import Any

from rnnbench_workloads.declare import Cause, Fault, Sign, Trigger
from rnnbench_workloads.families import Example

EXAMPLE = Example(
    "tables", {"rate": "by group", "decay": "on the table"}, control={"rate": "constant"}
)


def group_with_its_decay(weight: Any) -> Any:
    return {"params": [weight], "weight_decay": weight.regularizer}


FAULT = Fault(
    name="group_regularizer",
    hits="A parameter with its own regularizer, in a parameter group",
    harm="it does not decay",
    guards="A parameter keeps its ParamAttr's regularizer in an optimiser's parameter group.",
    symptom="The group overwrites it, so the parameter does not decay, and nothing is said.",
    cause=Cause(
        "paddle.optimizer.Optimizer",
        "python/paddle/optimizer/optimizer.py",
        "Optimizer._add_param_group",
        "Adding a group overwrites each parameter's regularizer with the group's weight decay, "
        "even when the group has none.",
    ),
    remedy="Give the regularizer to the group as well.",
    control="a plain list of parameters",
    remedies=EXAMPLE.remedy(
        group_with_its_decay,
        r"'params': \[(model.table.weight)\]",
        r"**group_with_its_decay(\1)",
    ),
    triggers=[
        Trigger(
            "tables", lambda o: (o["rate"], o["decay"]) == ("by group", "on the table"), apart=True
        )
    ],
    signs=[Sign("update", "lost regularizer", decisive=True)],
    **EXAMPLE.case(),
)
