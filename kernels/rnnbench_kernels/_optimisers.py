"""Lets Paddle's SGD, Adagrad and lazy Adam update a table at the cost of its rows in use."""

from __future__ import annotations

import functools
from typing import Any, Callable

import paddle
from paddle.optimizer import SGD, Adagrad, Adam, AdamW

from rnnbench_kernels._gradients import nonzero_rows, table_of, takes_rows

_Function = Callable[..., Any]
_ROW_CLIPS = (type(None), paddle.nn.ClipGradByGlobalNorm, paddle.nn.ClipGradByNorm)


def _is_lazy(weight: Any, lazy_mode: bool) -> bool:
    table = table_of(weight)
    return bool(lazy_mode and table and table.lazy and paddle.in_dynamic_mode())


def _is_right_with_rows(optimizer: Any, weight: Any) -> bool:
    """A subclass may do anything with a gradient, so it is given a dense one."""
    kind, groups = type(optimizer), optimizer._param_groups
    if optimizer.regularization is not None or weight.regularizer is not None:
        return False
    if type(optimizer._grad_clip) not in _ROW_CLIPS:
        return False
    if isinstance(groups[0], dict):
        return kind in (SGD, Adagrad) and all(
            type(g.get("grad_clip")) in _ROW_CLIPS for g in groups
        )
    if kind in (Adam, AdamW):
        return not optimizer._use_multi_tensor and _is_lazy(weight, optimizer._lazy_mode)
    return kind in (SGD, Adagrad)


def _taking_rows(step: _Function) -> _Function:
    @functools.wraps(step)
    def wrapped(optimizer: Any, *arguments: Any, **options: Any) -> Any:
        before = takes_rows.set(functools.partial(_is_right_with_rows, optimizer))
        try:
            return step(optimizer, *arguments, **options)
        finally:
            takes_rows.reset(before)

    return wrapped


def _update_rows(adam: Any, weight: Any, ids: Any, update: Callable[[Any], Any]) -> None:
    """Have Adam's dense kernel work on a table of just these rows, as its sparse one is wrong."""
    if weight.dtype not in (paddle.float32, paddle.float64):
        raise TypeError("lazy_mode needs a table in float32 or float64: cast it, or turn that off")
    name, part = weight.name, paddle.gather(weight, ids)
    part.name, part.optimize_attr = name, weight.optimize_attr
    moments = [(by, by[name]) for kind, by in adam._accumulators.items() if "_pow_" not in kind]
    try:
        for by_name, whole in moments:
            by_name[name] = paddle.gather(whole, ids)
        update(part)
        paddle.scatter_(weight.detach(), ids, part)
        for by_name, whole in moments:
            paddle.scatter_(whole, ids, by_name[name])
    finally:
        for by_name, whole in moments:
            by_name[name] = whole


def _lazy_on_tables(append: _Function) -> _Function:
    @functools.wraps(append)
    def wrapped(adam: Any, block: Any, given: Any) -> Any:
        weight, gradient = adam._update_param_group(given) if isinstance(given, dict) else given
        if not _is_lazy(weight, adam._lazy_mode):
            return append(adam, block, given)
        if found := nonzero_rows(gradient):
            _update_rows(adam, weight, found[0], lambda part: append(adam, block, (part, found[1])))
        return None

    return wrapped


@functools.lru_cache(maxsize=None)
def wrap_optimisers() -> None:
    for kind in (SGD, Adagrad, Adam, AdamW):
        kind.step, kind.minimize = _taking_rows(kind.step), _taking_rows(kind.minimize)
    for kind in (Adam, AdamW):
        kind._append_optimize_op = _lazy_on_tables(kind._append_optimize_op)
