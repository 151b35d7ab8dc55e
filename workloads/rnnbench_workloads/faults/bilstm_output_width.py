from __future__ import annotations

from typing import Any

import numpy as np

from rnnbench_workloads.declare import Arrays, Fault, on_kernels, upstream
from rnnbench_workloads.modes.graph import FluidGraph, Graph
from rnnbench_workloads.paddle_api import fixed, paddle

STEPS, WIDTH, HIDDEN = 128, 768, 64


def expected(control: bool) -> Arrays:
    return {"declared width": np.array(HIDDEN if control else 2 * HIDDEN)}


def in_fluid(control: bool) -> Arrays:
    fluid = paddle.fluid
    with FluidGraph({}).building():
        x = fluid.data("x", [STEPS, -1, WIDTH])
        h0, c0 = (fluid.data(name, [1 if control else 2, -1, HIDDEN]) for name in ("h0", "c0"))
        out, _, _ = fluid.layers.lstm(x, h0, c0, STEPS, HIDDEN, 1, is_bidirec=not control)
    return {"declared width": np.array(out.shape[-1])}


def width_of(nn: Any, x: Any, control: bool) -> Arrays:
    lstm = nn.LSTM(
        WIDTH, HIDDEN, direction="forward" if control else "bidirectional", time_major=True
    )
    return {"declared width": np.array(lstm(x)[0].shape[-1])}


def declared_by(nn: Any, control: bool) -> Arrays:
    with Graph({}).building():
        return width_of(nn, paddle.static.data("x", [STEPS, -1, WIDTH]), control)


def in_static(control: bool) -> Arrays:
    return declared_by(paddle.nn, control)


def in_eager(control: bool) -> Arrays:
    return width_of(paddle.nn, paddle.zeros([STEPS, 1, WIDTH]), control)


def in_fixed(control: bool) -> Arrays:
    return declared_by(fixed, control)


FAULT = Fault(
    name="bilstm_output_width",
    hits="A bidirectional fluid.layers.lstm",
    harm="the next layer is built with the wrong width",
    guards="A bidirectional LSTM declares an output twice as wide as its hidden state.",
    symptom="The declared width is that of one direction or of the input, so the next layer is "
    "built with the wrong size.",
    remedy="",
    control="one direction",
    reports=upstream(26916, 23283),
    expected=expected,
    implementations={
        "fluid": in_fluid,
        "static": in_static,
        "eager": in_eager,
        "fixed": on_kernels(in_fixed),
    },
)
