from __future__ import annotations

from typing import Any

from rnnbench_workloads.declare import Arrays, Fault, Remedy, on_kernels
from rnnbench_workloads.faults.one_layer import LSTM_INPUTS, lstm_answer, small_lstm
from rnnbench_workloads.modes.helpers import tensors
from rnnbench_workloads.paddle_api import fixed, paddle


def ask_for_input(loss: Any, x: Any, layer: Any) -> Any:
    return paddle.grad(loss, [x])[0]


def ask_for_weights_too(loss: Any, x: Any, layer: Any) -> Any:
    import paddle

    return paddle.grad(loss, [x, *layer.parameters()], allow_unused=True)[0]


def saliency(ask: Any, nn: Any = None) -> Arrays:
    lstm, v = small_lstm(nn or paddle.nn)[0], tensors(LSTM_INPUTS, "x")
    return {"grad x": ask((lstm(v["x"])[0] * v["d_out"]).sum(), v["x"], lstm).numpy()}


def in_eager(control: bool) -> Arrays:
    return saliency(ask_for_weights_too if control else ask_for_input)


def in_fixed(control: bool) -> Arrays:
    return saliency(ask_for_weights_too if control else ask_for_input, fixed)


FAULT = Fault(
    name="input_gradient_alone",
    hits="paddle.grad of a recurrent layer's input alone",
    guards="paddle.grad gives the gradient of a recurrent layer's input alone.",
    symptom="It raises an internal error, or crashes.",
    remedy="Ask for the weights' gradients too.",
    control="the weights asked for too",
    undefined=True,
    expected=lambda control: lstm_answer("out", "grad x"),
    implementations={"eager": in_eager, "fixed": on_kernels(in_fixed)},
    remedies={"eager": Remedy(ask_for_weights_too, saliency)},
)
