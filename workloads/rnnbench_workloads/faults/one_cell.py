"""A tanh cell over a short sequence, for the cases about loops in graphs."""

from __future__ import annotations

from typing import Any

import numpy as np

from rnnbench_workloads.declare import Arrays
from rnnbench_workloads.modes.helpers import differentiate, tensors
from rnnbench_workloads.paddle_api import fixed, paddle
from rnnbench_workloads.reference.arrays import finite_differences, random_inputs

STEPS = 4
CELL = {
    **random_inputs(
        0.6, x=(STEPS, 3, 2), h0=(3, 2), w=(2, 2), u=(2, 2), d_last=(3, 2), d_all=(STEPS, 3, 2)
    ),
    "steps": np.array(STEPS, np.int64),
}


def tanh_cell(ops: Any, x_t: Any, h: Any, w: Any, u: Any) -> Any:
    return ops.tanh(ops.matmul(x_t, w) + ops.matmul(h, u))


def cell_answer(output: str, from_zeros: bool) -> Arrays:
    """`output` is `last` or `all`."""

    def model(v: Arrays) -> Arrays:
        states = [0 * v["h0"] if from_zeros else v["h0"]]
        for x_t in v["x"]:
            states.append(tanh_cell(np, x_t, states[-1], v["w"], v["u"]))
        return {output: states[-1] if output == "last" else np.stack(states[1:])}

    return finite_differences(model, CELL, ["w", "u"])


def run_converted(function: Any, output: str, unrolled: bool) -> Arrays:
    """Train `function(x, h0, w, u, steps)` under to_static; a tensor `steps` makes a real loop."""
    v = tensors({k: CELL[k] for k in ("h0", "w", "u")}, "h0", "w", "u")
    steps = STEPS if unrolled else paddle.to_tensor(CELL["steps"])
    result = paddle.jit.to_static(function, full_graph=True)(
        paddle.to_tensor(CELL["x"]), *v.values(), steps
    )
    return differentiate({output: result}, v, CELL)


def unrolled_loop(step: Any, x: Any, h: Any, steps: Any) -> Any:
    """`x` is time-major and padded to a fixed length. `steps` is one length, or one a row."""
    import paddle

    states = []
    for t in range(x.shape[0]):  # a Python int, so no `while` operator is made
        live = paddle.cast(steps > t, h.dtype).reshape([-1] + [1] * (len(h.shape) - 1))
        h = live * step(x[t], h) + (1 - live) * h
        states.append(h)
    return paddle.stack(states), h


def loop_over_cell(cell: Any, x: Any, state: Any, time_major: bool = False) -> Any:
    """In place of nn.RNN(cell)."""
    import paddle

    outs, axis = [], 0 if time_major else 1
    for x_t in paddle.unstack(x, axis):
        out, state = cell(x_t, state)
        outs.append(out)
    return paddle.stack(outs, axis), state


def run_with_loop(output: str, from_zeros: bool, loop: Any) -> Arrays:
    class Loop(paddle.nn.Layer):  # type: ignore[misc]
        def forward(self, x: Any, h0: Any, w: Any, u: Any, steps: Any) -> Any:
            first = paddle.zeros([3, 2]) if self.from_zeros else h0
            both = self.loop(lambda x_t, h: tanh_cell(paddle, x_t, h, w, u), x, first, steps)
            return both[self.part]

    model = Loop()  # with attributes, because 2.6's to_static loses a function's closure
    model.loop, model.from_zeros, model.part = loop, from_zeros, ("all", "last").index(output)
    return run_converted(model, output, unrolled=False)


def run_fixed_loop(output: str, from_zeros: bool, unrolled: bool) -> Arrays:
    class Loop(paddle.nn.Layer):  # type: ignore[misc]
        def forward(self, x: Any, h0: Any, w: Any, u: Any, steps: Any) -> Any:
            def step(x_t: Any, h: Any) -> tuple[Any, Any]:
                h = tanh_cell(paddle, x_t, h, w, u)
                return h, h

            first = paddle.zeros([3, 2]) if self.from_zeros else h0
            return self.loop(step, x, first, paddle.full([3], steps, "int64"), True)[self.part]

    model = Loop()  # with attributes, because 2.6's to_static loses a function's closure
    model.loop, model.from_zeros = fixed.dynamic_rnn, from_zeros
    model.part = ("all", "last").index(output)
    return run_converted(model, output, unrolled)
