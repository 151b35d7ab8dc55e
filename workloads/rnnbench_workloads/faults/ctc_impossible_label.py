from __future__ import annotations

from rnnbench_workloads.declare import Cause, Fault, Sign, Trigger, upstream
from rnnbench_workloads.families import Example

EXAMPLE = Example(
    "transcription", {"snippet": "ctc, label too long"}, control={"snippet": "ctc, none"}
)


FAULT = Fault(
    name="ctc_impossible_label",
    hits="ctc_loss on a label that needs more frames than it has",
    harm="the sample counts as perfect",
    guards="A label that cannot fit has an infinite loss.",
    symptom="Its loss is 0, as if it had been learned perfectly.",
    cause=Cause(
        "warpctc",
        "third_party/warpctc/include/detail/cpu_ctc.h",
        "CpuCTC::cost_and_grad_kernel",
        "The bundled warp-ctc library returns early with a cost of 0 when the label's length "
        "plus its repeats exceeds the number of frames, and Paddle passes that 0 on.",
    ),
    remedy="",
    control="labels that fit",
    reports=upstream(22923),
    triggers=[
        Trigger("transcription", lambda o: o["snippet"] == "ctc, label too long", apart=True)
    ],
    signs=[Sign("operator", "ctc_loss, label too long", decisive=True)],
    **EXAMPLE.case(),
)
