from __future__ import annotations

from typing import Any

from rnnbench_workloads.declare import Arrays, Fault, Remedy
from rnnbench_workloads.faults.one_layer import LSTM_INPUTS, lstm_answer, small_lstm
from rnnbench_workloads.modes.helpers import differentiate
from rnnbench_workloads.paddle_api import paddle


def call_in_branch(lstm: Any, x: Any, wanted: Any, otherwise: Any) -> Any:
    if wanted:
        return lstm(x)[0]
    return otherwise(x)


def call_before_branch(lstm: Any, x: Any, wanted: Any, otherwise: Any) -> Any:
    """In place of `lstm(x)[0] if wanted else otherwise(x)`."""
    import paddle

    return paddle.where(wanted, lstm(x)[0], otherwise(x))


def summed(x: Any) -> Any:
    return x.sum(2, keepdim=True).tile([1, 1, 3])


def train_converted(call: Any) -> Arrays:
    class Branching(paddle.nn.Layer):  # type: ignore[misc]
        def forward(self, x: Any, wanted: Any) -> Any:
            return self.call(self.lstm, x, wanted, summed)

    model, x = Branching(), paddle.to_tensor(LSTM_INPUTS["x"], stop_gradient=False)
    (model.lstm, weights), model.call = small_lstm(paddle.nn), call
    out = paddle.jit.to_static(model, full_graph=True)(x, paddle.to_tensor([True]))
    return differentiate({"out": out}, {**weights, "x": x}, LSTM_INPUTS)


FAULT = Fault(
    name="layer_in_branch",
    hits="An LSTM, GRU or SimpleRNN inside an `if` under to_static",
    guards="An LSTM, GRU or SimpleRNN inside an `if` on a tensor can be trained under to_static.",
    symptom="Conversion or the backward pass raises an internal error.",
    remedy="Call the layer outside the `if`, and choose with paddle.where.",
    control="the layer called outside the `if`",
    reports=("https://github.com/PaddlePaddle/Paddle/pull/41162",),
    expected=lambda control: lstm_answer("out", "out", "grad x", "grad w", "grad b"),
    implementations={
        "to_static": lambda control: train_converted(
            call_before_branch if control else call_in_branch
        )
    },
    remedies={"to_static": Remedy(call_before_branch, train_converted)},
)
