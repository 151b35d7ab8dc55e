from __future__ import annotations

from typing import Any

import paddle

from rnnbench_workloads.declare import Arrays, Model
from rnnbench_workloads.runners.eager import Eager, leaves


def cell(x_t: Any, memory: Any, w: Any, u: Any, b: Any, is_live: Any) -> tuple[Any, Any]:
    live = paddle.cast(is_live, "float32")
    out = live * (paddle.matmul(x_t, w) + paddle.matmul(memory, u) + b)
    return out, memory * (out + (1 - live))


def recurrence(x: Any, memory: Any, w: Any, u: Any, b: Any, lengths: Any) -> tuple[Any, Any]:
    outs = []
    for t, x_t in enumerate(paddle.unstack(x)):
        out, memory = cell(x_t, memory, w, u, b, lengths > t)
        outs.append(out)
    return paddle.stack(outs), memory


def model_of(function: Any, inputs: Arrays, train: bool) -> tuple[Model, list[Any]]:
    wrt = leaves(inputs, "x", "memory", "w", "u", "b")
    arguments = [*wrt.values(), paddle.to_tensor(inputs["lengths"][:, None])]
    model = Eager(lambda: dict(zip(("out", "final"), function(*arguments))), wrt, inputs, train)
    return model, arguments


def build(inputs: Arrays, train: bool) -> Model:
    return model_of(recurrence, inputs, train)[0]
