"""Paddle's operators in NumPy, under their own names and with their own arguments.

One that raises, as for an argument that it does not know, just leaves that call to `values.py`.
"""

from __future__ import annotations

import operator
from functools import partial
from typing import Any, Callable

import numpy as np

from rnnbench_worker.audit import image_references
from rnnbench_workloads.reference.losses import log_softmax

OF_SCORES = {"log_softmax", "cross_entropy_with_softmax"}
LARGE_GAP = 64
_MASKED = 5000  # a mask is a huge negative score, whose exact logarithm no script needs


def has_large_gap(scores: Any) -> bool:
    return bool(scores.size) and float(scores.detach().max() - scores.detach().min()) > LARGE_GAP


def _ints(given: Any) -> list[int]:
    listed = given if isinstance(given, (list, tuple)) else np.ravel(given)
    return [int(np.asarray(own).item()) for own in listed]


def _axes(given: Any) -> tuple[int, ...] | None:
    return None if given is None else tuple(_ints(given)) or None


def _index(item: Any) -> Any:
    if isinstance(item, list) and any(np.ndim(own) or own is None for own in item):
        raise TypeError("releases differ in whether this is a tuple")
    if isinstance(item, slice):
        bounds = item.start, item.stop, item.step
        return slice(*(own if own is None else _ints(own)[0] for own in bounds))
    return tuple(map(_index, item)) if isinstance(item, tuple) else item


def _put(x: Any, item: Any, value: Any, accumulate: bool = False) -> Any:
    x = x.copy()
    if accumulate:
        np.add.at(x, item, value)
    else:
        x[item] = value
    return x


def _slice(x: Any, axes: Any, starts: Any, ends: Any, strides: Any) -> Any:
    own = dict(
        zip((axis % x.ndim for axis in axes), map(slice, *map(_ints, (starts, ends, strides))))
    )
    return x[tuple(own.get(axis, slice(None)) for axis in range(x.ndim))]


def _split(x: Any, sections: Any, axis: Any) -> Any:
    sizes, axis = _ints(sections), _ints(axis)[0]
    sizes = [x.shape[axis] - sum(sizes) - 1 if size < 0 else size for size in sizes]
    return np.split(x, np.cumsum(sizes)[:-1], axis)


def _scatter(x: Any, index: Any, updates: Any, overwrite: bool) -> Any:
    rows = index.ravel()
    return _put(_put(x, rows, 0), rows, updates[: len(rows)], not overwrite)


def _embedding(ids: Any, table: Any, padding: int, sparse: bool = False) -> Any:
    return np.where((ids == padding)[..., None], 0, table[ids])


def _cross_entropy(
    scores: Any, labels: Any, soft: bool, softmax: bool, stable: bool, ignored: int, axis: int
) -> Any:
    if not softmax:
        raise TypeError("these are no scores")
    logs = log_softmax(scores, axis)
    if soft:
        loss = -np.where(labels, labels * logs, 0).sum(axis, keepdims=True)
    else:
        labels = (labels if labels.ndim == logs.ndim else np.expand_dims(labels, axis)).astype(int)
        picked = np.take_along_axis(logs, np.where(labels == ignored, 0, labels), axis)
        loss = np.where(labels == ignored, 0, -picked)
    return [np.exp(logs, out=logs), np.where(loss > _MASKED, np.nan, loss)]


def _log_softmax(scores: Any, axis: int) -> Any:
    logs = log_softmax(scores, axis)
    logs[logs < -_MASKED] = np.nan
    return logs


def _softplus(x: Any, beta: float = 1, threshold: float = 20) -> Any:
    return np.where(beta * x > threshold, x, np.logaddexp(0, beta * x.astype(float)) / beta)


def _of_reals(function: Callable[..., Any]) -> Callable[..., Any]:
    """Integers and mixed types follow Paddle's own rules."""

    def own(x: Any, *others: Any, **named: Any) -> Any:
        if x.dtype.kind != "f" or any(getattr(y, "dtype", x.dtype) != x.dtype for y in others):
            raise TypeError("not in one floating-point type")
        return function(x.astype(float), *others, **named)

    return own


def _of_one(function: Any, x: Any) -> Any:
    return function(x)


def _reduce(function: Any, x: Any, axis: Any = None, keepdim: bool = False) -> Any:
    return function(x, axis=_axes(axis), keepdims=keepdim)


def _matmul(x: Any, y: Any, transpose_x: bool = False, transpose_y: bool = False) -> Any:
    return (x.swapaxes(-1, -2) if transpose_x else x) @ (y.swapaxes(-1, -2) if transpose_y else y)


def _along(index: Any, axis: Any, x: Any) -> Any:
    return (*[slice(None)] * (_ints(axis)[0] % x.ndim), index)


BY_INDEX: dict[str, Callable[..., Any]] = {
    "__getitem__": lambda x, item: x[_index(item)],
    "__setitem__": lambda x, item, value: _put(x, _index(item), value),
    "gather": lambda x, index, axis: x[_along(index.ravel() if index.ndim else index, axis, x)],
    "gather_nd": lambda x, index: x[tuple(np.moveaxis(index, -1, 0))],
    "index_select": lambda x, index, axis: x[_along(index.ravel(), axis, x)],
    "index_sample": lambda x, index: np.take_along_axis(x, index, 1),
    "index_add": lambda x, index, value, axis: _put(x, _along(index, axis, x), value, True),
    "index_put": lambda x, indices, value, accumulate: _put(x, tuple(indices), value, accumulate),
    "scatter": _scatter,
    "scatter_nd_add": lambda x, index, new: _put(x, tuple(np.moveaxis(index, -1, 0)), new, True),
}
_MOVING: dict[str, Callable[..., Any]] = {
    "clone": lambda x: x,
    "contiguous": lambda x: x,
    "concat": lambda xs, axis: np.concatenate(xs, _ints(axis)[0]),
    "stack": np.stack,
    "split": _split,
    "split_with_num": lambda x, count, axis: np.split(x, count, _ints(axis)[0]),
    "unbind": lambda x, axis: list(np.moveaxis(x, axis, 0)),
    "unstack": lambda x, axis, count: list(np.moveaxis(x, axis, 0)),
    "transpose": np.transpose,
    "reshape": lambda x, shape: x.reshape([n or x.shape[at] for at, n in enumerate(_ints(shape))]),
    "unsqueeze": lambda x, axes: np.expand_dims(x, *_ints(axes)),
    "squeeze": lambda x, axes: np.squeeze(x, _axes(axes)),
    "tile": lambda x, times: np.tile(x, _ints(times)),
    "flip": lambda x, axes: np.flip(x, tuple(axes)),
    "roll": lambda x, shifts, axes: np.roll(x, _ints(shifts), _axes(axes)),
    "repeat_interleave": lambda x, times, axis, *_: np.repeat(x, times, axis),
    "strided_slice": _slice,
    "masked_select": lambda x, mask: x[np.broadcast_to(mask, x.shape)],
    "masked_fill": lambda x, mask, value: np.where(mask, value, x),
    "where": np.where,
    "tril": lambda x, diagonal=0: np.tril(x, diagonal),
    "triu": lambda x, diagonal=0: np.triu(x, diagonal),
    "take_along_axis": lambda x, index, axis: np.take_along_axis(x, index, axis),
    "one_hot": lambda x, count: x[..., None] == np.arange(_ints(count)[0]),
    "embedding": _embedding,
    "cross_entropy_with_softmax": _cross_entropy,
}
_ARITHMETIC = {"add": "add", "sub": "subtract", "mul": "multiply", "truediv": "divide"}
_COMBINING: dict[str, Callable[..., Any]] = {
    **{name: getattr(operator, own) for own, name in _ARITHMETIC.items()},
    **{f"__{own}__": getattr(operator, own) for own in _ARITHMETIC},
    **{name: partial(_reduce, getattr(np, name)) for name in ("mean", "max", "min")},
    "sum": lambda x, axis=None, dtype=None, keepdim=False: _reduce(np.sum, x, axis, keepdim),
    "matmul": _matmul,
    "softmax": lambda x, axis: np.exp(log_softmax(x, axis)),
    "log_softmax": _log_softmax,
    "logsigmoid": lambda x: -np.logaddexp(0, -x),
    "softplus": _softplus,
    "linear": lambda x, weight, bias: x @ weight + bias,
    "linear_v2": lambda x, weight, bias, transposed: _matmul(x, weight, False, transposed) + bias,
    "scale": lambda x, by, bias, after: x * by + bias if after else (x + bias) * by,
    "relu": lambda x: np.maximum(x, 0),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    **{
        own.__name__: partial(_of_one, own) for own in (np.tanh, np.exp, np.log, np.sqrt, np.square)
    },
    **image_references.ALL,
}
_ALL = {**BY_INDEX, **_MOVING, **{name: _of_reals(own) for name, own in _COMBINING.items()}}


def find(name: str) -> Callable[..., Any]:
    return _ALL.get(name) or _ALL[name[:-1] if name.endswith("_") else name]
