"""Paddle's element-wise functions, on traced values."""

from __future__ import annotations

import functools
from typing import Any, Sequence

import paddle

from rnnbench_kernels._step import program as p
from rnnbench_kernels._step.program import Untraceable, View
from rnnbench_kernels._step.traced import (
    NUMBERS,
    OPERATORS,
    Trace,
    Traced,
    operator,
    require_floats,
    trace_of,
)


def _views(trace: Trace, values: Sequence[Any]) -> list[View]:
    rank = max(len(own.shape) for own in values if not isinstance(own, NUMBERS))
    return [trace.view(own, rank) for own in values]


def _compute(instruction: int, *values: Any, dtype: Any = None) -> Traced:
    trace = trace_of(values)
    if dtype is None:
        require_floats(trace, *values)
    return Traced(trace, trace.compute(instruction, *_views(trace, values)), dtype or trace.dtype)


def _binary(instruction: int, *names: str, swapped: bool = False, dtype: Any = None) -> None:
    def apply(x: Any, y: Any, name: Any = None) -> Traced:
        return _compute(instruction, *((y, x) if swapped else (x, y)), dtype=dtype)

    operator(*names)(apply)


def _unary(instruction: int, name: str) -> Any:
    return operator(name)(lambda x, name=None: _compute(instruction, x))


for _instruction, _name, _symbol in (
    (p.ADD, "add", "add"),
    (p.SUB, "subtract", "sub"),
    (p.MUL, "multiply", "mul"),
    (p.DIV, "divide", "truediv"),
):
    _binary(_instruction, _name, f"__{_symbol}__")
    _binary(_instruction, f"__r{_symbol}__", swapped=True)
_binary(p.ABOVE, "greater_than", "__gt__", dtype=paddle.bool)
_binary(p.ABOVE, "less_than", "__lt__", swapped=True, dtype=paddle.bool)
_binary(p.AT_LEAST, "greater_equal", "__ge__", dtype=paddle.bool)
_binary(p.AT_LEAST, "less_equal", "__le__", swapped=True, dtype=paddle.bool)
_binary(p.EQUAL, "equal", "__eq__", dtype=paddle.bool)
tanh, sigmoid, exp = _unary(p.TANH, "tanh"), _unary(p.SIGMOID, "sigmoid"), _unary(p.EXP, "exp")
log, sqrt = _unary(p.LOG, "log"), _unary(p.SQRT, "sqrt")


@operator()
def where(condition: Any, x: Any, y: Any, name: Any = None) -> Any:
    trace = trace_of([condition, x, y])
    require_floats(trace, x, y)
    if condition.dtype != paddle.bool or all(isinstance(own, NUMBERS) for own in (x, y)):
        raise Untraceable("it calls where in an unusual way")
    return _compute(p.SELECT, condition, x, y, dtype=trace.dtype)


for _name, _function in {
    "__neg__": lambda x: x * -1,
    "__ne__ not_equal": lambda x, y: _compute(p.EQUAL, x, y, dtype=paddle.bool).logical_not(),
    "logical_not": lambda x: x == 0,
    "abs __abs__": lambda x: where(x > 0, x, where(x == 0, 0.0, -x)),
    "square": lambda x: x * x,
    "rsqrt": lambda x: 1 / sqrt(x),
    "reciprocal": lambda x: 1 / x,
    "maximum": lambda x, y: where(OPERATORS["less_equal"](x, y), y, x),
    "minimum": lambda x, y: where(OPERATORS["greater_equal"](x, y), y, x),
    "masked_fill": lambda x, mask, value: where(mask, value, x),
    "relu": lambda x, name=None: where(x <= 0, 0.0, x),
    "leaky_relu": lambda x, negative_slope=0.01, name=None: where(x > 0, x, x * negative_slope),
    "silu swish": lambda x, name=None: x * sigmoid(x),
    "glu": lambda x, axis=-1, name=None: x.split(2, axis)[0] * sigmoid(x.split(2, axis)[1]),
    "expand_as": lambda x, y: x.expand(y.shape),
    "softsign": lambda x, name=None: x / (1 + abs(x)),
    "hardtanh": lambda x, min=-1.0, max=1.0, name=None: x.clip(min, max),
    "hardsigmoid": lambda x, slope=0.1666667, offset=0.5, name=None: (x * slope + offset).clip(
        0, 1
    ),
    "elu": lambda x, alpha=1.0, name=None: where(x > 0, x, alpha * (exp(x.clip(max=1)) - 1)),
    "scale": lambda x, scale=1.0, bias=0.0: x * scale + bias,
    "lerp": lambda x, y, weight: x + weight * (y - x),
    "clone contiguous assign": lambda x: x,
    "detach": lambda x: x.seen_as(x.view._replace(live=False)),
    "dim": lambda x: x.ndim,
    "is_tensor": lambda x: True,
    "zeros_like": lambda x, dtype=None: paddle.zeros(x.shape, dtype or x.dtype),
    "ones_like": lambda x, dtype=None: paddle.ones(x.shape, dtype or x.dtype),
    "full_like": lambda x, fill_value, dtype=None: paddle.full(
        x.shape, fill_value, dtype or x.dtype
    ),
}.items():
    operator(*_name.split())(_function)


@operator()
def softplus(x: Any, beta: float = 1, threshold: float = 20, name: Any = None) -> Any:
    grown = exp((x * beta).clip(max=threshold + 1))
    # 1 + grown would lose a small one, whose logarithm is then given by its series.
    gentle = where(grown < 1e-4, grown * (1 - grown * (0.5 - grown / 3)), log(1 + grown))
    return where(x * beta > threshold, x, gentle / beta)


@operator()
def clip(x: Any, min: Any = None, max: Any = None, name: Any = None) -> Any:
    if not all(own is None or isinstance(own, NUMBERS) for own in (min, max)):
        raise Untraceable("it clips to a tensor")
    x = x if min is None else where(x <= min, min, x)
    return x if max is None else where(x >= max, max, x)


@operator("pow", "__pow__")
def power(x: Any, y: Any, name: Any = None) -> Any:
    if not (isinstance(y, NUMBERS) and abs(y) in (0.5, 1, 2, 3, 4)):
        raise Untraceable("it raises to an unusual power")
    found = sqrt(x) if abs(y) == 0.5 else functools.reduce(lambda a, b: a * b, [x] * int(abs(y)))
    return found if y > 0 else 1 / found


@operator("cast", "astype")
def cast(x: Traced, dtype: Any) -> Traced:
    if paddle.empty([1], dtype).dtype != x.trace.dtype:
        raise Untraceable(f"it casts to {dtype}")
    return Traced(x.trace, x.view, x.trace.dtype)
