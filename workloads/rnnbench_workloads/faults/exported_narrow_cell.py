from __future__ import annotations

from typing import Any

import numpy as np

from rnnbench_workloads.declare import Arrays, Cause, Fault, Remedy, Sign, Trigger
from rnnbench_workloads.faults.remedies import without_onednn
from rnnbench_workloads.models.family import Options
from rnnbench_workloads.models.layer import is_fused
from rnnbench_workloads.modes.helpers import export, serve
from rnnbench_workloads.paddle_api import paddle
from rnnbench_workloads.reference.arrays import random_inputs


def serve_cell(configure: Any = None, width: int = 1) -> Arrays:
    """Only whether it is off, since the wrong values differ from run to run."""

    class Step(paddle.nn.Layer):  # type: ignore[misc]
        def forward(self, x: Any) -> Any:
            return self.cell(x)[0]

    inputs, model = random_inputs(1, x=(3, width), w=(3, width)), Step()
    model.cell = paddle.nn.SimpleRNNCell(width, 3)
    for parameter in model.parameters():
        parameter.set_value(np.zeros(parameter.shape, "float32"))
    model.cell.weight_ih.set_value(inputs["w"])
    predictor = export(model, [paddle.static.InputSpec([3, width], "float32", "x")], configure)
    right = np.allclose(serve(predictor, inputs)[0], np.tanh(inputs["x"] @ inputs["w"].T), 0, 1e-4)
    return {"h is off": np.array(not right, np.int64)}


def meets(o: Options) -> bool:
    return bool(o["mode"] == "export" and 1 in (o["width"], o["hidden"]) and not is_fused(o))


FAULT = Fault(
    name="exported_narrow_cell",
    hits="Serving an exported cell whose input has one feature",
    harm="the outputs are wrong",
    guards="An exported cell is right when its input has one feature, as a time series has.",
    symptom="The predictor's outputs are wrong, and can be NaN. Nothing is said. It was seen on a "
    "processor with AVX-512, and not on one without.",
    cause=Cause(
        "matmul (oneDNN)",
        "paddle/phi/backends/onednn/matmul_utils.h",
        "MatmulOneDNNHandler",
        "One input feature makes a matrix product whose inner size is 1. Paddle hands it to "
        "oneDNN 3.6.2, whose AVX-512 routine seems to leave the output unwritten. With oneDNN "
        "held to AVX2 it is right.",
    ),
    remedy="Turn oneDNN off in the predictor's configuration.",
    control="two features",
    expected=lambda control: {"h is off": np.array(0, np.int64)},
    implementations={"export": lambda control: serve_cell(width=2 if control else 1)},
    remedies={"export": Remedy(without_onednn, serve_cell)},
    triggers=[Trigger("layers", meets, apart=True, unsteady=True)],
    signs=[Sign("exported", "one feature")],
)
