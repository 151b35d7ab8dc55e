from __future__ import annotations

from typing import Any

from rnnbench_workloads.declare import Arrays, Cause, Fault, Remedy, Sign, on_kernels, upstream
from rnnbench_workloads.faults.one_layer import LSTM_INPUTS, LSTM_WEIGHTS, lstm_answer, small_lstm
from rnnbench_workloads.modes.helpers import differentiate
from rnnbench_workloads.paddle_api import fixed, paddle


def assign_anew(lstm: Any, name: str, value: Any) -> None:
    setattr(lstm, name, lstm.create_parameter(list(value.shape)))
    getattr(lstm, name).set_value(value)


def set_in_place(lstm: Any, name: str, value: Any) -> None:
    getattr(lstm, name).set_value(value)


def replace_weight(change: Any, nn: Any = None) -> Arrays:
    lstm, weights = small_lstm(nn or paddle.nn)
    weights["weight_hh_l0"].set_value(-LSTM_WEIGHTS["weight_hh_l0"])
    change(lstm, "weight_hh_l0", LSTM_WEIGHTS["weight_hh_l0"])
    out, _ = lstm(paddle.to_tensor(LSTM_INPUTS["x"]))
    return differentiate({"out": out}, {"weight_hh_l0": lstm.weight_hh_l0}, LSTM_INPUTS)


FAULT = Fault(
    name="reassigned_weight",
    hits="Assigning a new parameter to a recurrent layer's weight",
    harm="the layer keeps the old one",
    guards="An LSTM, GRU or SimpleRNN uses a parameter that was assigned to weight_hh_l0.",
    symptom="The layer keeps computing with the old parameter, and the new one gets no gradient.",
    cause=Cause(
        "paddle.nn.LSTM",
        "python/paddle/nn/layer/rnn.py",
        "RNNBase.flatten_parameters",
        "The layer lists its weights once, when it is built, and gives that list to the fused "
        "operator. Assigning a new parameter changes the attribute but not the list.",
    ),
    remedy="Call set_value on the existing parameter.",
    control="set_value on the existing parameter",
    reports=upstream(39074),
    expected=lambda control: lstm_answer("out", "out", "grad weight_hh"),
    implementations={
        "eager": lambda control: replace_weight(set_in_place if control else assign_anew),
        "fixed": on_kernels(
            lambda control: replace_weight(set_in_place if control else assign_anew, fixed)
        ),
    },
    remedies={"eager": Remedy(set_in_place, replace_weight)},
    signs=[Sign("layer", "reassigned", decisive=True)],
)
