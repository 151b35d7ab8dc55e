"""One call of an operator or a layer, in a form that can be made again on other tensors."""

from __future__ import annotations

import contextlib
from collections import OrderedDict
from typing import Any, Callable, Iterator, Sequence

import paddle
from paddle.jit.dy2static.program_translator import StaticFunction

from rnnbench_worker.audit import tensors

SMALL = 2**16  # elements. A tensor of up to this size is copied freely
_SINGLES = {"float32", "paddle.float32", "DataType.FLOAT32", "VarType.FP32"}
_TYPE_NAMES = str, type(paddle.float32), paddle.base.core.VarDesc.VarType


class _Slot:
    def __init__(self, number: int) -> None:
        self.number = number


def swapped(value: Any, swap: Callable[[Any], Any], twins: dict[int, Any]) -> Any:
    """A copy of any nest, and of the layers in it, with all else put through `swap`."""
    kind = type(value)
    if kind is tuple or kind is list:
        return kind([swapped(part, swap, twins) for part in value])
    if kind is dict or kind is OrderedDict:
        return kind([(key, swapped(part, swap, twins)) for key, part in value.items()])
    if kind is slice:
        return slice(swap(value.start), swap(value.stop), swap(value.step))
    if not isinstance(value, paddle.nn.Layer):
        return swap(value)
    if id(value) not in twins:
        twins[id(value)] = twin = object.__new__(kind)
        own = {k: v for k, v in vars(value).items() if not isinstance(v, StaticFunction)}
        vars(twin).update(swapped(own, swap, twins))
    return twins[id(value)]


def split(arguments: Any, kinds: Any = paddle.Tensor) -> tuple[Any, list[Any]]:
    """A template, and the tensors for its slots, each once."""
    slots: dict[int, _Slot] = {}
    found: list[Any] = []

    def to_slot(value: Any) -> Any:
        if not isinstance(value, kinds):
            return value
        if id(value) not in slots:
            slots[id(value)] = _Slot(len(found))
            found.append(value)
        return slots[id(value)]

    return swapped(arguments, to_slot, {}), found


def filled(template: Any, values: Sequence[Any], wide: bool = False) -> Any:
    """With `wide`, an argument that asks for float32 asks for float64."""

    def from_slot(value: Any) -> Any:
        if type(value) is _Slot:
            return values[value.number]
        if wide and isinstance(value, _TYPE_NAMES) and str(value) in _SINGLES:
            return "float64" if isinstance(value, str) else paddle.float64
        return value

    return swapped(template, from_slot, {})


def set_apart(tensor: Any, copy: bool = False) -> Any:
    """Its values, with no gradient. An operator may keep state in a small or integer operand."""
    if not tensor._is_initialized():
        return paddle.Tensor() if not tensor.shape or 0 not in tensor.shape else tensor
    copy = copy or tensor.size <= SMALL or tensor.dtype not in tensors.REALS
    return tensor.detach().clone() if copy and tensor.is_contiguous() else tensor.detach()


@contextlib.contextmanager
def drawing_from(state: Any) -> Iterator[None]:
    """The script's own random numbers go on afterwards as if none had been drawn."""
    if state is None:
        yield
        return
    now = paddle.get_rng_state()
    paddle.set_rng_state(state)
    try:
        yield
    finally:
        paddle.set_rng_state(now)


class Operation:
    def __init__(self, function: Any, template: Any, written: int | None = None) -> None:
        self.function, self.template = function, template  # of (args, kwargs)
        self.written = written  # the slot that it changes in place
        self.strided: Sequence[bool] = ()  # `contiguous()` changes a tensor in place, off the tape
        self.random: Any = None  # the state that it drew from

    def outputs(self, values: Sequence[Any], result: Any) -> list[Any]:
        if self.written is None:
            return tensors.flat(result)
        target = values[self.written]
        return [target, *(own for own in tensors.flat(result) if own is not target)]

    def __call__(self, values: Sequence[Any], wide: bool = False) -> list[Any]:
        """It changes none of `values` that it is known to write to."""
        values = [own.clone() if n == self.written else own for n, own in enumerate(values)]
        args, kwargs = filled(self.template, values, wide)
        with drawing_from(self.random):
            return self.outputs(values, self.function(*args, **kwargs))

    def forward(self, values: Sequence[Any], learning: Sequence[bool], wide: bool = False) -> Any:
        """On leaves of their own. Return them, and the outputs."""
        leaves = [set_apart(value) for value in values]
        for n, strided in enumerate(self.strided):
            if not strided and leaves[n]._is_initialized() and not leaves[n].is_contiguous():
                leaves[n] = leaves[n].clone()
        for leaf, learns in zip(leaves, learning):
            leaf.stop_gradient = not learns
        with paddle.set_grad_enabled(True):
            return leaves, self(leaves, wide)

    def backward(
        self,
        values: Sequence[Any],
        learning: Sequence[bool],
        cotangents: Sequence[Any],
        wide: bool = False,
    ) -> list[Any]:
        """The gradient that Paddle gives each of `values`, or None."""
        leaves, outputs = self.forward(values, learning, wide)
        tensors.backward(outputs, cotangents)
        return [_dense(leaf) if learns else None for leaf, learns in zip(leaves, learning)]


def _dense(leaf: Any) -> Any:
    found = tensors.stored_gradient(leaf)
    if found is not None and found.is_selected_rows():
        return paddle.to_tensor(tensors.dense_gradient(leaf), place=leaf.place)
    return None if found is None else found.detach()
