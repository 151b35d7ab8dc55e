from __future__ import annotations

from typing import Any

from rnnbench_workloads.declare import Cause, Fault, Sign, Trigger, upstream
from rnnbench_workloads.families import Example

EXAMPLE = Example(
    "transcription", {"snippet": "ctc, mean with an empty label"}, control={"snippet": "ctc, mean"}
)


def mean_ctc(scores: Any, labels: Any, frames: Any, sizes: Any, blank: int = 0) -> Any:
    import paddle

    losses = paddle.nn.functional.ctc_loss(scores, labels, frames, sizes, blank, "none")
    return (losses / sizes.clip(min=1).astype(losses.dtype)).mean()


FAULT = Fault(
    name="ctc_empty_label",
    hits="ctc_loss with its default mean, on a batch with an empty label",
    harm="the loss is infinite",
    guards="An empty label has a finite loss.",
    symptom="The mean divides by the label's size, so the loss and the gradients are infinite.",
    cause=Cause(
        "paddle.nn.functional.ctc_loss",
        "python/paddle/nn/functional/loss.py",
        "ctc_loss",
        "The mean divides each sample's loss by its label's length with no lower bound of 1, so "
        "an empty label divides by zero.",
    ),
    remedy="Take the mean yourself.",
    control="no empty label",
    reports=upstream(22923),
    remedies=EXAMPLE.remedy(mean_ctc, r"paddle.nn.functional.ctc_loss(.*), .mean.", r"mean_ctc\1"),
    triggers=[
        Trigger(
            "transcription", lambda o: o["snippet"] == "ctc, mean with an empty label", apart=True
        )
    ],
    signs=[Sign("operator", "ctc_loss, empty label", decisive=True)],
    **EXAMPLE.case(),
)
