"""Paddle's functions on traced values, by their own names and with their own arguments.

Each is made of the program's few instructions, so none needs a gradient of its own.
"""

from __future__ import annotations

import functools
import itertools
import math
from typing import Any, Callable, Sequence

import paddle

from rnnbench_kernels._step import program as p
from rnnbench_kernels._step.program import Untraceable, View
from rnnbench_kernels._step.traced import NUMBERS, Trace, Traced

OPERATORS: dict[str, Callable[..., Any]] = {}
_NARROWEST_PRODUCT = 4  # columns. Fewer are multiplied and summed as any other tensors are


def operator(*names: str) -> Callable[[Any], Any]:
    def register(function: Any) -> Any:
        OPERATORS.update(dict.fromkeys(names or [function.__name__.rstrip("_")], function))
        return function

    return register


def _trace_of(values: Sequence[Any]) -> Trace:
    return next(own.trace for own in values if isinstance(own, Traced))


def _require_floats(trace: Trace, *values: Any) -> None:
    if any(not isinstance(own, NUMBERS) and own.dtype != trace.dtype for own in values):
        raise Untraceable("it computes with integers, or with two types of float")


def _views(trace: Trace, values: Sequence[Any]) -> list[View]:
    rank = max(len(own.shape) for own in values if not isinstance(own, NUMBERS))
    return [trace.view(own, rank) for own in values]


def _compute(instruction: int, *values: Any, dtype: Any = None) -> Traced:
    trace = _trace_of(values)
    if dtype is None:
        _require_floats(trace, *values)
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
    trace = _trace_of([condition, x, y])
    _require_floats(trace, x, y)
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
    "glu": lambda x, axis=-1, name=None: split(x, 2, axis)[0] * sigmoid(split(x, 2, axis)[1]),
    "expand_as": lambda x, y: expand(x, y.shape),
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
    if not (isinstance(y, NUMBERS) and abs(y) in (0.5, 1, 2, 3, 4)):  # type: ignore[arg-type]
        raise Untraceable("it raises to an unusual power")
    found = sqrt(x) if abs(y) == 0.5 else functools.reduce(lambda a, b: a * b, [x] * int(abs(y)))  # type: ignore[arg-type]
    return found if y > 0 else 1 / found  # type: ignore[operator]


@operator("cast", "astype")
def cast(x: Traced, dtype: Any) -> Traced:
    if paddle.empty([1], dtype).dtype != x.trace.dtype:
        raise Untraceable(f"it casts to {dtype}")
    return Traced(x.trace, x.view, x.trace.dtype)


def _axes(x: Traced, axis: Any) -> list[int]:
    return [x.axis(own) for own in (axis if isinstance(axis, (list, tuple)) and axis else [axis])]


def _reduced(
    x: Traced, axis: Any, keepdim: bool, start: float, instruction: int, *given: View
) -> Traced:
    _require_floats(x.trace, x)
    axes, shape = _axes(x, axis), x.view.shape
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
    return math.prod(x.view.shape[own] for own in set(_axes(x, axis)))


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


def _packed(x: Traced) -> View:
    return x.view if x.view.is_contiguous else x.trace.compute(p.COPY, x.view)


def _swapped(x: Any) -> Any:
    rank = len(x.shape)
    return x if rank < 2 else x.transpose([*range(rank - 2), rank - 1, rank - 2])


@operator("matmul", "__matmul__", "bmm", "mm")
def matmul(
    x: Any, y: Any, transpose_x: bool = False, transpose_y: bool = False, name: Any = None
) -> Any:
    trace, x = _trace_of([x, y]), _swapped(x) if transpose_x else x
    _require_floats(trace, x, y)
    if (
        len(y.shape) == 2
        and not isinstance(y, Traced)
        and y.shape[not transpose_y] >= _NARROWEST_PRODUCT
    ):
        live, matrix = paddle.is_grad_enabled(), trace.shared(y)
        left = _packed(x)._replace(live=x.view.live and live)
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
def reshape(x: Traced, shape: Sequence[int], name: Any = None) -> Traced:
    sizes = [x.shape[n] if size == 0 else int(size) for n, size in enumerate(shape)]
    sizes = [math.prod(x.shape) // -math.prod(sizes) if size == -1 else size for size in sizes]
    if sizes[:1] != x.shape[:1] or math.prod(sizes) != math.prod(x.shape):
        raise Untraceable("it mixes the sequences of a batch")
    view = _packed(x)
    return x.seen_as(
        p.whole(view.buffer, tuple(sizes[1:]))._replace(offset=view.offset, live=view.live)
    )


@operator()
def flatten(x: Traced, start_axis: int = 0, stop_axis: int = -1, name: Any = None) -> Any:
    return reshape(x, [*x.shape[: x.axis(start_axis) + 1], -1, *x.shape[x.axis(stop_axis) + 2 :]])


@operator()
def transpose(x: Traced, perm: Sequence[int], name: Any = None) -> Traced:
    axes = [x.axis(axis) for axis in perm[1:]]
    if perm[0] % x.ndim or sorted(axes) != list(range(x.ndim - 1)):
        raise Untraceable("it mixes the sequences of a batch")
    return x.seen_as(x.view.arranged(axes))


@operator()
def unsqueeze(x: Traced, axis: Any, name: Any = None) -> Traced:
    for own in axis if isinstance(axis, (list, tuple)) else [axis]:
        axes: list[int | None] = [*range(x.ndim - 1)]
        axes.insert(x.axis(own, added=1), None)
        x = x.seen_as(x.view.arranged(axes))
    return x


@operator()
def squeeze(x: Traced, axis: Any = None, name: Any = None) -> Traced:
    every = [n for n, size in enumerate(x.shape) if size == 1]
    axes = _axes(x, axis) if axis is not None else [x.axis(n) for n in every]
    kept = [n for n, size in enumerate(x.view.shape) if size > 1 or n not in axes]
    return x.seen_as(x.view.arranged(kept))


@operator("expand", "broadcast_to")
def expand(x: Traced, shape: Sequence[int], name: Any = None) -> Traced:
    sizes = [old if new == -1 else int(new) for old, new in zip(x.shape, shape)]
    if len(shape) != x.ndim or sizes[0] != len(x):
        raise Untraceable("it mixes the sequences of a batch")
    return x.seen_as(x.view.broadcast(tuple(sizes[1:])))


@operator()
def tile(x: Traced, repeat_times: Sequence[int], name: Any = None) -> Any:
    for axis, times in enumerate(repeat_times, -len(repeat_times)):
        x = concat([x] * int(times), axis) if times != 1 or axis < -x.ndim else x
    return x


@operator("__getitem__")
def index(x: Any, where: Any) -> Traced:
    parts = list(where) if isinstance(where, tuple) else [where]
    if not all(own is None or own is ... or type(own) in (int, slice) for own in parts):
        raise Untraceable("it indexes by a tensor or a list")
    parts += [] if ... in parts else [...]
    rest, at = x.ndim - sum(own is not None for own in parts) + 1, parts.index(...)
    parts[at : at + 1] = [slice(None)] * rest
    if rest < 0 or parts[0] != slice(None):
        raise Untraceable("it mixes the sequences of a batch")
    view, numbers = x.view, itertools.count()
    axes: list[int | None] = []
    for own in parts[1:]:
        if own is None:
            axes.append(None)
            continue
        axis = next(numbers)
        picked = range(view.shape[axis])[own]
        view = view.part(axis, picked if isinstance(own, slice) else range(picked, picked + 1))
        axes += [axis] if isinstance(own, slice) else []
    if 0 in view.shape:
        raise Untraceable("it has an empty tensor")
    return x.seen_as(view.arranged(axes))  # type: ignore[no-any-return]


@operator()
def split(x: Traced, num_or_sections: Any, axis: int = 0, name: Any = None) -> list[Traced]:
    own = x.axis(axis)
    size, sizes = x.view.shape[own], num_or_sections
    sizes = [size // sizes] * sizes if isinstance(sizes, int) else [int(n) for n in sizes]
    sizes = [size - sum(sizes) - 1 if n == -1 else n for n in sizes]
    if sum(sizes) != size or min(sizes) < 1:
        raise Untraceable("its shapes do not fit")
    ends = itertools.accumulate(sizes)
    return [x.seen_as(x.view.part(own, range(end - n, end))) for n, end in zip(sizes, ends)]


operator("chunk")(lambda x, chunks, axis=0, name=None: split(x, chunks, axis))
operator("unbind", "unstack")(
    lambda x, axis=0: [squeeze(own, axis) for own in split(x, x.shape[axis], axis)]
)
operator("flip")(
    lambda x, axis: index(
        x,
        (
            slice(None),
            *(slice(None, None, -1 if n in _axes(x, axis) else 1) for n in range(x.ndim - 1)),
        ),
    )
)


@operator()
def concat(x: Sequence[Any], axis: int = 0, name: Any = None) -> Traced:
    first = next(own for own in x if isinstance(own, Traced))
    trace, along, start = first.trace, first.axis(axis), 0
    _require_floats(trace, *x)
    shape = list(first.view.shape)
    shape[along] = sum(own.shape[axis] for own in x)
    out = trace.new(tuple(shape))
    for own in x:
        part = out.part(along, range(start, start + own.shape[axis]))
        if list(own.shape) != [trace.batch, *part.shape]:
            raise Untraceable("its shapes do not fit")
        trace.write(part, p.COPY, trace.view(own, first.ndim))
        start += own.shape[axis]
    return Traced(trace, out, trace.dtype)


operator("stack")(lambda x, axis=0, name=None: concat([own.unsqueeze(axis) for own in x], axis))


@operator()
def cumsum(x: Traced, axis: Any = None) -> Any:
    """In strides that double."""
    size, stride = x.view.shape[x.axis(axis)], 1
    while stride < size:
        done, rest = split(x, [stride, -1], axis)
        x, stride = concat([done, rest + split(x, [-1, stride], axis)[0]], axis), 2 * stride
    return x


@operator()
def normalize(x: Traced, p: float = 2, axis: int = 1, epsilon: float = 1e-12) -> Any:
    if p != 2:
        raise Untraceable("it normalises by an unusual norm")
    return x * (1 / sqrt(clip(sum_(x * x, axis, None, True), epsilon**2)))


@operator()
def dropout(
    x: Traced,
    p: float = 0.5,
    axis: None = None,
    training: bool = True,
    inplace: bool = False,
    mode: str = "upscale_in_train",
    name: Any = None,
) -> Any:
    """Paddle draws the masks of all steps, which are then one more input."""
    if axis is not None or inplace or mode not in ("upscale_in_train", "downscale_in_infer"):
        raise Untraceable("it calls dropout in an unusual way")
    if not (training and p):
        return x if mode == "upscale_in_train" else x * (1 - p)
    ones = paddle.ones([*x.trace.padded_shape, *x.view.shape], x.dtype)
    return x * x.trace.input(paddle.nn.functional.dropout(ones, p, mode=mode))


def _on_all_steps(name: str) -> None:
    """For a function of ids that are an input: Paddle does it before the loop."""

    def apply(x: Traced, *given: Any, **named: Any) -> Traced:
        trace, ids = x.trace, x.trace.inputs.get(x.view.buffer)
        shape = [*trace.padded_shape, *x.view.shape]
        if ids is None or not x.view.is_contiguous or math.prod(shape) != math.prod(ids.shape):
            raise Untraceable(f"it calls {name} on ids of its own making")
        if any(map(named.get, ("max_norm", "scale_grad_by_freq", "sparse"))):
            raise Untraceable(f"it calls {name} with an option that goes by the step")
        ids = ids.reshape(shape)
        if trace.lengths is not None:  # padding may hold anything
            live = paddle.nn.functional.sequence_mask(
                trace.lengths, trace.padded_shape[not trace.time_major]
            )
            live = (live.t() if trace.time_major else live).astype(ids.dtype)
            ids = ids * live.reshape([*live.shape, *[1] * (x.ndim - 1)])
        return trace.input(getattr(paddle.nn.functional, name)(ids, *given, **named))

    operator(name)(apply)


_on_all_steps("embedding")
_on_all_steps("one_hot")
