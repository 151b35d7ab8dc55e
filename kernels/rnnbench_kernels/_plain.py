"""Recurrent layers step by step, on element-wise operators. Slow, and twice differentiable."""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple, Sequence

import paddle
from paddle.nn.functional import relu, sigmoid

from rnnbench_kernels import _paddle
from rnnbench_kernels._dynamic import choose, plain_loop, size_of


class Weights(NamedTuple):
    """Of one direction: tensors, or arrays on the tuned path. The last three may be None."""

    w_ih: Any
    w_hh: Any
    b_ih: Any
    b_hh: Any
    w_ho: Any


Stack = Sequence[Sequence[Weights]]  # by layer and direction


def affine(x: Any, weight: Any, bias: Any) -> Any:
    product = paddle.matmul(x, weight, transpose_y=True)
    return product if bias is None else product + bias


def _step(cell: str, weights: Weights, from_x: Any, state: list[Any]) -> tuple[Any, list[Any]]:
    from_h = affine(state[0], weights.w_hh, weights.b_hh)
    if cell == "lstm":
        i, f, g, o = paddle.split(from_x + from_h, 4, -1)
        c = sigmoid(f) * state[1] + sigmoid(i) * paddle.tanh(g)
        h = sigmoid(o) * paddle.tanh(c)
        h = h if weights.w_ho is None else paddle.matmul(h, weights.w_ho)
        return h, [h, c]
    if cell == "gru":
        (r_x, z_x, n_x), (r_h, z_h, n_h) = (paddle.split(part, 3, -1) for part in (from_x, from_h))
        fresh = paddle.tanh(n_x + sigmoid(r_x + r_h) * n_h)
        h = fresh + sigmoid(z_x + z_h) * (state[0] - fresh)
    elif cell == "product":
        return from_x + from_h, [state[0] * (from_x + from_h)]
    else:
        h = (relu if cell == "relu" else paddle.tanh)(from_x + from_h)
    return h, [h]


def without_padding(x: Any, lengths: Any, time_major: bool = True) -> Any:
    """Zeros in its place. In few operators, as a predictor pays for each."""
    if lengths is None:
        return x
    steps = paddle.arange(size_of(x, 0 if time_major else 1), dtype="int64")
    padded = steps.unsqueeze(1) >= lengths if time_major else steps >= lengths.unsqueeze(1)
    if not _paddle.FILLS_IN_ONE_OPERATOR:
        return choose(paddle.logical_not(padded), x)
    return paddle.masked_fill(x, padded.unsqueeze(2), 0.0)


def mirrored(x: Any, lengths: Any) -> Any:
    """Reverse each sequence within its own length."""
    if lengths is None:
        return paddle.flip(x, [0])
    steps, batch = size_of(x, 0), size_of(x, 1)
    t, sequence = (paddle.arange(size, dtype="int64") for size in (steps, batch))
    t = t.unsqueeze(1)
    source = paddle.maximum(lengths - 1 - t, paddle.zeros([1], "int64"))
    rows = (source * (sequence[-1] + 1) + sequence).flatten()
    picked = paddle.gather(x.flatten(0, 1), rows).reshape([steps, batch, x.shape[2]])
    return choose(t < lengths, picked)


def by_layer(
    layer: Any, run: Any, x: Any, states: list[Any], parts: Sequence[Any]
) -> tuple[Any, list[Any]]:
    """Call `run(x, states, part)` for each level of `layer`, with its dropout between them."""
    lasts, count = [], layer.num_directions
    for depth, part in enumerate(parts):
        if depth and layer.dropout:
            x = paddle.nn.functional.dropout(x, layer.dropout, training=layer.training)
        first = [s if len(parts) == 1 else s[depth * count : (depth + 1) * count] for s in states]
        x, last = run(x, first, part)
        lasts.append(last)
    return x, [each[0] if len(each) == 1 else paddle.concat(list(each)) for each in zip(*lasts)]


def by_direction(
    run: Any, x: Any, states: list[Any], weights: Sequence[Any], lengths: Any
) -> tuple[Any, list[Any]]:
    """Time-major. `run(x, states, weights)` goes forwards, with states that have no first axis."""
    outs, lasts = [], []
    for backwards, own in enumerate(weights):
        given = mirrored(x, lengths) if backwards else x
        out, last = run(given, [state[backwards] for state in states], own)
        outs.append(mirrored(out, lengths) if backwards else out)
        lasts.append(last)
    return paddle.concat(outs, axis=2), [paddle.stack(list(each)) for each in zip(*lasts)]


def run_layer(
    cell: str,
    x: Any,
    states: list[Any],
    weights: Sequence[Weights],
    lengths: Any,
    inference: bool = False,
) -> tuple[Any, list[Any]]:
    """Time-major, padded with zeros. Only for `inference` may a graph leave the steps open."""

    def run(x: Any, first: list[Any], own: Weights) -> Any:
        step, from_x = partial(_step, cell, own), affine(x, own.w_ih, own.b_ih)
        if x.shape[0] >= 0 or not inference:
            return plain_loop(step, from_x, first, lengths, time_major=True)
        out, last = _paddle.while_loop_over(step, from_x, first, lengths)
        return without_padding(out, lengths), last

    return by_direction(run, x, states, weights, lengths)
