from __future__ import annotations

from typing import Any

from rnnbench_workloads.declare import Cause, Fault, Sign, Trigger
from rnnbench_workloads.families import Example
from rnnbench_workloads.faults.remedies import CALL

EXAMPLE = Example(
    "layers", {"lengths": "ragged", "nan_padding": True}, control={"nan_padding": False}
)


def call_on_zero_padding(layer: Any, x: Any, states: Any, lengths: Any) -> Any:
    import paddle

    steps = paddle.arange(x.shape[0 if layer.time_major else 1], dtype=lengths.dtype)
    live = steps.unsqueeze(1) < lengths.unsqueeze(0)
    live = (live if layer.time_major else live.t()).unsqueeze(2).expand(x.shape)
    return layer(paddle.where(live, x, paddle.zeros_like(x)), states, lengths)


FAULT = Fault(
    name="nan_in_padding",
    hits="A padded batch with NaN in its padding",
    harm="the states and gradients become NaN",
    guards="Whatever lies in padded steps has no effect.",
    symptom="Padding is multiplied by zero rather than skipped, so a NaN there spreads to the "
    "states and every gradient.",
    cause=Cause(
        "rnn",
        "paddle/phi/kernels/cpu/rnn_kernel.cc",
        "Layer::postprocess",
        "Padded steps are computed like any other and then multiplied by a zero mask, and NaN "
        "times zero is NaN. The Python loop over cells masks its state in the same way.",
    ),
    remedy="Fill the padding with zeros.",
    control="finite padding",
    remedies=EXAMPLE.remedy(call_on_zero_padding, CALL, "call_on_zero_padding(self.rnn, "),
    triggers=[Trigger("layers", lambda o: o["nan_padding"], apart=True)],
    signs=[Sign("layer wrapper cell", "nan in padding, not finite", decisive=True)],
    **EXAMPLE.case(fixed=True),
)
