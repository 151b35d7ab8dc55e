from __future__ import annotations

from rnnbench_workloads import paddle_api
from rnnbench_workloads.bilstm.eager import caller, prepare
from rnnbench_workloads.declare import Arrays, Model
from rnnbench_workloads.runners.eager import Eager


def build(inputs: Arrays, train: bool) -> Model:
    nn = paddle_api.kernels()
    lstm, wrt, arguments = prepare(nn, inputs, train)
    call = caller(lstm, arguments)

    def forward() -> Arrays:
        outputs = call()
        model.path = nn.last_path()
        return outputs

    model = Eager(forward, wrt, inputs, train)
    return model
