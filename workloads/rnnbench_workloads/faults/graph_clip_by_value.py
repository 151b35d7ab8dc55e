from __future__ import annotations

from typing import Any

from rnnbench_workloads.declare import Fault, Trigger
from rnnbench_workloads.families import Example

EXAMPLE = Example("tables", {"mode": "static", "clip": "value"}, control={"clip": ""})


def minimize_with_clipping(optimizer: Any, loss: Any, limit: float) -> None:
    import paddle

    pairs = optimizer.backward(loss)  # of an optimizer with no grad_clip
    optimizer.apply_gradients([(p, paddle.clip(grad, -limit, limit)) for p, grad in pairs])


FAULT = Fault(
    name="graph_clip_by_value",
    hits="ClipGradByValue in a static graph",
    guards="An optimiser with ClipGradByValue can be added to a static graph.",
    symptom="minimize raises NotImplementedError, with no message.",
    remedy="Clip each gradient yourself, between backward and apply_gradients.",
    control="no clipping",
    remedies=EXAMPLE.remedy(
        minimize_with_clipping,
        r", grad_clip=.*(\n +).*",
        r")\1minimize_with_clipping(optimizer, loss, 1.2)",
    ),
    triggers=[
        Trigger(
            "tables",
            lambda o: o["mode"] == "static" and o["clip"] in ("value", "range"),
            apart=True,
        )
    ],
    **EXAMPLE.case(),
)
