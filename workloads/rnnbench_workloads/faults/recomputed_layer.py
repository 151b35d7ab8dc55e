from __future__ import annotations

from typing import Any

from rnnbench_workloads import paddle_api
from rnnbench_workloads.declare import Arrays, Cause, Fault, Remedy, Sign, upstream
from rnnbench_workloads.faults.one_layer import LSTM_INPUTS, lstm_answer, small_lstm
from rnnbench_workloads.modes.helpers import differentiate
from rnnbench_workloads.paddle_api import paddle


def recompute_nested(lstm: Any, x: Any, states: Any, lengths: Any) -> Any:
    from paddle.distributed.fleet.utils import recompute

    return recompute(lstm, x, preserve_rng_state=False)


def recompute_flat(lstm: Any, x: Any, states: Any = None, lengths: Any = None) -> Any:
    import paddle
    from paddle.distributed.fleet.utils import recompute

    shapes: list[Any] = []

    def flat(x: Any) -> Any:
        out, (h, c) = lstm(x, states, lengths)
        shapes[:] = out.shape, h.shape, c.shape
        return paddle.concat([out.flatten(), h.flatten(), c.flatten()])

    x.stop_gradient = False  # or the weights get no gradient
    joined = recompute(flat, x, preserve_rng_state=lstm.dropout > 0)
    parts = paddle.split(joined, [a * b * c for a, b, c in shapes])
    out, h, c = (part.reshape(shape) for part, shape in zip(parts, shapes))
    return out, (h, c)


def train_recomputed(recompute: Any) -> Arrays:
    paddle_api.require("autograd.PyLayer")  # recompute came with it, in 2.1
    (lstm, weights), x = (
        small_lstm(paddle.nn),
        paddle.to_tensor(LSTM_INPUTS["x"], stop_gradient=False),
    )
    out, (h, c) = recompute(lstm, x, None, None)
    return differentiate({"out": out, "h": h, "c": c}, {**weights, "x": x}, LSTM_INPUTS)


def in_eager(control: bool) -> Arrays:
    return train_recomputed(recompute_flat if control else recompute_nested)


FAULT = Fault(
    name="recomputed_layer",
    hits="recompute around a recurrent layer, with a loss on its final states",
    harm="they send no gradient back",
    guards="recompute takes an LSTM, whose result is nested.",
    symptom="The backward pass raises an internal error, or silently drops the gradients of "
    "the final states.",
    cause=Cause(
        "recompute",
        "python/paddle/distributed/fleet/recompute/recompute.py",
        "RecomputeFunction.backward",
        "The backward pass keeps only those results that are themselves tensors. An LSTM's final "
        "states come as a nested tuple, so they and their gradients are skipped.",
    ),
    remedy="Recompute a function that returns one tensor.",
    control="a flat result",
    reports=upstream(62957),
    expected=lambda control: lstm_answer("out h c", "out", "h", "c", "grad x", "grad w", "grad b"),
    implementations={"eager": in_eager},
    remedies={"eager": Remedy(recompute_flat, train_recomputed)},
    signs=[
        Sign("recomputed", "learning input", "grad .*"),
        Sign("backward", shows="Invalid rank for GradTensorHolder", loud=True),
    ],
)
