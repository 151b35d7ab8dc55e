from __future__ import annotations

from typing import Any

from rnnbench_workloads.declare import Cause, Fault, Sign, Trigger
from rnnbench_workloads.families import Example

EXAMPLE = Example("losses", {"loss": "log_softmax", "gap": 120}, control={"gap": 1})


def by_logsumexp(scores: Any) -> Any:
    """In place of log_softmax(scores). Cross entropy is minus this, at the label."""
    import paddle

    top = scores.max(-1, keepdim=True).detach()
    return scores - top - paddle.logsumexp(scores - top, -1, keepdim=True)


FAULT = Fault(
    name="softmax_large_gap",
    hits="log_softmax or cross_entropy on scores that are far apart",
    harm="the loss stops growing",
    guards="log_softmax and cross_entropy keep growing with the gap between scores.",
    symptom="On a CPU the gap is cut off at 64, so the loss saturates, and nothing is said.",
    cause=Cause(
        "log_softmax, cross_entropy_with_softmax",
        "paddle/phi/kernels/cpu/log_softmax_kernel.cc",
        "LogSoftmaxFunctor (ValueClip)",
        "After subtracting the largest score, the CPU kernel raises anything below -64 to -64. "
        "The softmax under cross_entropy, in funcs/softmax_impl.h, does the same.",
    ),
    remedy="Write the loss with logsumexp.",
    control="a gap of 1",
    remedies=EXAMPLE.remedy(by_logsumexp, "paddle.nn.functional.log_softmax", "by_logsumexp"),
    triggers=[
        Trigger(
            "losses",
            lambda o: o["gap"] > 64 and o["loss"] in ("log_softmax", "cross_entropy"),
            apart=True,
        )
    ],
    signs=[Sign("operator", "large gap")],
    **EXAMPLE.case(),
)
