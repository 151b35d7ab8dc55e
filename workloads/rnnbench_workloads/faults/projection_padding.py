from __future__ import annotations

from typing import Any

from rnnbench_workloads.declare import Cause, Fault, Sign, Trigger
from rnnbench_workloads.families import Example
from rnnbench_workloads.faults.remedies import CALL

EXAMPLE = Example("layers", {"proj_size": 2, "lengths": "ragged"}, control={"lengths": "full"})


def call_and_mask(layer: Any, x: Any, states: Any, lengths: Any) -> Any:
    import paddle

    out, last = layer(x, states, lengths)
    steps = x.shape[0 if layer.time_major else 1]
    live = paddle.nn.functional.sequence_mask(lengths, steps).astype(out.dtype)
    return out * (live.t() if layer.time_major else live).unsqueeze(2), last


FAULT = Fault(
    name="projection_padding",
    hits="An LSTM with proj_size and sequence_length",
    harm="padded steps are not zero",
    guards="With proj_size and ragged lengths, the outputs at padded steps are zero.",
    symptom="Padded steps hold values, and a loss over them feeds the gradients.",
    cause=Cause(
        "paddle.nn.LSTM",
        "python/paddle/nn/layer/rnn.py",
        "_rnn_dynamic_graph",
        "With proj_size the layer leaves the fused operator for a Python loop over cells. That "
        "loop applies the length mask to the states but not to the outputs.",
    ),
    remedy="Multiply the output by a length mask.",
    control="full lengths",
    remedies=EXAMPLE.remedy(call_and_mask, CALL, "call_and_mask(self.rnn, "),
    triggers=[
        Trigger(
            "layers", lambda o: o["form"] == "layer" and o["proj_size"] and o["lengths"], apart=True
        )
    ],
    signs=[Sign("layer", "projection, ragged", decisive=True)],
    **EXAMPLE.case(fixed=True),
)
