from __future__ import annotations

from typing import Any

from rnnbench_workloads.declare import Fault, Sign, Trigger
from rnnbench_workloads.families import Example
from rnnbench_workloads.faults.remedies import CALL
from rnnbench_workloads.models.layer import is_fused, trains

EXAMPLE = Example("layers", {"eval_mode": True}, control={"eval_mode": False})


def call_in_train_mode(layer: Any, x: Any, states: Any = None, lengths: Any = None) -> Any:
    before = layer.training, layer.dropout
    layer.training, layer.dropout = True, 0.0  # the dropout is all that eval mode changes
    try:
        return layer(x, states, lengths)
    finally:
        layer.training, layer.dropout = before


FAULT = Fault(
    name="eval_mode_backward",
    hits="Gradients of a recurrent layer in eval mode",
    harm="they are wrong",
    guards="A recurrent layer in eval mode gives gradients, as saliency maps and frozen encoders "
    "need.",
    symptom="The backward pass raises an internal error about a tensor without memory, or crashes.",
    remedy="Keep the layer in train mode, with no dropout.",
    control="train mode",
    remedies=EXAMPLE.remedy(call_in_train_mode, CALL, "call_in_train_mode(self.rnn, "),
    triggers=[
        Trigger("layers", lambda o: is_fused(o) and o["eval_mode"] and trains(o), apart=True)
    ],
    signs=[Sign("layer backward", "eval, fused", loud=True)],
    **EXAMPLE.case(fixed=True),
)
