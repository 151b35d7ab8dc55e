"""Recurrent layers on Paddle's `rnn` operator: for GPUs, for graphs, and without Numba.

That operator, which is cuDNN on a GPU, is right with all four weights present and wanting
gradients. Every call is reduced to that, in as few pieces as possible.
Everything here is time-major, and padded with zeros.
"""

from __future__ import annotations

import math
from functools import partial
from typing import Any, Sequence

import paddle

from rnnbench_kernels import _paddle
from rnnbench_kernels._dynamic import choose
from rnnbench_kernels._plain import Stack, Weights, affine, by_direction, by_layer, without_padding

_LOWEST_RESET = -60.0  # its sigmoid is as good as 0, and yet far from underflow


def _wanting_gradients(tensors: list[Any]) -> list[Any]:
    """The operator's backward pass writes all of its gradients, wanted or not."""
    if paddle.in_dynamic_mode():  # joined, so that `paddle.grad` cannot leave any of them out
        joined = paddle.concat([tensor.flatten() for tensor in tensors])
        parts = paddle.split(joined, [math.prod(tensor.shape) for tensor in tensors])
        return [part.reshape(tensor.shape) for part, tensor in zip(parts, tensors)]
    wanting = [paddle.assign(tensor) if tensor.stop_gradient else tensor for tensor in tensors]
    for tensor in wanting:
        tensor.stop_gradient = False
    return wanting


def _with_biases(own: Weights) -> Weights:
    def present(bias: Any) -> Any:
        return paddle.zeros(own.w_ih.shape[:1], own.w_ih.dtype) if bias is None else bias

    return own._replace(b_ih=present(own.b_ih), b_hh=present(own.b_hh))


def _in_one_call(
    owner: Any, x: Any, states: list[Any], weights: Stack, lengths: Any, training: bool
) -> tuple[Any, list[Any]]:
    each = [own for layer in weights for own in layer]
    flat = [w for own in each for w in own[:2]] + [b for own in each for b in own[2:4]]
    if training:
        x, *others = _wanting_gradients([x, *states, *flat])
        states, flat = others[: len(states)], others[len(states) :]
    return _paddle.rnn_operator(
        *(owner, x, states, flat, lengths),
        num_layers=len(weights),
        num_directions=len(weights[0]),
        dropout=0.0,
        training=training,
    )


def _squares(rows: Any) -> Any:
    return paddle.sum(rows.detach() * rows.detach(), -1)


def _with_reset_gates_ajar(x: Any, weights: Sequence[Weights]) -> tuple[Any, list[Weights]]:
    """The CPU's backward pass divides by a GRU's reset gate, which must not underflow to 0.

    So a gate that can come near that reads no input or bias, but an added feature of its own: what
    it would have read, clipped. There is always one such gate, so that no tensor is empty.
    """
    hidden = weights[0].w_hh.shape[1]
    w = paddle.concat([own.w_ih[:hidden] for own in weights])
    b = paddle.concat([(own.b_ih + own.b_hh)[:hidden] for own in weights])
    reach = paddle.sqrt(_squares(w) * paddle.max(_squares(x)))
    shut = paddle.logical_or(b.detach() - reach < _LOWEST_RESET, paddle.arange(b.shape[0]) == 0)
    gates = paddle.nonzero(shut).flatten()
    added = paddle.clip(affine(x, paddle.gather(w, gates), paddle.gather(b, gates)), _LOWEST_RESET)

    rows, changed = paddle.arange(3 * hidden).unsqueeze(1), []
    for direction, own in enumerate(weights):
        reads = paddle.logical_and(rows + direction * hidden == gates, rows < hidden)
        kept = paddle.logical_not(reads.any(1))
        w_ih = paddle.concat([choose(kept, own.w_ih), reads.astype(w.dtype)], 1)
        b_ih, b_hh = choose(kept, own.b_ih), choose(kept, own.b_hh)
        changed.append(own._replace(w_ih=w_ih, b_ih=b_ih, b_hh=b_hh))
    return paddle.concat([x, added], 2), changed


def on_cpu(x: Any) -> bool:
    return bool(
        x.place.is_cpu_place() if paddle.in_dynamic_mode() else paddle.get_device() == "cpu"
    )


def _run(
    owner: Any,
    x: Any,
    states: list[Any],
    weights: Stack,
    lengths: Any,
    from_zeros: bool,
    training: bool,
) -> tuple[Any, list[Any]]:
    call = partial(_in_one_call, owner, lengths=lengths, training=training)
    if training and owner.mode == "GRU" and on_cpu(x):
        x, lowest = _with_reset_gates_ajar(x, weights[0])  # what other layers read lies within ±1
        weights = [lowest, *weights[1:]]
    # Going backwards through padding, the operator loses the gradient of a given first state.
    apart = training and lengths is not None and not from_zeros and owner.num_directions == 2
    if not (apart or (owner.training and owner.dropout)):
        return call(x, states, weights)

    def forwards(x: Any, first: list[Any], own: Weights) -> tuple[Any, list[Any]]:
        out, last = call(x, [state.unsqueeze(0) for state in first], [[own]])
        return out, [state.squeeze(0) for state in last]

    def one_layer(x: Any, first: list[Any], own: Sequence[Weights]) -> tuple[Any, list[Any]]:
        return by_direction(forwards, x, first, own, lengths) if apart else call(x, first, [own])

    return by_layer(owner, one_layer, x, states, weights)


def run(
    owner: Any,
    x: Any,
    states: list[Any],
    weights: Stack,
    lengths: Any,
    from_zeros: bool,
    training: bool,
) -> tuple[Any, list[Any]]:
    weights = [[_with_biases(own) for own in layer] for layer in weights]
    run = partial(_run, owner, x, weights=weights, from_zeros=from_zeros, training=training)
    if lengths is None or on_cpu(x):
        return run(states, lengths=lengths)
    # cuDNN refuses an empty sequence, so it runs one step, which is thrown away.
    some = (lengths > 0).unsqueeze(0)
    out, last = run([choose(some, state) for state in states], lengths=paddle.clip(lengths, min=1))
    return without_padding(out, lengths), [choose(some, *pair) for pair in zip(last, states)]
