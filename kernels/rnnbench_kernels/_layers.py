"""`LSTM`, `GRU` and `SimpleRNN`: Paddle's classes, with their parameters, and another forward."""

from __future__ import annotations

import inspect
from functools import partial
from typing import Any

import paddle

from rnnbench_kernels import _custom, _ops, _paddle, _plain
from rnnbench_kernels._checks import (
    is_tensor,
    require_tensor,
    sequence_lengths,
    sequence_sizes,
    type_name,
)
from rnnbench_kernels._dynamic import batch_first, size_of, swap_time_and_batch
from rnnbench_kernels._names import ROLES, Aliased, cells
from rnnbench_kernels._paddle import parameters_by_name
from rnnbench_kernels._path import took, tuned, tuned_for
from rnnbench_kernels._plain import Stack, Weights, by_layer

_CELLS = {"LSTM": ("lstm", 4), "GRU": ("gru", 3), "RNN_TANH": ("tanh", 1), "RNN_RELU": ("relu", 1)}


class _Fixed(Aliased):
    def _take_over(self) -> None:
        self._link_names()
        _paddle.make_dropout_state(self)

    def flatten_parameters(self) -> None:
        """Paddle's packing breaks casts and absent biases, and cuDNN can do without it."""

    def forward(self, inputs: Any, initial_states: Any = None, sequence_length: Any = None) -> Any:
        return _forward(self, inputs, initial_states, sequence_length)


def _weights(layer: Any, depth: int, width: int, like: Any) -> list[Weights]:
    """By direction."""
    found = [{role: getattr(cell, role, None) for role in ROLES} for cell in cells(layer, depth)]
    for name, place in layer._aliases.items():
        if place.depth == depth and name not in parameters_by_name(layer):  # under `weight_norm`
            found[place.direction][place.role] = getattr(layer, name)
    rows, emitted = _CELLS[layer.mode][1] * layer.hidden_size, _emitted(layer)
    shapes = ([rows, width], [rows, emitted], [rows], [rows], [layer.hidden_size, emitted])
    for own in found:
        for role, shape in zip(ROLES, shapes):
            if (
                own[role] is not None
                or role in ROLES[:2]
                or (role == "weight_ho" and emitted != layer.hidden_size)
            ):
                require_tensor(f"{role} of layer {depth}", own[role], shape, like)
    return [Weights(*own.values()) for own in found]


def _emitted(layer: Any) -> int:
    return int(getattr(layer, "proj_size", 0) or layer.hidden_size)


def _initial_states(layer: Any, inputs: Any, given: Any, batch: int) -> list[Any]:
    widths = [_emitted(layer), layer.hidden_size][: layer.state_components]
    count = layer.num_layers * layer.num_directions
    if given is None:
        size = size_of(inputs, int(layer.time_major))
        return [paddle.zeros([count, size, width], inputs.dtype) for width in widths]
    states = [given] if is_tensor(given) or not isinstance(given, (list, tuple)) else list(given)
    if len(states) != len(widths):
        raise ValueError(
            f"initial_states must be {'a pair (h, c)' if len(widths) == 2 else 'one tensor'}"
        )
    for name, state, width in zip("hc", states, widths):
        require_tensor(f"the initial {name}", state, [count, batch, width], like=inputs)
    return states


def _may_need_gradients(layer: Any, x: Any, states: list[Any], weights: Stack) -> bool:
    if paddle.in_dynamic_mode():
        tensors = x, *states, *(weight for level in weights for own in level for weight in own)
        wanted = not all(tensor is None or tensor.stop_gradient for tensor in tensors)
        return wanted and bool(paddle.is_grad_enabled())
    return layer.training or not _paddle.is_being_converted()


def _is_stepwise(layer: Any, *operands: Any) -> bool:
    """As in Paddle, a layer whose `could_use_cudnn` is off has a second derivative."""
    asked = not layer.could_use_cudnn and paddle.in_dynamic_mode()
    return asked and _may_need_gradients(layer, *operands)


def _on_operators(
    layer: Any, x: Any, states: list[Any], weights: Stack, lengths: Any, from_zeros: bool
) -> Any:
    x = _plain.without_padding(x, lengths, layer.time_major)
    x = x if layer.time_major else swap_time_and_batch(x)
    training = _may_need_gradients(layer, x, states, weights)
    if _is_stepwise(layer, x, states, weights) or weights[0][0].w_ho is not None:
        cell = _CELLS[layer.mode][0]
        run = partial(_plain.run_layer, cell, lengths=lengths, inference=not training)
        out, last = by_layer(layer, run, x, states, weights)
    else:
        out, last = _ops.run(layer, x, states, weights, lengths, from_zeros, training)
    return out if layer.time_major else batch_first(out), last


def _may_be_served(layer: Any, x: Any) -> bool:
    return (
        not paddle.is_grad_enabled()
        and isinstance(x, paddle.Tensor)
        and not (layer.training and layer.dropout)
        and layer._aliases.keys() <= parameters_by_name(layer).keys()
        and tuned_for(x)
    )


def _refuse_writes(out: Any) -> None:
    """Paddle's autograd misses a write through a view, and only a tensor's version shows one."""
    same = out.detach()  # it shares the version, and keeps no graph alive
    version = same.inplace_version

    def check(gradient: Any) -> None:
        if same.inplace_version != version:
            raise RuntimeError(
                "a recurrent layer's output was changed in place, which can make its gradient "
                "wrong: make a new tensor instead, as with paddle.where or out * mask"
            )

    out.register_hook(check)


def _run(layer: Any, x: Any, states: list[Any], lengths: Any, from_zeros: bool) -> Any:
    widths = [layer.input_size] + [layer.num_directions * _emitted(layer)] * (layer.num_layers - 1)
    weights = [_weights(layer, depth, width, x) for depth, width in enumerate(widths)]
    if _is_stepwise(layer, x, states, weights):
        took("ops (could_use_cudnn is off)")
    elif tuned_for(x):
        cell = _CELLS[layer.mode][0]
        run = partial(tuned("layer").run_layer, cell, lengths=lengths, time_major=layer.time_major)
        return by_layer(layer, run, x, states, weights)
    return _on_operators(layer, x, states, weights, lengths, from_zeros)


@_paddle.opaque
def _forward(layer: Any, x: Any, initial_states: Any, lengths: Any) -> Any:
    custom = _custom.needs_its_cells(layer)
    if not custom and _may_be_served(layer, x):
        cell = _CELLS[layer.mode][0]
        served = tuned("serving").quick_forward(layer, cell, x, initial_states, lengths)
        if served:
            return served
    steps, batch = sequence_sizes("inputs", x, layer.time_major)
    like = cells(layer, 0)[0].weight_hh
    if type_name(x) in ("float16", "bfloat16"):  # from a layer before, under auto_cast
        x = x.astype(like.dtype)
    require_tensor("inputs", x, [-1, -1, layer.input_size], like)
    states = _initial_states(layer, x, initial_states, batch)
    lengths = sequence_lengths("sequence_length", lengths, batch, steps)
    if custom:
        took("ops (its cells have hooks)")
        out, last = _custom.run(layer, x, states, lengths)
    else:
        out, last = _run(layer, x, states, lengths, initial_states is None)
    if paddle.in_dynamic_mode() and not out.stop_gradient:
        _refuse_writes(out)
    return out, tuple(last) if len(last) == 2 else last[0]


class SimpleRNN(_Fixed, paddle.nn.SimpleRNN):  # type: ignore[misc]
    """`paddle.nn.SimpleRNN`, with the same arguments and checkpoints."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._take_over()


class GRU(_Fixed, paddle.nn.GRU):  # type: ignore[misc]
    """`paddle.nn.GRU`, with the same arguments and checkpoints."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._take_over()


class LSTM(_Fixed, paddle.nn.LSTM):  # type: ignore[misc]
    """`paddle.nn.LSTM`, with the same arguments and checkpoints. `proj_size` works on 2.6 too."""

    def __init__(self, *args: Any, proj_size: int = 0, **kwargs: Any) -> None:
        native = "proj_size" in inspect.signature(paddle.nn.LSTM.__init__).parameters
        super().__init__(
            *args, **kwargs, **({"proj_size": proj_size} if native and proj_size else {})
        )
        if proj_size and not native:
            given = inspect.signature(paddle.nn.LSTM.__init__).bind(self, *args, **kwargs)
            _add_projection(self, proj_size, given.arguments)
        self._take_over()


def _add_projection(layer: Any, size: int, arguments: Any) -> None:
    """Give a 2.6 layer the parameters that it has on 3.x."""
    hidden = layer.hidden_size
    if not 0 < size < hidden:
        raise ValueError(f"proj_size is {size}, and must lie from 0 to {hidden - 1}")
    layer.proj_size = size
    start = paddle.nn.initializer.Uniform(-(hidden**-0.5), hidden**-0.5)
    for depth, level in enumerate(layer):
        shapes = {"weight_hh": [4 * hidden, size], "weight_ho": [hidden, size]}
        if depth:
            shapes["weight_ih"] = [4 * hidden, layer.num_directions * size]
        for cell in level.children():
            for role, shape in shapes.items():
                attr = arguments.get("weight_ih_attr" if role == "weight_ih" else "weight_hh_attr")
                setattr(cell, role, cell.create_parameter(shape, attr, default_initializer=start))
