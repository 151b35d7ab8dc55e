from __future__ import annotations

from typing import Any

from rnnbench_workloads.declare import Cause, Fault, Sign, Trigger
from rnnbench_workloads.families import Example

EXAMPLE = Example(
    "tables", {"optimizer": "Momentum", "tuning": "rescale_grad"}, control={"tuning": ""}
)


def with_scaled_rate(
    learning_rate: float, rescale_grad: float, weight_decay: float = 0.0, **others: Any
) -> Any:
    """In place of Momentum. With a scheduler, scale that scheduler's own rate."""
    import paddle

    decay = weight_decay / rescale_grad
    return paddle.optimizer.Momentum(learning_rate * rescale_grad, weight_decay=decay, **others)


FAULT = Fault(
    name="momentum_rescale",
    hits="Momentum with rescale_grad",
    harm="the factor is ignored",
    guards="Momentum multiplies each gradient by rescale_grad.",
    symptom="On a CPU the argument is ignored, and nothing is said.",
    cause=Cause(
        "momentum",
        "paddle/phi/kernels/impl/momentum_kernel_impl.h",
        "MomentumDenseImpl",
        "The CPU branch for dense gradients never passes rescale_grad to the code that does the "
        "update. The GPU and sparse branches do.",
    ),
    remedy="Multiply the learning rate by it instead.",
    control="no rescale_grad",
    remedies=EXAMPLE.remedy(with_scaled_rate, "paddle.optimizer.Momentum", "with_scaled_rate"),
    triggers=[Trigger("tables", lambda o: o["tuning"] == "rescale_grad", apart=True)],
    signs=[Sign("update", "Momentum, rescaled")],
    **EXAMPLE.case(),
)
