from __future__ import annotations

from rnnbench_workloads.declare import Cause, Fault, Sign, Trigger, upstream
from rnnbench_workloads.families import Example

EXAMPLE = Example(
    "transcription", {"snippet": "ctc, blank far ahead"}, control={"snippet": "ctc, blank ahead"}
)


FAULT = Fault(
    name="ctc_large_gap",
    hits="ctc_loss on scores that are far apart",
    harm="the loss stops growing",
    guards="The loss keeps growing with the gap between scores.",
    symptom="From a gap of about 90 it stops growing, and the gradient is wrong.",
    cause=Cause(
        "warpctc",
        "third_party/warpctc/include/detail/cpu_ctc.h",
        "CpuCTC::softmax",
        "The bundled warp-ctc takes the softmax first and the logarithm afterwards, and seems "
        "to raise tiny probabilities to the smallest normal float. In float32 that caps a "
        "frame's cost at about 87.3.",
    ),
    remedy="",
    control="a gap of 15",
    reports=upstream(3076),
    triggers=[
        Trigger("transcription", lambda o: o["snippet"] == "ctc, blank far ahead", apart=True)
    ],
    signs=[Sign("operator", "ctc_loss, large gap")],
    **EXAMPLE.case(),
)
