from __future__ import annotations

from typing import Any

from rnnbench_workloads.declare import Fault, Sign, Trigger, upstream
from rnnbench_workloads.families import Example

EXAMPLE = Example("layers", {"no_bias": "bias_ih"}, control={"no_bias": ""})


def zero_bias() -> Any:
    """Pass this as bias_ih_attr or bias_hh_attr, in place of False."""
    import paddle

    return paddle.ParamAttr(initializer=paddle.nn.initializer.Constant(0.0), learning_rate=0.0)


FAULT = Fault(
    name="lstm_without_bias",
    hits="An LSTM made without a bias",
    guards="An LSTM made with bias_ih_attr=False runs and trains.",
    symptom="The process crashes, or Paddle raises an internal error.",
    remedy="Give it a bias that starts at zero and does not learn.",
    control="both biases",
    reports=upstream(70231),
    undefined=True,
    remedies=EXAMPLE.remedy(zero_bias, "attr=False", "attr=zero_bias()"),
    triggers=[Trigger("layers", lambda o: o["form"] == "layer" and o["no_bias"], apart=True)],
    signs=[Sign("layer backward", "no bias", loud=True, decisive=True)],
    **EXAMPLE.case(fixed=True),
)
