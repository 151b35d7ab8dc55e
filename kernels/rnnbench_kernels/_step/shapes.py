"""Paddle's functions that slice, join and reshape, on traced values."""

from __future__ import annotations

import itertools
import math
from typing import Any, Sequence

from rnnbench_kernels._step import program as p
from rnnbench_kernels._step.program import Untraceable, View
from rnnbench_kernels._step.traced import (
    Traced,
    operator,
    require_floats,
)


def axes_of(x: Traced, axis: Any) -> list[int]:
    return [x.axis(own) for own in (axis if isinstance(axis, (list, tuple)) and axis else [axis])]


def packed(x: Traced) -> View:
    return x.view if x.view.is_contiguous else x.trace.compute(p.COPY, x.view)


@operator()
def reshape(x: Traced, shape: Sequence[int], name: Any = None) -> Traced:
    sizes = [x.shape[n] if size == 0 else int(size) for n, size in enumerate(shape)]
    sizes = [math.prod(x.shape) // -math.prod(sizes) if size == -1 else size for size in sizes]
    if sizes[:1] != x.shape[:1] or math.prod(sizes) != math.prod(x.shape):
        raise Untraceable("it mixes the sequences of a batch")
    view = packed(x)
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
    axes = axes_of(x, axis) if axis is not None else [x.axis(n) for n in every]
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
def index(x: Any, where: Any) -> Any:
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
    return x.seen_as(view.arranged(axes))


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
            *(slice(None, None, -1 if n in axes_of(x, axis) else 1) for n in range(x.ndim - 1)),
        ),
    )
)


@operator()
def concat(x: Sequence[Any], axis: int = 0, name: Any = None) -> Traced:
    first = next(own for own in x if isinstance(own, Traced))
    trace, along, start = first.trace, first.axis(axis), 0
    require_floats(trace, *x)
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
