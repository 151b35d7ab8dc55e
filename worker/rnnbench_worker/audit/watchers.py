"""Says which of Paddle's functions are watched, and by what."""

from __future__ import annotations

import faulthandler
import os
import sys
from functools import partial
from typing import Any

import paddle
from paddle import nn
from paddle.jit.dy2static.program_translator import StaticFunction
from paddle.nn.layer.rnn import RNNBase

from rnnbench_worker.audit import (
    calls,
    checkpoints,
    clipping,
    converted,
    exports,
    gradients,
    graph_values,
    graphs,
    hooks,
    layers,
    losses,
    nans,
    operators,
    parameters,
    recurrent,
    steps,
    tables,
    updates,
    watch,
    wrappers,
)
from rnnbench_worker.audit.calls import Call
from rnnbench_worker.audit.structure import STOCK_CELLS
from rnnbench_worker.audit.watch import Watching


def _layer_call(layer: Any, *args: Any, **kwargs: Any) -> Watching:
    if paddle.in_dynamic_mode():
        exports.note_call(layer, args)
        loaded = isinstance(layer, paddle.jit.TranslatedLayer)
        yield from (exports.loaded_layer_called if loaded else wrappers.cell_called)(layer, args)


def _watch_forward(kind: Any, watcher: Any) -> None:
    """Paddle's own, inside any hooks and subclass."""
    operators.functions.append(kind.forward)
    watch.patch(kind, "forward", partial(watcher, kind.forward))


def _graph_run(*args: Any, **kwargs: Any) -> Watching:
    if (yield from graphs.run_watcher(*args, **kwargs)):
        steps.count()


def _static_mode() -> Watching:
    graph_values.start()
    yield


def _bpr_step(
    users: Any, items: Any, user_ids: Any, item_ids: Any, optimizer: Any = None, weights: Any = None
) -> Watching:
    if watch.due("bpr_step"):
        Call("update", "bpr_step").unchecked("it is one kernel. To have it checked, use bpr_loss")
    yield watch.WHOLE
    if optimizer is not None:
        steps.count()


def watch_fixed_layers() -> None:
    fixed = sys.modules["rnnbench_kernels.nn"]
    _watch_forward(
        next(k for k in fixed.LSTM.__mro__ if "forward" in vars(k)), recurrent.layer_watcher
    )
    _watch_forward(fixed.SparseEmbedding, tables.watcher)
    # A compiled step would hide its operators, and the tensors that it closes over.
    watch.replace(sys.modules["rnnbench_kernels._dynamic"], "tuned_for", lambda tensor: False)
    watch.patch(fixed, "bpr_step", _bpr_step)
    updates.watch_sparse_adam(fixed.SparseAdam)


def start(last_step: int | None) -> None:
    stack = os.open(os.path.join(calls.folder, calls.STACK), os.O_WRONLY | os.O_APPEND)
    faulthandler.enable(stack, False)
    steps.start(last_step, [gradients.finish, nans.report, parameters.finish, graphs.finish])
    operators.start()
    hooks.start()
    updates.start()
    exports.start()
    checkpoints.start()
    graphs.watch_cuts()
    for kind in (nn.Layer, paddle.base.framework.EagerParamBase):
        watch.patch(kind, "__init__", layers.made)
    for kind in (nn.SimpleRNN, nn.GRU, nn.LSTM, *STOCK_CELLS, nn.RNN, nn.BiRNN, nn.Embedding):
        watch.patch(kind, "__init__", partial(layers.options_kept, kind.__init__))
    for kind in STOCK_CELLS:
        _watch_forward(kind, recurrent.cell_watcher)
    for kind in (nn.RNN, nn.BiRNN):
        _watch_forward(kind, recurrent.wrapper_watcher)
    for kind in (own for own in (RNNBase, nn.SimpleRNN, nn.GRU, nn.LSTM) if "forward" in vars(own)):
        _watch_forward(kind, recurrent.layer_watcher)
    _watch_forward(nn.Embedding, tables.watcher)
    for owner, name, watcher in (
        (nn.Layer, "__call__", _layer_call),
        (StaticFunction, "__call__", converted.watcher),
        (paddle.jit, "to_static", converted.conversion),
        (paddle.Tensor, "backward", gradients.tensor_watcher),
        (paddle.autograd, "backward", gradients.autograd_watcher),
        (paddle.Tensor, "numpy", parameters.leaves_paddle),
        (paddle.Tensor, "item", parameters.leaves_paddle),
        (paddle, "to_tensor", parameters.enters_paddle),
        (nn.utils, "clip_grad_norm_", clipping.norm_watcher),
        (nn.utils, "clip_grad_value_", clipping.value_watcher),
        (nn.functional, "cross_entropy", losses.cross_entropy_watcher),
        (nn.functional, "log_sigmoid", losses.log_sigmoid_watcher),
        (nn.functional, "ctc_loss", losses.ctc_watcher),
        (paddle, "enable_static", _static_mode),
        (paddle.static.Executor, "run", _graph_run),
    ):
        watch.patch(owner, name, watcher)
