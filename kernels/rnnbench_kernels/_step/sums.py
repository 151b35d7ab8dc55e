"""Paddle's reductions and products, on traced values."""

from __future__ import annotations

import math
from typing import Any

import paddle

from rnnbench_kernels._step import program as p
from rnnbench_kernels._step.arithmetic import cast, clip, exp, log, sqrt, where
from rnnbench_kernels._step.program import Untraceable, View
from rnnbench_kernels._step.shapes import axes_of, concat, packed, split, squeeze
from rnnbench_kernels._step.traced import (
    Traced,
    operator,
    require_floats,
    trace_of,
)

_NARROWEST_PRODUCT = 4  # columns. Fewer are multiplied and summed as any other tensors are


def _reduced(
    x: Traced, axis: Any, keepdim: bool, start: float, instruction: int, *given: View
) -> Traced:
    require_floats(x.trace, x)
    axes, shape = axes_of(x, axis), x.view.shape
    out = x.trace.new(tuple(1 if n in axes else size for n, size in enumerate(shape)))
    x.trace.write(out, p.COPY, x.trace.number(start))
    x.trace.write(out.broadcast(shape), instruction, *given, adds=instruction != p.LARGEST)
    return x.seen_as(out.arranged([n for n in range(len(shape)) if keepdim or n not in axes]))


@operator()
def sum_(
    x: Traced, axis: Any = None, dtype: None = None, keepdim: bool = False, name: Any = None
) -> Any:
    if dtype is not None:
        raise Untraceable("it sums to another type")
    last = x.trace.code[-1]
    if (last.operator, last.out, last.adds) == (
        p.MUL,
        x.view,
        False,
    ):  # the product need not be stored
        return _reduced(x, axis, keepdim, 0, p.MUL, *last.given)
    return _reduced(x, axis, keepdim, 0, p.COPY, x.view)


@operator()
def max_(x: Traced, axis: Any = None, keepdim: bool = False, name: Any = None) -> Any:
    return _reduced(x, axis, keepdim, -math.inf, p.LARGEST, x.view)


def _count(x: Traced, axis: Any) -> int:
    return math.prod(x.view.shape[own] for own in set(axes_of(x, axis)))


@operator()
def mean(x: Traced, axis: Any = None, keepdim: bool = False, name: Any = None) -> Any:
    return sum_(x, axis, None, keepdim) * (1 / _count(x, axis))


@operator()
def var(x: Traced, axis: Any = None, unbiased: bool = True, keepdim: bool = False) -> Any:
    centred = x - mean(x, axis, True)
    return sum_(centred * centred, axis, None, keepdim) * (1 / max(_count(x, axis) - unbiased, 1))


operator("std")(lambda *given, **named: sqrt(var(*given, **named)))


@operator()
def logsumexp(x: Traced, axis: Any = None, keepdim: bool = False, name: Any = None) -> Any:
    top = max_(x, axis, True).detach()
    top = where(top == -math.inf, 0.0, top)
    found = log(sum_(exp(x - top), axis, None, True)) + top
    return found if keepdim else squeeze(found, axis)


@operator()
def softmax(x: Traced, axis: int = -1, dtype: None = None, name: Any = None) -> Any:
    x = x if dtype is None else cast(x, dtype)
    shares = exp(x - max_(x, axis, True).detach())
    return shares * (1 / sum_(shares, axis, None, True))


@operator()
def log_softmax(x: Traced, axis: int = -1, dtype: None = None, name: Any = None) -> Any:
    x = x if dtype is None else cast(x, dtype)
    return x - logsumexp(x, axis, True)


@operator()
def layer_norm(
    x: Any,
    normalized_shape: Any,
    weight: Any = None,
    bias: Any = None,
    epsilon: float = 1e-5,
    name: Any = None,
) -> Any:
    shape = [normalized_shape] if isinstance(normalized_shape, int) else list(normalized_shape)
    if x.shape[-len(shape) :] != shape:
        raise Untraceable("its shapes do not fit")
    axes = list(range(-len(shape), 0))
    centred = x - mean(x, axes, True)
    x = centred * (1 / sqrt(mean(centred * centred, axes, True) + epsilon))
    x = x if weight is None else x * (weight if len(shape) == 1 else weight.reshape(shape))
    return x if bias is None else x + (bias if len(shape) == 1 else bias.reshape(shape))


def _swapped(x: Any) -> Any:
    rank = len(x.shape)
    return x if rank < 2 else x.transpose([*range(rank - 2), rank - 1, rank - 2])


@operator("matmul", "__matmul__", "bmm", "mm")
def matmul(
    x: Any, y: Any, transpose_x: bool = False, transpose_y: bool = False, name: Any = None
) -> Any:
    trace, x = trace_of([x, y]), _swapped(x) if transpose_x else x
    require_floats(trace, x, y)
    if (
        len(y.shape) == 2
        and not isinstance(y, Traced)
        and y.shape[not transpose_y] >= _NARROWEST_PRODUCT
    ):
        live, matrix = paddle.is_grad_enabled(), trace.shared(y)
        left = packed(x)._replace(live=x.view.live and live)
        matrix = matrix.arranged([1, 0] if transpose_y else [0, 1])._replace(live=live)
        if left.shape[-1:] != matrix.shape[:1]:
            raise Untraceable("its shapes do not fit")
        out = trace.new((*left.shape[:-1], matrix.shape[1]))
        trace.code.append(p.Instruction(p.MATMUL, out, (left, matrix)))
        return Traced(trace, out, trace.dtype)
    y = _swapped(y) if transpose_y else y
    if len(x.shape) < 2 or x.shape[-1] != y.shape[-2 if len(y.shape) > 1 else 0]:
        raise Untraceable("its shapes do not fit")
    if len(y.shape) == 1:
        return sum_(x * y, -1)
    if len(y.shape) == 2 and isinstance(y, Traced):
        raise Untraceable("it mixes the sequences of a batch")
    return sum_(x.unsqueeze(-1) * (y.unsqueeze(-3) if len(y.shape) > 2 else y), -2)


@operator()
def linear(x: Any, weight: Any, bias: Any = None, name: Any = None) -> Any:
    return matmul(x, weight) if bias is None else matmul(x, weight) + bias


@operator()
def einsum(equation: str, x: Any, y: Any) -> Any:
    given, _, wanted = equation.replace(" ", "").partition("->")
    letters = list(dict.fromkeys(wanted + given.replace(",", "")))
    if not wanted.isalpha() or not all(
        own.isalpha() and len(set(own)) == len(own) for own in given.split(",")
    ):
        raise Untraceable("it calls einsum in an unusual way")

    def aligned(value: Any, own: str) -> Any:
        value = value.transpose([own.index(letter) for letter in letters if letter in own])
        sizes = iter(value.shape)
        return value.reshape([next(sizes) if letter in own else 1 for letter in letters])

    left, right = map(aligned, (x, y), given.split(","))
    summed = list(range(len(wanted), len(letters)))
    return sum_(left * right, summed) if summed else left * right


@operator()
def cumsum(x: Traced, axis: Any = None) -> Any:
    """In strides that double."""
    size, stride = x.view.shape[x.axis(axis)], 1
    while stride < size:
        done, rest = split(x, [stride, -1], axis)
        x, stride = concat([done, rest + split(x, [-1, stride], axis)[0]], axis), 2 * stride
    return x


@operator()
def normalize(x: Any, p: float = 2, axis: int = 1, epsilon: float = 1e-12) -> Any:
    if p != 2:
        raise Untraceable("it normalises by an unusual norm")
    return x * (1 / sqrt(clip(sum_(x * x, axis, None, True), epsilon**2)))
