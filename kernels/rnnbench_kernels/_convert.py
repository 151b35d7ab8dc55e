"""Swaps a model's layers for the fixed ones."""

from __future__ import annotations

import functools
from typing import Any

import paddle

from rnnbench_kernels import _paddle
from rnnbench_kernels._layers import GRU, LSTM, SimpleRNN
from rnnbench_kernels._names import cells, paddles_names
from rnnbench_kernels._sparse import SparseEmbedding
from rnnbench_kernels._wrappers import RNN, BiRNN

_FIXED = {
    paddle.nn.LSTM: LSTM,
    paddle.nn.GRU: GRU,
    paddle.nn.SimpleRNN: SimpleRNN,
    paddle.nn.Embedding: SparseEmbedding,
    paddle.nn.RNN: RNN,
    paddle.nn.BiRNN: BiRNN,
}


@functools.lru_cache(maxsize=None)
def _fixed_class(kind: type) -> type | None:
    """A user's subclass keeps its own methods, and has ours in place of Paddle's."""
    for stock, fixed in _FIXED.items():
        if issubclass(kind, stock) and not issubclass(kind, fixed):
            own = {"__module__": kind.__module__}
            return fixed if kind is stock else type(kind.__name__, (kind, fixed), own)
    return None


def _refuse_what_would_change(name: str, layer: Any) -> None:
    if "forward" in vars(layer) and any(_fixed_class(s.__class__) for s in layer.sublayers(True)):
        own = vars(layer)["forward"]
        if isinstance(own, paddle.jit.dy2static.program_translator.StaticFunction):
            raise ValueError(f"{name} is a graph already: call nn.convert before to_static")
        if _fixed_class(layer.__class__):
            raise ValueError(f"{name} has had its forward replaced: call nn.convert before that")
    if isinstance(layer, paddle.nn.layer.rnn.RNNBase) and _fixed_class(layer.__class__):
        for given, place in paddles_names(layer).items():
            if given != place.name and given not in _paddle.parameters_by_name(layer):
                raise ValueError(
                    f"in {name}, Paddle's {given} is really {place.name}: "
                    "call nn.convert before weight_norm"
                )


def _keep_reassigned_weights(layer: Any) -> None:
    """Paddle's fused layer ignores a new weight on a cell, and ours goes by the cells."""
    packed, own = vars(layer).get("_all_weights", ()), _paddle.parameters_by_name(layer)
    for name, place in paddles_names(layer).items():
        if packed and name in own and not any(own[name] is weight for weight in packed):
            setattr(cells(layer, place.depth)[place.direction], place.role, own[name])


def convert(model: Any) -> Any:
    """Turn each `LSTM`, `GRU`, `SimpleRNN`, `RNN`, `BiRNN` and `Embedding` in `model` into ours.

    They stay the same objects, with the same parameters, names and hooks.
    """
    if not isinstance(model, paddle.nn.Layer):
        raise TypeError(f"nn.convert takes a paddle.nn.Layer, not {type(model).__name__}")
    layers = list(model.named_sublayers(include_self=True))
    whole = [layer for _, layer in layers if isinstance(layer, paddle.nn.layer.rnn.RNNBase)]
    parts = {id(part) for layer in whole for part in layer.sublayers()}  # these stay as they are
    layers = [(name, layer) for name, layer in layers if id(layer) not in parts]
    for name, layer in layers:
        _refuse_what_would_change(name or "the model", layer)
    for _, layer in layers:
        if fixed := _fixed_class(layer.__class__):
            if isinstance(layer, paddle.nn.layer.rnn.RNNBase):
                _keep_reassigned_weights(layer)
                _paddle.drop_packing(layer)
            object.__setattr__(layer, "__class__", fixed)
            getattr(layer, "_take_over", int)()
    return model
