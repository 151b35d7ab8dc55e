from __future__ import annotations

import numpy as np

from rnnbench_workloads import paddle_api
from rnnbench_workloads.declare import Arrays, Cause, Fault, Sign
from rnnbench_workloads.paddle_api import paddle


def in_eager(control: bool) -> Arrays:
    paddle_api.require("Tensor.is_contiguous")  # it is on record from 2.6
    rnn = paddle.nn.SimpleRNN(1, 2, activation="tanh" if control else "relu")
    return {"out": rnn(paddle.full([1, 2, 1], float("nan")))[0].numpy()}


FAULT = Fault(
    name="relu_hides_nan",
    hits="A SimpleRNN with activation='relu', on data that has a NaN",
    harm="the loss stays finite while the weights become NaN",
    guards="A NaN in a real step shows in the output.",
    symptom="It comes out as 0.",
    cause=Cause(
        "rnn",
        "paddle/phi/kernels/funcs/activation_functor.h",
        "ReluCPUFunctor",
        "This ReLU keeps a value only if it is greater than zero, which a NaN is not.",
    ),
    remedy="",
    control="tanh",
    expected=lambda control: {"out": np.full((1, 2, 2), np.nan)},
    implementations={"eager": in_eager},
    signs=[Sign("layer", "relu, hidden nan", decisive=True)],
)
