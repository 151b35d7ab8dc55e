from __future__ import annotations

from typing import Any

from rnnbench_workloads.declare import Fault, Sign, Trigger
from rnnbench_workloads.families import Example
from rnnbench_workloads.faults.remedies import CALL
from rnnbench_workloads.models.layer import is_fused, trains

EXAMPLE = Example("layers", {"frozen": "weight_ih_l0"}, control={"frozen": ""})


def call_with_none_frozen(layer: Any, x: Any, states: Any = None, lengths: Any = None) -> Any:
    frozen = [weight for weight in layer.parameters() if weight.stop_gradient]
    for weight in frozen:
        weight.stop_gradient = False
    try:
        return layer(x, states, lengths)
    finally:
        for weight in frozen:
            weight.stop_gradient = True  # so that the optimiser still leaves it alone


FAULT = Fault(
    name="frozen_weight",
    hits="Training an LSTM, GRU or SimpleRNN with one weight frozen",
    guards="An LSTM trains with one weight frozen by stop_gradient.",
    symptom="The backward pass raises or crashes.",
    remedy="Thaw the weight for the call alone.",
    control="no frozen weight",
    remedies=EXAMPLE.remedy(call_with_none_frozen, CALL, "call_with_none_frozen(self.rnn, "),
    triggers=[
        Trigger("layers", lambda o: is_fused(o) and "_l0" in o["frozen"] and trains(o), apart=True)
    ],
    signs=[Sign("layer backward", "frozen, fused", loud=True)],
    **EXAMPLE.case(fixed=True),
)
