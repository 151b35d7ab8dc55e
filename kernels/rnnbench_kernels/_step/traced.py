"""What a step is given in place of tensors. Whatever is not defined for them raises."""

from __future__ import annotations

from typing import Any, Callable, Sequence

import numpy as np
import paddle

from rnnbench_kernels._step.program import (
    FIRST_CONSTANTS,
    PADDED,
    PER_SEQUENCE,
    SHARED,
    Program,
    Untraceable,
    View,
    constant,
)

NUMBERS: Any = int, float, np.number
# Paddle's functions, by their own names and with their own arguments. Each is made of the program's
# few instructions, so none needs a gradient of its own.
OPERATORS: dict[str, Callable[..., Any]] = {}


class Trace(Program):
    """A program in the making, with the tensors and the numbers that it reads."""

    def __init__(self, sizes: tuple[int, int], time_major: bool, lengths: Any, dtype: Any) -> None:
        super().__init__()
        self.padded_shape = list(sizes if time_major else sizes[::-1])
        self.batch, self.time_major, self.lengths, self.dtype = sizes[1], time_major, lengths, dtype
        self.constants = list(FIRST_CONSTANTS)
        self.tensors: dict[int, Any] = {}  # by buffer
        self.inputs: dict[int, Any] = {}  # those that have steps, as they were given
        self._captured: dict[tuple[int, int], tuple[Any, View]] = {}

    def number(self, value: float) -> View:
        self.constants.append(float(value))
        return constant(len(self.constants) - 1)

    def hold(self, tensor: Any, kind: int, shape: Any) -> View:
        if tensor.dtype != self.dtype:
            if tensor.is_floating_point() or tensor.is_complex():
                raise Untraceable("it mixes types of float")
            if np.abs(tensor.numpy()).max(initial=0) > 2**24:
                raise Untraceable("it has integers that a float cannot hold")
            tensor = tensor.astype(self.dtype)
        if not tensor.place.is_cpu_place():
            raise Untraceable("it uses a tensor that is not on the CPU")
        view = self.new(tuple(shape), kind, not tensor.stop_gradient)
        self.tensors[view.buffer] = tensor
        return view

    def input(self, tensor: Any) -> Traced:
        """One step of a tensor that has them all."""
        view = self.hold(tensor, PADDED, tensor.shape[2:])
        self.inputs[view.buffer] = tensor
        return Traced(self, view, tensor.dtype)

    def shared(self, tensor: Any) -> View:
        return self._capture(tensor, SHARED, tensor.shape)

    def _capture(self, tensor: Any, kind: int, shape: Any) -> View:
        if (id(tensor), kind) not in self._captured:
            self._captured[id(tensor), kind] = tensor, self.hold(tensor, kind, shape)
        return self._captured[id(tensor), kind][1]

    def view(self, value: Any, rank: int) -> View:
        """As an operand, where the result has so many axes, of which the first is the batch."""
        if isinstance(value, NUMBERS):
            return self.number(value)
        if isinstance(value, Traced):
            if value.ndim != rank or value.trace is not self:
                raise Untraceable("it mixes the sequences of a batch")
            view = value.view
        elif not isinstance(value, paddle.Tensor):
            raise Untraceable(f"it computes with a {type(value).__name__}")
        elif (own := len(value.shape)) < rank:
            view = self.shared(value).arranged([*[None] * (rank - 1 - own), *range(own)])
        elif value.shape[0] == 1:
            view = self.shared(value).arranged(range(1, rank))
        elif value.shape[0] == self.batch:
            view = self._capture(value, PER_SEQUENCE, value.shape[1:])
        else:
            raise Untraceable("its shapes do not fit")
        return view if paddle.is_grad_enabled() else view._replace(live=False)


class Traced:
    """Its methods are the `OPERATORS`."""

    __array_ufunc__, stop_gradient = None, False

    def __init__(self, trace: Trace, view: View, dtype: Any) -> None:
        self.trace, self.view, self.dtype = trace, view, dtype
        self.ndim = len(view.shape) + 1

    @property
    def shape(self) -> list[int]:
        return [self.trace.batch, *self.view.shape]

    def __len__(self) -> int:
        return self.trace.batch

    def _read(self, *_: Any) -> Any:
        raise Untraceable("it looks at its data, as a branch does")

    __bool__ = __float__ = __int__ = __index__ = __iter__ = __array__ = _read
    numpy = item = tolist = __str__ = __format__ = _read

    def __getattr__(self, name: str) -> Callable[..., Any]:
        raise Untraceable(f"it uses Tensor.{name}")

    def seen_as(self, view: View) -> Traced:
        live = view.live and paddle.is_grad_enabled()
        return Traced(self.trace, view if live else view._replace(live=False), self.dtype)

    def axis(self, axis: int, added: int = 0) -> int:
        """Its place in the view, which lacks the batch."""
        rank = self.ndim + added
        if not (isinstance(axis, int) and -rank <= axis < rank and axis % rank):
            raise Untraceable("it mixes the sequences of a batch")
        return axis % rank - 1


def operator(*names: str) -> Callable[[Any], Any]:
    def register(function: Any) -> Any:
        OPERATORS.update(dict.fromkeys(names or [function.__name__.rstrip("_")], function))
        return function

    return register


def trace_of(values: Sequence[Any]) -> Trace:
    return next(own.trace for own in values if isinstance(own, Traced))


def require_floats(trace: Trace, *values: Any) -> None:
    if any(not isinstance(own, NUMBERS) and own.dtype != trace.dtype for own in values):
        raise Untraceable("it computes with integers, or with two types of float")
