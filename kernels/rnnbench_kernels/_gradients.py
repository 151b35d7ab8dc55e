"""A table's gradient: `weight.grad`, stored row-sparse until someone needs it whole.

A lookup's backward pass leaves Paddle's own row-sparse gradient on the weight. Most of Paddle
mishandles one, often silently. So every way of reading a parameter's gradient is wrapped here,
and first replaces a table's by its dense equal. The wrappers pass other parameters straight
through. Nothing about a gradient is kept anywhere but in the gradient.
"""

from __future__ import annotations

import functools
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Callable

import numpy as np
import paddle
from paddle.base.framework import EagerParamBase as Parameter

_Function = Callable[..., Any]
_stored = paddle.Tensor._grad_ivar  # as it is, unlike the wrapped method of a parameter
_store = paddle.Tensor.grad_.__set__
_ROW_TYPES = (paddle.float32, paddle.float64)

# During an optimiser's step: whether it is right with a row-sparse gradient for a given weight.
takes_rows: ContextVar[Callable[[Any], bool]] = ContextVar("takes_rows", default=lambda _: False)


@dataclass
class Table:
    """What a weight carries to say that it is a table's."""

    lazy: bool  # it was made with sparse=True, so Adam's lazy_mode applies to it
    dense: bool  # for good: it has had a hook or been in a graph, and both need the whole gradient


def table_of(weight: Any) -> Table | None:
    return getattr(weight, "_table", None)


def mark_as_table(weight: Any, lazy: bool) -> None:
    if isinstance(weight, paddle.Tensor) and not table_of(weight):
        earlier_hooks = weight._register_grad_hook(print)  # hooks are numbered from 0
        weight._remove_grad_hook(earlier_hooks)
        weight._table = Table(lazy, dense=earlier_hooks > 0)


def _is_alone() -> bool:
    """Several ranks share gradients from C++, and may keep them in buffers of their own."""
    return not paddle.distributed.is_initialized() or paddle.distributed.get_world_size() == 1


def may_be_row_sparse(weight: Any) -> bool:
    table = table_of(weight)
    if not table or table.dense or not isinstance(weight, Parameter):
        return False
    return weight.dtype in _ROW_TYPES and _is_alone()


def stored_gradient(weight: Any) -> Any:
    """Dense or row-sparse, or None if there is none."""
    gradient = _stored(weight)
    if gradient is None:
        try:
            paddle.Tensor._grad_value(weight)
        except SystemError:  # Paddle shows a gradient of no rows as None, and only this tells
            return _no_rows()
    return gradient


def _no_rows() -> Any:
    """A gradient of zeros, which takes no memory."""
    kinds = paddle.core.VarDesc.VarType
    return paddle.core.eager.Tensor(kinds.FP32, [], "", kinds.SELECTED_ROWS, False)


def _listed_rows(gradient: Any) -> tuple[Any, Any] | None:
    """The distinct ids of a row-sparse gradient, and their rows."""
    if not gradient._is_initialized():
        return None
    merged = paddle.nn.clip.merge_selected_rows(gradient)
    rows = merged._get_tensor_from_selected_rows()
    return paddle.to_tensor(np.array(merged.rows(), np.int64), place=rows.place), rows


def nonzero_rows(gradient: Any) -> tuple[Any, Any] | None:
    """Their ids and values, which are the same however the gradient is stored."""
    listed = _listed_rows(gradient) if gradient.is_selected_rows() else (None, gradient)
    if listed is None:
        return None
    ids, rows = listed
    kept = np.flatnonzero(rows.astype("bool").any(axis=1).numpy())
    if not len(kept):
        return None
    at = paddle.to_tensor(kept, place=rows.place)
    return at if ids is None else paddle.gather(ids, at), paddle.gather(rows, at)


def _dense(weight: Any, gradient: Any) -> Any:
    if gradient is None or not gradient.is_selected_rows():
        return gradient
    with paddle.no_grad():
        if listed := _listed_rows(gradient):  # of the weight's type before any cast
            return paddle.scatter_(paddle.zeros_like(weight, listed[1].dtype), *listed)
        return paddle.zeros_like(weight)


def _make_dense(weight: Any) -> None:
    if hasattr(weight, "_table") and not takes_rows.get()(weight):
        gradient = stored_gradient(weight)
        if gradient is not None and gradient.is_selected_rows():
            _store(weight, _dense(weight, gradient))


def _of_one(read: _Function) -> _Function:
    def wrapped(weight: Any, *others: Any) -> Any:
        _make_dense(weight)
        return read(weight, *others)

    return wrapped


def _of_several(read: _Function) -> _Function:
    def wrapped(weights: Any) -> Any:
        for weight in weights:
            _make_dense(weight)
        return read(weights)

    return wrapped


def _partial_grad(run: _Function) -> _Function:
    """`paddle.grad`."""

    def wrapped(outputs: Any, inputs: Any, *others: Any) -> Any:
        found = zip(inputs, run(outputs, inputs, *others))
        return [_dense(x, gradient) if table_of(x) else gradient for x, gradient in found]

    return wrapped


def _clear_gradient(weight: Any, set_to_zero: bool = True) -> None:
    """Paddle frees only a dense gradient, and zeroes only a row-sparse one rightly.

    After zeroing a dense one, it has the next backward pass overwrite whatever was set in between.
    """
    table = table_of(weight)
    if table and (gradient := stored_gradient(weight)) is not None:
        if set_to_zero and table.dense and _is_alone():
            _store(weight, paddle.zeros_like(weight))
            return
        if gradient.is_selected_rows() != set_to_zero and _is_alone():
            _store(weight, _no_rows() if set_to_zero else paddle.zeros([1]))
    paddle.Tensor.clear_gradient(weight, set_to_zero)


def _set_grad_type(weight: Any, kind: Any) -> None:
    """`to_static` calls this for each parameter of a graph, whose backward pass is dense."""
    table, pending = table_of(weight), None
    if table:
        table.dense, pending = True, weight.grad
    paddle.Tensor._set_grad_type(weight, kind)
    if pending is not None:
        _store(weight, pending)


def _register_hook(weight: Any, hook: _Function) -> Any:
    table = table_of(weight)
    if not table:
        return paddle.Tensor._register_grad_hook(weight, hook)
    table.dense = True
    like = weight.detach()  # a hook that held the weight would keep it alive for ever

    def given_dense(gradient: Any) -> Any:
        whole = _dense(like, gradient)  # of a lookup from before the hook
        changed = hook(whole)
        return whole if changed is None else changed

    return paddle.Tensor._register_grad_hook(weight, given_dense)


@functools.lru_cache(maxsize=None)
def wrap_readers() -> None:
    for name in ("grad", "grad_"):
        own = getattr(paddle.Tensor, name)
        setattr(Parameter, name, property(_of_one(own.__get__), _of_one(own.__set__)))
    for name in ("_grad_ivar", "_grad_value", "_zero_grads"):
        setattr(Parameter, name, _of_one(getattr(paddle.Tensor, name)))
    Parameter.clear_gradient, Parameter._register_grad_hook = _clear_gradient, _register_hook
    Parameter._set_grad_type = _set_grad_type
    eager = paddle.core.eager
    for name in ("get_all_grads", "get_grads_lists", "get_grads_types"):
        setattr(eager, name, _of_several(getattr(eager, name)))
    eager.run_partial_grad = _partial_grad(eager.run_partial_grad)
