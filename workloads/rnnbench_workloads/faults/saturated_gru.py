from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from rnnbench_workloads.declare import (
    Arrays,
    Cause,
    Expect,
    Fault,
    Remedy,
    Sign,
    Trigger,
    on_kernels,
)
from rnnbench_workloads.faults.remedies import call_cell_by_cell
from rnnbench_workloads.models.layer import is_fused
from rnnbench_workloads.modes.helpers import differentiate, load_weights
from rnnbench_workloads.paddle_api import fixed, paddle
from rnnbench_workloads.reference import recurrent
from rnnbench_workloads.reference.arrays import widen


def saturating(control: bool) -> Arrays:
    weights = recurrent.random_weights(np.random.RandomState(0), "gru", 1, 1, 1, 1)
    weights["weight_ih_l0"][:, 0] = 1, 0.01, 0.01  # the first row is the reset gate's
    x = np.full((1, 1, 1), -2 if control else -120, np.float32)
    return {**weights, "x": x, "h0": np.ones_like(x), "d_out": np.ones_like(x)}


def train_gru(control: bool, call: Any = None, nn: Any = None) -> Arrays:
    inputs = saturating(control)
    gru = (nn or paddle.nn).GRU(1, 1)
    wrt = {
        **load_weights(gru, {k: v for k, v in inputs.items() if "_l0" in k}),
        "x": paddle.to_tensor(inputs["x"], stop_gradient=False),
    }
    arguments = wrt["x"], paddle.to_tensor(inputs["h0"])
    out, _ = call(gru, *arguments) if call else gru(*arguments)
    return differentiate({"out": out}, wrt, inputs)


def expected(control: bool) -> Arrays:
    found = recurrent.forward_and_backward("gru", widen(saturating(control)))
    return {k: Expect(v, 2e-6) for k, v in found.items() if k not in ("h", "grad h0")}


FAULT = Fault(
    name="saturated_gru",
    hits="A GRU on large inputs that were not scaled",
    harm="the gradients are NaN",
    guards="A GRU's gradients are finite however large its inputs.",
    symptom="Where a reset gate's input is below about -104, the gradients are NaN, though the "
    "outputs are right. Features that were not scaled do that.",
    cause=Cause(
        "rnn_grad",
        "paddle/phi/kernels/funcs/detail/gru_cpu_kernel.h",
        "gru_backward",
        "The backward pass recovers the value that the reset gate multiplied by dividing the "
        "product by the gate. When the gate underflows to zero, that is zero over zero.",
    ),
    remedy="Scale the inputs down, or run the layer's cells and not its fused operator.",
    control="a small input",
    expected=expected,
    implementations={
        "eager": train_gru,
        "fixed": on_kernels(lambda control: train_gru(control, nn=fixed)),
    },
    remedies={"eager": Remedy(call_cell_by_cell, partial(train_gru, False))},
    triggers=[
        Trigger(
            "layers", lambda o: is_fused(o) and o["cell"] == "gru" and o["scale"] > 1, apart=True
        )
    ],
    signs=[Sign("layer", "gru, fused, not finite", "grad .*")],
)
