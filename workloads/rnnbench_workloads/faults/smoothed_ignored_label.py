from __future__ import annotations

from typing import Any

from rnnbench_workloads.declare import Cause, Fault, Sign, Trigger
from rnnbench_workloads.families import Example

EXAMPLE = Example(
    "transcription",
    {"snippet": "cross_entropy, smoothed, ignoring"},
    control={"snippet": "cross_entropy, smoothed"},
)


def smoothed_cross_entropy(scores: Any, labels: Any, ignored: int, smoothing: float) -> Any:
    import paddle

    logs, kept = paddle.nn.functional.log_softmax(scores), labels != ignored
    at = paddle.where(kept, labels, paddle.zeros_like(labels)).unsqueeze(-1)
    picked = paddle.take_along_axis(logs, at, -1).squeeze(-1)
    return -((1 - smoothing) * picked + smoothing * logs.mean(-1))[kept].mean()


FAULT = Fault(
    name="smoothed_ignored_label",
    hits="cross_entropy with both label_smoothing and ignore_index",
    harm="the loss is wrong",
    guards="Ignored labels count for nothing, with label smoothing too.",
    symptom="The loss and its gradient are wrong.",
    cause=Cause(
        "paddle.nn.functional.cross_entropy",
        "python/paddle/nn/functional/loss.py",
        "cross_entropy",
        "Smoothing turns labels into rows of probabilities before ignore_index is applied. "
        "Nothing matches it then, so no sample is ignored and the mean divides by samples times "
        "classes.",
    ),
    remedy="Smooth and mask the loss yourself.",
    control="no ignored label",
    remedies=EXAMPLE.remedy(
        smoothed_cross_entropy,
        r"paddle.nn.functional.cross_entropy.*",
        "smoothed_cross_entropy(x, tags, 0, 0.1)",
    ),
    triggers=[
        Trigger(
            "transcription",
            lambda o: o["snippet"] == "cross_entropy, smoothed, ignoring",
            apart=True,
        )
    ],
    signs=[Sign("operator", "cross_entropy, smoothed")],
    **EXAMPLE.case(),
)
