from __future__ import annotations

from typing import Any

import numpy as np

from rnnbench_workloads import paddle_api
from rnnbench_workloads.declare import Arrays, Cause, Fault, Remedy, Sign, upstream
from rnnbench_workloads.faults.one_layer import LSTM_INPUTS, lstm_answer, small_lstm
from rnnbench_workloads.modes.helpers import differentiate
from rnnbench_workloads.paddle_api import paddle


def recompute_output(lstm: Any, x: Any) -> Any:
    from paddle.distributed.fleet.utils import recompute

    return recompute(lambda x: lstm(x)[0], x, preserve_rng_state=False)


def recompute_with_gradient(lstm: Any, x: Any) -> Any:
    from paddle.distributed.fleet.utils import recompute

    x.stop_gradient = False
    return recompute(lambda x: lstm(x)[0], x, preserve_rng_state=lstm.dropout > 0)


def train_recomputed(recompute: Any) -> Arrays:
    paddle_api.require("autograd.PyLayer")  # recompute came with it, in 2.1
    lstm, weights = small_lstm(paddle.nn)
    head = paddle.to_tensor(np.ones(1, "f4"), stop_gradient=False)  # a later layer, which learns
    out = recompute(lstm, paddle.to_tensor(LSTM_INPUTS["x"])) * head
    return differentiate({"out": out}, weights, LSTM_INPUTS)


FAULT = Fault(
    name="recomputed_first_layer",
    hits="recompute around a recurrent layer that is the first layer",
    harm="its weights get no gradient",
    guards="A recomputed LSTM learns when its input needs no gradient.",
    symptom="Its weights get no gradient. There is only a warning, and the later layers learn.",
    cause=Cause(
        "recompute (PyLayer)",
        "paddle/fluid/pybind/eager_py_layer.cc",
        "pylayer_method_apply",
        "A PyLayer records a backward node only if one of its tensor arguments needs a gradient. "
        "The weights that a recomputed layer uses are not arguments, so with a plain input "
        "nothing is recorded.",
    ),
    remedy="Set stop_gradient = False on its input.",
    control="an input that needs a gradient",
    reports=upstream(62981),
    expected=lambda control: lstm_answer("out", "out", "grad w", "grad b"),
    implementations={
        "eager": lambda control: train_recomputed(
            recompute_with_gradient if control else recompute_output
        )
    },
    remedies={"eager": Remedy(recompute_with_gradient, train_recomputed)},
    signs=[Sign("recomputed", "fixed input", "grad .*")],
)
