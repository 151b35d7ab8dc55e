from __future__ import annotations

from rnnbench_workloads import paddle_api
from rnnbench_workloads.bilstm.eager import caller, prepare
from rnnbench_workloads.declare import Arrays, Model
from rnnbench_workloads.runners.eager import Eager


def build(inputs: Arrays, train: bool) -> Model:
    lstm, wrt, arguments = prepare(paddle_api.modern().nn, inputs, train)
    lstm = paddle_api.to_static(lstm)
    paddle_api.converted_operator(lstm.forward, arguments, "rnn")
    model = Eager(caller(lstm, arguments), wrt, inputs, train)
    model.path = paddle_api.lstm_operator(lstm)
    return model
