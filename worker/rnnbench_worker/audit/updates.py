"""Watches every optimiser, and checks a few steps in a row whenever they are of a new kind."""

from __future__ import annotations

import math
import sys
import threading
from collections import defaultdict
from functools import partial
from typing import Any, Hashable
from weakref import WeakKeyDictionary

import numpy as np
import paddle

from rnnbench_worker.audit import checkpoints, graphs, nans, parameters, steps, tensors, watch
from rnnbench_worker.audit.calls import Call
from rnnbench_worker.audit.expected_updates import (
    OWN_RULE,
    ExpectedUpdates,
    OfSparseAdam,
    stock_kinds,
)
from rnnbench_worker.audit.operation import SMALL
from rnnbench_worker.audit.tensors import Gradient
from rnnbench_worker.audit.update_step import Step, expected

_IN_A_ROW = 10  # enough to show whether an error fades. RAdam changes its rule at the sixth
_MOST_SETTINGS = 8  # that earn a check each, since a schedule may change one in every step
_Base = paddle.optimizer.Optimizer


class _Progress:
    def __init__(self) -> None:
        self.steps = self.due = 0
        self.kinds: set[Hashable] = set()
        self.settings: set[Hashable] = set()


_progress: WeakKeyDictionary[Any, _Progress] = WeakKeyDictionary()
_inner_steps: dict[int, list[int]] = defaultdict(list)  # by thread: of each own `step` that is open
_watched: set[type] = set()


def _parameters_of(optimizer: Any) -> list[Any]:
    groups = getattr(optimizer, "_param_groups", None) or []
    return [p for own in groups for p in (own["params"] if isinstance(own, dict) else [own])]


def _is_due(optimizer: Any, own: ExpectedUpdates, stored: dict[int, Any]) -> bool:
    progress, rate = _progress.setdefault(optimizer, _Progress()), optimizer.get_lr()
    kinds = {(key, gradient.is_selected_rows()) for key, gradient in stored.items()}
    given = (
        v
        for _, settings in own.groups(optimizer)
        for k, v in settings.items()
        if k != "learning_rate"
    )
    settings = (
        rate > 0 and math.floor(math.log10(rate)),
        *(v for v in given if isinstance(v, (int, float))),
    )
    progress.steps += 1
    if not kinds <= progress.kinds:
        progress.due = _IN_A_ROW
        progress.kinds |= kinds
    if (settings not in progress.settings and len(progress.settings) < _MOST_SETTINGS) or (
        progress.steps > _IN_A_ROW and watch.is_round(progress.steps)
    ):
        progress.due = max(progress.due, 2)
        progress.settings.add(settings)
    progress.due -= 1
    return progress.due >= 0 or watch.has_time()


def _gradient(optimizer: Any, parameter: Any) -> Gradient | None:
    """A fixed table that is updated lazily has only the rows whose gradient is not zero."""
    found, fixed = tensors.gradient(parameter), sys.modules.get("rnnbench_kernels._gradients")
    table = found and fixed and fixed.table_of(parameter)
    if not (found and table):
        return found
    if not (
        isinstance(expected[optimizer], OfSparseAdam)
        or (table.lazy and getattr(optimizer, "_lazy_mode", False))
    ):
        return (
            Gradient(None, found.dense(parameter.shape))
            if hasattr(optimizer, "_lazy_mode")
            else found
        )
    rows, values, _ = tensors.total(parameter.shape, [found], [])
    moving = values.any(1)
    return (
        Gradient(np.flatnonzero(moving) if rows is None else rows[moving], values[moving])
        if moving.any()
        else None
    )


def _ended_step() -> None:
    outer = _inner_steps[threading.get_ident()]
    if outer:
        outer[-1] += 1
    else:
        steps.count()


def _step(optimizer: Any, *args: Any, **kwargs: Any) -> watch.Watching:
    if not paddle.in_dynamic_mode():
        yield from graphs.minimize_watcher(optimizer, *args, **kwargs)
        return
    own, every = expected.get(optimizer), _parameters_of(optimizer)
    parameters.given_to_optimiser(every, stepped=True)
    found = ((id(p), tensors.stored_gradient(p)) for p in every if not p.stop_gradient)
    stored = {key: gradient for key, gradient in found if gradient is not None}
    if not (_is_due(optimizer, own, stored) if own else watch.due("update")):
        if own:
            own.forget()
        yield watch.WHOLE
    else:
        step, ready = Step(Call("update", type(optimizer).__name__), optimizer), False
        watch.spend(len(stored), [p for p in every if p.size <= SMALL])
        with step.call.checking():
            tensors.require_full_precision(every)
            if not nans.are_reported(every) and tensors.have_finite_gradients(every):
                step.expect(partial(_gradient, optimizer), paddle.Tensor.numpy)
                ready = True
        if own and not ready:
            own.forget()
        with step.call.running():
            yield watch.WHOLE
        if ready:
            with step.call.checking():
                step.judge(paddle.Tensor.numpy)
    if own:
        own.steps.update(stored.keys())
    _ended_step()


def _own_step(optimizer: Any, *args: Any, **kwargs: Any) -> watch.Watching:
    """One that only wraps a step of Paddle's is checked with that."""
    if not paddle.in_dynamic_mode():
        return
    open_steps = _inner_steps[threading.get_ident()]
    open_steps.append(0)
    try:
        yield
    finally:
        inner = open_steps.pop()
    if not inner:
        parameters.given_to_optimiser(_parameters_of(optimizer), stepped=True)
        if watch.due("own step"):
            Call("update", type(optimizer).__name__).unchecked(OWN_RULE)
    _ended_step()


def _watch_steps(kind: type, watcher: watch.Watcher) -> None:
    if kind not in _watched:
        _watched.add(kind)
        for name in {"step", "minimize"} & set(vars(kind)):
            watch.patch(kind, name, watcher)


def _made(expecting: Any, kind: Any, optimizer: Any, *args: Any, **kwargs: Any) -> watch.Watching:
    own = expecting and expecting.for_call(kind, args, kwargs)
    yield watch.WHOLE
    if own:
        own.made(optimizer)
        expected[optimizer] = own
    parameters.given_to_optimiser(_parameters_of(optimizer))
    for ancestor in type(optimizer).__mro__[:-1]:
        _watch_steps(ancestor, _own_step)


def _state_loaded(optimizer: Any, state_dict: Any) -> watch.Watching:
    state = dict(state_dict)
    yield watch.WHOLE
    checkpoints.note_loaded(optimizer, state)
    if optimizer in expected:
        expected[optimizer].resume(state)
        _progress.pop(optimizer, None)


def _watch_kind(kind: Any, expecting: Any) -> None:
    watch.patch(kind, "__init__", partial(_made, expecting, kind))
    _watch_steps(kind, _step)
    for name in {"set_state_dict", "load_state_dict"} & set(vars(kind)):
        watch.patch(kind, name, _state_loaded)


def watch_sparse_adam(kind: Any) -> None:
    _watch_kind(kind, OfSparseAdam)


def start() -> None:
    _watch_kind(_Base, None)
    for kind in stock_kinds():
        _watch_kind(kind, ExpectedUpdates)
