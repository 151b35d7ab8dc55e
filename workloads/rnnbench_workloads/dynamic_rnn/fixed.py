from __future__ import annotations

import paddle

from rnnbench_workloads import paddle_api
from rnnbench_workloads.declare import Arrays, Model
from rnnbench_workloads.runners.eager import Eager, leaves


def build(inputs: Arrays, train: bool) -> Model:
    nn = paddle_api.kernels()
    layer = nn.ProductRNN(*inputs["w"].shape, time_major=True)
    wrt = leaves(inputs, "x", "memory")
    for name, parameter in zip("wub", (layer.weight_x, layer.weight_memory, layer.bias)):
        parameter.set_value(inputs[name])
        wrt[name] = parameter
    lengths = paddle.to_tensor(inputs["lengths"])

    def forward() -> Arrays:
        out, final = layer(wrt["x"], wrt["memory"], lengths)
        model.path = nn.last_path()
        return {"out": out, "final": final}

    model = Eager(forward, wrt, inputs, train)
    return model
