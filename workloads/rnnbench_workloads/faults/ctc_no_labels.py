from __future__ import annotations

from rnnbench_workloads.declare import Fault, Sign, Trigger
from rnnbench_workloads.families import Example

EXAMPLE = Example(
    "transcription", {"snippet": "ctc, labels of width 0"}, control={"snippet": "ctc, empty label"}
)

FAULT = Fault(
    name="ctc_no_labels",
    hits="ctc_loss on a batch whose labels are all empty",
    guards="Empty labels have the loss of all blanks.",
    symptom="It kills the process.",
    remedy="",
    control="only some labels are empty",
    reports=("https://github.com/PaddlePaddle/Paddle/pull/78250",),
    triggers=[
        Trigger("transcription", lambda o: o["snippet"] == "ctc, labels of width 0", apart=True)
    ],
    signs=[Sign("operator", "warpctc", "SIGFPE", loud=True)],
    **EXAMPLE.case(),
)
