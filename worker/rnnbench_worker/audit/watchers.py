"""Says which of Paddle's functions are watched, and by what."""

from __future__ import annotations

import contextlib
import faulthandler
import importlib
import multiprocessing
import os
import sys
from functools import partial
from typing import Any, Callable, Iterator
from weakref import WeakSet

import paddle
from paddle.jit.dy2static.program_translator import ProgramTranslator, StaticFunction
from paddle.nn.layer.rnn import RNNBase

from rnnbench_worker.audit import (
    calls,
    clipping,
    constructors,
    copies,
    graphs,
    losses,
    passes,
    predictors,
    probes,
    recurrent,
    reruns,
    tables,
    tensors,
    updates,
    watch,
)
from rnnbench_worker.audit.calls import Call
from rnnbench_worker.audit.expected_updates import ExpectedUpdates, stock_kinds
from rnnbench_worker.audit.structure import STOCK_CELLS
from rnnbench_worker.audit.watch import Watching

_BY_KIND: tuple[tuple[Any, Any], ...] = (
    (RNNBase, recurrent.layer_watcher),
    (STOCK_CELLS, recurrent.cell_watcher),
    ((paddle.nn.RNN, paddle.nn.BiRNN), recurrent.wrapper_watcher),
    (paddle.nn.Embedding, tables.watcher),
)
_CALL_CONVERTED, _BACKWARD = StaticFunction.__call__, paddle.Tensor.backward

_depth = 0  # of layers' calls
_steps_left: int | None = None
_stepped: WeakSet[Any] = WeakSet()
_forwards: set[Any] = set()  # the classes whose `forward` is watched just now


@contextlib.contextmanager
def _watching_forward(layer: Any, watcher: Any) -> Iterator[None]:
    """Paddle's own `forward`, inside any hooks and subclass.

    Only for the length of a call, since `to_static` keeps the method that it finds.
    """
    ours = ("paddle.", "rnnbench_kernels.")
    owner: Any = next(
        k for k in type(layer).__mro__ if "forward" in vars(k) and k.__module__.startswith(ours)
    )
    if owner in _forwards:
        yield
        return
    forward = owner.forward
    owner.forward = watch.watched(forward, partial(watcher, forward))
    _forwards.add(owner)
    try:
        yield
    finally:
        owner.forward = forward
        _forwards.remove(owner)


def _layer_call(layer: Any, *args: Any, **kwargs: Any) -> Watching:
    global _depth
    if not paddle.in_dynamic_mode():
        return
    if not _depth:
        watch.learn_names(layer)
        passes.model_called(layer)
    passes.layer_called(layer)
    watcher = next((own for kinds, own in _BY_KIND if isinstance(layer, kinds)), None)
    if isinstance(layer, paddle.nn.RNNCellBase) and not watcher:
        recurrent.custom_cell(layer)
    converted = isinstance(vars(layer).get("forward"), StaticFunction)
    _depth += 1
    try:
        with (
            _watching_forward(layer, watcher)
            if watcher and not converted
            else contextlib.nullcontext()
        ):
            yield
    finally:
        _depth -= 1


def _converted_call(converted: Any, *args: Any, **kwargs: Any) -> Watching:
    if not ProgramTranslator().enable_to_static:
        return
    if copies.inside():
        reruns.renew(converted)
    with contextlib.ExitStack() as stack:
        if watch.is_ours() and paddle.in_dynamic_mode():
            if not _depth:
                passes.model_called(converted)
            passes.converted_called(converted)
        shapes = tuple(tuple(tensor.shape) for tensor in tensors.flat([args, kwargs]))
        form = shapes, converted._is_train_mode(), paddle.is_grad_enabled()
        if watch.is_ours() and watch.due("converted", converted, form):
            yield from reruns.watch_converted(_CALL_CONVERTED, converted, args, kwargs)
        else:
            stack.enter_context(watch.unpatched())
            yield


def _backward(loss: Any, *args: Any, **kwargs: Any) -> Watching:
    for answer in passes.at_backward[:]:
        passes.at_backward.clear()
        answer(loss, partial(_BACKWARD, loss, *args, **kwargs))
    waiting = probes.waiting() if watch.is_ours() else []
    if not waiting:
        return
    call = Call("backward", "backward")
    call.traits = set().union(*(own.traits for own in waiting))
    try:
        with call.running():
            yield
    except Exception:
        probes.finish(only_trained=True, backward_raised=True)
        raise
    probes.finish(only_trained=True)


def _hook_registered(tensor: Any, *args: Any, **kwargs: Any) -> Watching:
    if isinstance(tensor, paddle.base.framework.EagerParamBase):
        recurrent.hooked[id(tensor)] = tensor
    yield


def _optimizer_made(kind: Any, optimizer: Any, *args: Any, **kwargs: Any) -> Watching:
    expected = ExpectedUpdates.for_call(kind, args, kwargs)
    with watch.muted():
        yield
    expected.made(optimizer)
    updates.expected[optimizer] = expected
    passes.want_one()


def _state_loaded(optimizer: Any, state_dict: Any) -> Watching:
    state = dict(state_dict)
    yield
    if optimizer in updates.expected:
        updates.expected[optimizer].resume(state)


def _count_step() -> None:
    global _steps_left
    if _steps_left is not None:
        _steps_left -= 1
        if _steps_left <= 0:
            finish()
            calls.write("stopped")
            for worker in multiprocessing.active_children():
                worker.terminate()
            for stream in (sys.stdout, sys.stderr):
                stream.flush()
            os._exit(0)  # no `finally` of the script may save this half-trained model


def _step(optimizer: Any, *args: Any, **kwargs: Any) -> Watching:
    if not paddle.in_dynamic_mode():
        yield from graphs.minimize_watcher(optimizer, *args, **kwargs)
        return
    probes.finish()
    first = optimizer not in _stepped
    _stepped.add(optimizer)
    passes.stepping(type(optimizer).__name__, updates.parameters_of(optimizer), first)
    yield from updates.watcher(optimizer)
    _count_step()


def _graph_run(*args: Any, **kwargs: Any) -> Watching:
    if (yield from graphs.run_watcher(*args, **kwargs)):
        _count_step()


def finish() -> None:
    if copies.inside():
        os._exit(0)  # it went on with the script, to its end
    if watch.is_ours():
        for part in (probes, passes, graphs, predictors):
            part.finish()


def start(config: dict[str, Any]) -> Callable[[], None]:
    global _steps_left
    _steps_left = config["steps"]
    faulthandler.enable(
        os.open(os.path.join(calls.folder, calls.STACK), os.O_WRONLY | os.O_CREAT), False
    )
    calls.write("started")
    watch.patch(paddle.nn.Layer, "__call__", _layer_call)
    watch.patch(StaticFunction, "__call__", _converted_call, always=True)
    watch.patch(paddle.nn.utils, "clip_grad_norm_", clipping.norm_watcher)
    watch.patch(paddle.nn.utils, "clip_grad_value_", clipping.value_watcher)
    watch.patch(paddle.Tensor, "backward", _backward, always=True)
    watch.patch(paddle.Tensor, "register_hook", _hook_registered)
    watch.patch(paddle.nn.functional, "log_sigmoid", losses.log_sigmoid_watcher)
    watch.patch(paddle.nn.functional, "softplus", losses.softplus_watcher)
    watch.patch(paddle._C_ops, "log_softmax", losses.log_softmax_watcher)
    watch.patch(paddle._C_ops, "cross_entropy_with_softmax", losses.cross_entropy_watcher)
    watch.patch(
        importlib.import_module("paddle.distributed.fleet.recompute"),
        "recompute",
        passes.recompute_watcher,
    )
    watch.patch(paddle.static.Executor, "run", _graph_run)
    for kind in constructors.KINDS:
        watch.patch(kind, "__init__", partial(constructors.watcher, kind.__init__))
    graphs.watch_cuts()
    predictors.start()
    base = paddle.optimizer.Optimizer
    watch.patch(base, "set_state_dict", _state_loaded)
    for kind in stock_kinds():
        watch.patch(kind, "__init__", partial(_optimizer_made, kind))
    for kind in (base, *stock_kinds()):
        for name in {"step", "minimize"} & set(vars(kind)):
            watch.patch(kind, name, _step)
    return finish
