from __future__ import annotations

from typing import Any

from rnnbench_workloads.declare import Cause, Fault, Sign, Trigger
from rnnbench_workloads.families import Example

EXAMPLE = Example(
    "tables",
    {"optimizer": "Adam", "tuning": "beta1", "tensor_settings": True},
    control={"tensor_settings": False},
)


def with_float_betas(kind: Any, **arguments: Any) -> Any:
    """`kind` is Adam or AdamW."""
    return kind(**{k: v.item() if k in ("beta1", "beta2") else v for k, v in arguments.items()})


FAULT = Fault(
    name="tensor_betas",
    hits="Adam or AdamW with betas that are tensors, and not the defaults",
    harm="its first steps have the wrong size",
    guards="A beta that is a tensor does what the same float does.",
    symptom="The bias correction starts from 0.9 and 0.999, whatever the betas are.",
    cause=Cause(
        "paddle.optimizer.Adam",
        "python/paddle/optimizer/adam.py",
        "Adam._add_moments_pows",
        "For a beta that is a tensor, its running power is started at the default and not at the "
        "tensor's value. AdamW has a copy of that function.",
    ),
    remedy="Give the betas as floats.",
    control="betas that are floats",
    remedies=EXAMPLE.remedy(
        with_float_betas, r"(paddle.optimizer.\w+)\(", r"with_float_betas(\1, "
    ),
    triggers=[
        Trigger(
            "tables",
            lambda o: o["tensor_settings"] and o["tuning"] in ("beta1", "beta2", "amsgrad"),
            apart=True,
        )
    ],
    signs=[Sign("update", "tensor betas")],
    **EXAMPLE.case(),
)
