from __future__ import annotations

from typing import Any, Callable

import paddle

from rnnbench_workloads import paddle_api
from rnnbench_workloads.bilstm import shape
from rnnbench_workloads.declare import Arrays, Model
from rnnbench_workloads.reference.recurrent import weight_names
from rnnbench_workloads.runners.eager import Eager, leaves, load_parameters


def prepare(nn: Any, inputs: Arrays, train: bool) -> tuple[Any, dict[str, Any], list[Any]]:
    """Return the layer, everything that gets a gradient, and the layer's arguments."""
    lstm = nn.LSTM(*shape(inputs), direction="bidirectional", time_major=True)
    if not train:
        lstm.eval()
    wrt = {**leaves(inputs, "x", "h0", "c0"), **load_parameters(lstm, inputs, weight_names(inputs))}
    lengths = paddle.to_tensor(inputs["lengths"]) if "lengths" in inputs else None
    return lstm, wrt, [wrt["x"], (wrt["h0"], wrt["c0"]), lengths]


def caller(lstm: Any, arguments: list[Any]) -> Callable[[], Arrays]:
    def forward() -> Arrays:
        out, (h, c) = lstm(*arguments)
        return {"out": out, "h": h, "c": c}

    return forward


def build(inputs: Arrays, train: bool) -> Model:
    lstm, wrt, arguments = prepare(paddle_api.modern().nn, inputs, train)
    model = Eager(caller(lstm, arguments), wrt, inputs, train)
    model.path = paddle_api.lstm_operator(lstm)
    return model
