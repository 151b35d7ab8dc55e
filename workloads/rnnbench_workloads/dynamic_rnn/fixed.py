from __future__ import annotations

from typing import Any

from rnnbench_workloads import paddle_api
from rnnbench_workloads.declare import Arrays, Model
from rnnbench_workloads.dynamic_rnn.eager import OPEN_AXES, OUTPUTS
from rnnbench_workloads.runners.eager import Eager, leaves
from rnnbench_workloads.runners.export import Exported


def build(inputs: Arrays, train: bool) -> Model:
    nn, parameters = paddle_api.kernels(), leaves(inputs, "w", "u", "b")
    w, u, b = parameters.values()

    def step(x: Any, memory: Any) -> tuple[Any, Any]:
        out = x @ w + memory @ u + b
        return out, memory * out

    def forward(given: Arrays) -> Arrays:
        out, final = nn.dynamic_rnn(step, given["x"], given["memory"], given["lengths"], True)
        model.path = nn.last_path()
        return {"out": out, "final": final}

    model = Eager(forward, parameters, inputs, train, ("x", "memory"), ("lengths",))
    return model


def export(inputs: Arrays) -> Model:
    layer = paddle_api.kernels().ProductRNN(*inputs["w"].shape, time_major=True)
    for name, parameter in zip("wub", layer.parameters()):
        parameter.set_value(inputs[name])
    return Exported(layer, inputs, OPEN_AXES, OUTPUTS)
