"""One step as a list of instructions, each of which does the same to every sequence.

Shapes here have no batch axis. Slicing, transposing and broadcasting only make a new `View`, and an
instruction that adds to a broadcast view sums over the broadcast axes.
"""

from __future__ import annotations

import math
from typing import NamedTuple, Sequence, Tuple

Shape = Tuple[int, ...]

# Which row of a buffer belongs to a sequence at a step.
SHARED = 0  # the only one, as of a weight
PER_SEQUENCE = 1  # the sequence's own, at every step
PADDED = 2  # that in the inputs and outputs
LOCAL = 3  # any that is free, for this step alone
TAPE = 4  # the token's own, which is kept for the backward pass
CONSTANTS = 0  # the first buffer, which starts with these numbers
FIRST_CONSTANTS = 0.0, -1.0, 0.5

(COPY, MUL, ADD, SUB, DIV, TANH, SIGMOID, EXP, LOG, SQRT) = range(10)
(ABOVE, AT_LEAST, EQUAL, SELECT, LARGEST, TANH_SLOPE, SIGMOID_SLOPE, MATMUL) = range(10, 18)


class Untraceable(Exception):
    """Its words say why the step must run as a plain loop."""


class View(NamedTuple):
    buffer: int
    offset: int
    shape: Shape
    strides: Shape
    live: bool = True  # gradients flow back through it

    def broadcast(self, shape: Shape) -> View:
        if shape == self.shape:
            return self
        lacking = len(shape) - len(self.shape)
        own = zip((1,) * lacking + self.shape, (0,) * lacking + self.strides, shape)
        strides = [stride if size == new else 0 if size == 1 else None for size, stride, new in own]
        if lacking < 0 or None in strides:
            raise Untraceable("its shapes do not fit")
        return View(self.buffer, self.offset, shape, tuple(strides), self.live)  # type: ignore[arg-type]

    def arranged(self, axes: Sequence[int | None]) -> View:
        """With these of its axes, in that order. None is a new one, of size 1."""
        shape = tuple(1 if axis is None else self.shape[axis] for axis in axes)
        strides = tuple(0 if axis is None else self.strides[axis] for axis in axes)
        return View(self.buffer, self.offset, shape, strides, self.live)

    def part(self, axis: int, picked: range) -> View:
        shape, strides = list(self.shape), list(self.strides)
        shape[axis], strides[axis] = len(picked), strides[axis] * picked.step
        offset = self.offset + picked.start * self.strides[axis]
        return View(self.buffer, offset, tuple(shape), tuple(strides), self.live)

    @property
    def is_contiguous(self) -> bool:
        packed = whole(0, self.shape).strides
        return all(size == 1 or a == b for size, a, b in zip(self.shape, self.strides, packed))

    @property
    def is_broadcast(self) -> bool:
        return any(size > 1 and not stride for size, stride in zip(self.shape, self.strides))


def whole(buffer: int, shape: Shape) -> View:
    strides, stride = [], 1
    for size in reversed(shape):
        strides.append(stride)
        stride *= size
    return View(buffer, 0, shape, tuple(reversed(strides)))


def constant(place: int) -> View:
    return View(CONSTANTS, place, (), (), False)


ZERO, MINUS_ONE, HALF = map(constant, range(3))


class Buffer(NamedTuple):
    kind: int
    width: int  # of a row
    learns: bool = False  # it is a tensor of the caller's that wants a gradient


class Instruction(NamedTuple):
    """All its views have one shape, but for `MATMUL`, whose second is a shared matrix."""

    operator: int
    out: View
    given: tuple[View, ...]
    adds: bool = False  # to what `out` holds


class Program:
    def __init__(self, buffers: Sequence[Buffer] = (Buffer(SHARED, 0),)) -> None:
        self.buffers = list(buffers)
        self.code: list[Instruction] = []

    def new(self, shape: Shape, kind: int = LOCAL, learns: bool = False) -> View:
        if 0 in shape:
            raise Untraceable("it has an empty tensor")
        self.buffers.append(Buffer(kind, math.prod(shape), learns))
        return whole(len(self.buffers) - 1, shape)

    def write(self, out: View, operator: int, *given: View, adds: bool = False) -> View:
        spread = tuple([own.broadcast(out.shape) for own in given])
        self.code.append(Instruction(operator, out, spread, adds))
        return out

    def compute(self, operator: int, *given: View) -> View:
        """Those that are no constants have one rank."""
        shapes = [own.shape for own in given if own.shape]
        return self.write(self.new(tuple(map(max, zip(*shapes)))), operator, *given)
