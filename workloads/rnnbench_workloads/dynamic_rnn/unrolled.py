"""`to_static` over a length known in advance: one graph, with the loop written out."""

from __future__ import annotations

from rnnbench_workloads import paddle_api
from rnnbench_workloads.declare import Arrays, Model
from rnnbench_workloads.dynamic_rnn.eager import model_of, recurrence


def build(inputs: Arrays, train: bool) -> Model:
    converted = paddle_api.to_static(recurrence)
    model, arguments = model_of(converted, inputs, train)
    paddle_api.converted_operator(converted, arguments, "stack")
    model.path = "unrolled graph"
    return model
