"""The layers' uses of Paddle's private API, and a check that it still does what they expect."""

from __future__ import annotations

import functools
from types import SimpleNamespace
from typing import Any, Callable

import numpy as np
import paddle
from paddle.nn.layer import rnn

_CPU = paddle.CPUPlace()
# Before, `masked_fill` broadcast through sums, which fail in a predictor when shapes change.
FILLS_IN_ONE_OPERATOR = hasattr(paddle._C_ops, "masked_fill")


def parameters_by_name(layer: Any) -> dict[str, Any]:
    """Its own, without its sublayers'. Far quicker than its attributes."""
    return layer._parameters  # type: ignore[no-any-return]


def parts_by_name(layer: Any) -> dict[str, Any]:
    return layer._sub_layers  # type: ignore[no-any-return]


def is_plain(layer: Any, *kinds: type) -> bool:
    """Calling it runs the `forward` of one of these classes, and nothing else."""
    hooked = layer._forward_pre_hooks or layer._forward_post_hooks
    return type(layer) in kinds and not hooked and "forward" not in vars(layer)


def lookup_options(table: Any) -> tuple[int | None, dict[str, Any]]:
    """An `Embedding`'s padding index, and those of its other options that are in use."""
    own = table.__dict__
    used: dict[str, Any] = {}
    if own.get("_max_norm"):
        used.update(max_norm=own["_max_norm"], norm_type=own["_norm_type"])
    if own.get("_scale_grad_by_freq"):
        used.update(scale_grad_by_freq=True)
    return own["_padding_idx"], used


def can_check(ids: Any) -> bool:
    """Paddle's lookup refuses every bad id but -1. A search of the bytes finds that soonest."""
    if type(ids) is not paddle.Tensor or ids.element_size() != 8:
        return False
    return b"\xff" * 8 not in ids.numpy().tobytes()


def row_sparse_lookup(ids: Any, weight: Any) -> Any:
    return paddle._C_ops.embedding(ids, weight, -1, True)


def has_memory(tensor: Any) -> bool:
    return tensor._is_initialized()  # type: ignore[no-any-return]


def plain_address(tensor: Any, shape: list[int], dtype: Any) -> int:
    """Of a contiguous CPU tensor of that shape and type. 0 for anything else."""
    plain = (
        isinstance(tensor, paddle.Tensor)
        and (tensor.shape, tensor.dtype) == (shape, dtype)  # a tuple tries `is` before a slow `==`
        and tensor.is_contiguous()
        and tensor._is_initialized()
        and tensor.place.is_cpu_place()
    )
    return tensor.data_ptr() if plain else 0


def empty_on_cpu(shape: Any, dtype: Any) -> Any:
    return paddle._C_ops.empty(shape, dtype, _CPU)


def tensor_on(array: Any) -> Any:
    return paddle.core.eager.Tensor(value=array, place=_CPU, zero_copy=True)


def alias(tensor: Any) -> Any:
    """The same memory, one step on in the graph. `paddle.reshape` would return `tensor` itself."""
    return paddle._C_ops.reshape(tensor, tensor.shape)


def holding(carrier: Any, values: Any) -> Any:
    """`carrier` keeps its place in the graph, and shows `values` without a copy."""
    values._share_underline_tensor_to(carrier)
    return carrier


def coefficient(regularizer: Any) -> float:
    return float(regularizer._coeff)


def found_overflow(optimizer: Any) -> bool:
    """As a `GradScaler` has told it."""
    return bool(optimizer._get_auxiliary_var("found_inf"))


def is_being_converted() -> bool:
    return bool(paddle.base.dygraph.base.in_to_static_mode())


def make_dropout_state(layer: Any) -> None:
    """The `rnn` operator wants one without dropout too. Its name keeps it out of files."""
    name = paddle.utils.unique_name.generate("dropout_state") + "__non_persistable"
    if paddle.framework.in_pir_mode():
        blank = paddle.nn.initializer.Constant(0)
        layer._dropout_state = paddle.pir.core.create_parameter(
            dtype="uint8", shape=[0], name=name, initializer=blank, trainable=False
        )
        layer._dropout_state.stop_gradient = True
    else:
        # Not as a buffer: on 2.6, `Layer.to` fails on one that has no memory.
        layer.__dict__["_dropout_state"] = layer.create_variable(name, dtype="uint8")


def drop_packing(layer: Any) -> None:
    """What Paddle's `flatten_parameters` has left on a layer."""
    for name in ("_all_weights", "_flat_weight", "_dropout_state"):
        if hasattr(layer, name):
            delattr(layer, name)


def rnn_operator(
    owner: Any, x: Any, states: list[Any], weights: list[Any], lengths: Any, **settings: Any
) -> tuple[Any, list[Any]]:
    """Time-major. Paddle's own method knows how each release and mode calls the operator."""
    names = ("mode", "state_components", "hidden_size", "_helper", "_dropout_state")
    view = SimpleNamespace(
        **{name: getattr(owner, name) for name in names},
        **settings,
        _all_weights=weights,
        input_size=weights[0].shape[1],
        time_major=True,
    )
    out, last = rnn.RNNBase._cudnn_impl(view, x, states, lengths)
    return out, list(last) if isinstance(last, tuple) else [last]


def while_loop_over(step: Any, x: Any, states: list[Any], lengths: Any) -> Any:
    """The loop inside `nn.RNN`, for a graph with an open number of steps. Time-major."""
    return rnn.rnn(step, x, states, lengths, time_major=True)


def opaque(function: Callable[..., Any]) -> Any:
    """Keep `to_static` from rewriting `function`, none of whose branches depend on values.

    With `full_graph` it then adds its operators to the graph. Otherwise the graph is broken
    around it, and it runs eagerly with the bytecode tracer switched off.
    """
    from paddle.jit.sot import psdb

    set_tracer = paddle.framework.core.set_eval_frame

    @functools.wraps(function)
    def untraced(*args: Any, **kwargs: Any) -> Any:
        psdb.fallback()
        tracer = set_tracer(None)
        try:
            return function(*args, **kwargs)
        finally:
            set_tracer(tracer)

    return paddle.jit.not_to_static(untraced)


def what_has_changed() -> str:
    """Empty if the calls that only the tuned path makes still work."""
    try:
        with paddle.base.dygraph.guard(_CPU), paddle.set_grad_enabled(True):
            shared, leaf = np.ones(2, "float32"), empty_on_cpu([1], paddle.float32)
            leaf.stop_gradient = False
            carrier = holding(alias(leaf), tensor_on(shared))
            address = plain_address(carrier, [2], paddle.float32)
            if address != shared.ctypes.data or carrier.is_leaf or leaf.shape != [1]:
                return "tensors no longer share memory as they did"
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return ""
