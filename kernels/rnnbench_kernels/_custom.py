"""Recurrent layers whose cells have hooks, computed weights or a `forward` of their own."""

from __future__ import annotations

from functools import partial
from typing import Any

import paddle
from paddle.nn.layer.rnn import concat_states, split_states

from rnnbench_kernels._paddle import is_plain, parameters_by_name, parts_by_name
from rnnbench_kernels._plain import by_layer, without_padding

_STOCK = tuple(
    getattr(paddle.nn, name) for name in ("RNN", "BiRNN", "LSTMCell", "GRUCell", "SimpleRNNCell")
)


def needs_its_cells(layer: Any) -> bool:
    """Paddle calls them, and so their hooks, only while `could_use_cudnn` is off."""
    levels = parts_by_name(layer).values()
    cells = [cell for level in levels for cell in parts_by_name(level).values()]
    if not layer.could_use_cudnn:
        return not all(is_plain(part, *_STOCK) for part in (*levels, *cells))
    return any(
        name.startswith(("weight_", "bias_")) and name.count("_") > 1  # such as weight_hh_g
        for cell in cells
        if not is_plain(cell, *_STOCK)
        for name in parameters_by_name(cell)
    )


def _refuse_what_cannot_run(layer: Any) -> None:
    remedy = "remove them, or apply weight_norm to the layer alone, by a name like weight_hh_l0"
    if not paddle.in_dynamic_mode():
        raise RuntimeError(f"hooks on a recurrent layer's cells run only eagerly: {remedy}")
    if not layer._aliases.keys() <= parameters_by_name(layer).keys():
        raise RuntimeError(f"cells with hooks cannot see the layer's computed weights: {remedy}")
    cell = next(iter(layer[0].children()))
    if getattr(layer, "proj_size", 0) and not hasattr(cell, "proj_size"):
        raise RuntimeError(f"with proj_size, hooks on cells need Paddle 3: {remedy}")


def run(layer: Any, x: Any, states: list[Any], lengths: Any) -> tuple[Any, list[Any]]:
    _refuse_what_cannot_run(layer)
    form = layer.num_directions == 2, layer.state_components
    unpadded = partial(without_padding, lengths=lengths, time_major=layer.time_major)

    def one_layer(x: Any, first: list[Any], level: Any) -> tuple[Any, list[Any]]:
        out, last = level(
            x, split_states(first if len(first) == 2 else first[0], *form)[0], lengths
        )
        return unpadded(out), paddle.utils.flatten(concat_states([last], *form))

    return by_layer(layer, one_layer, unpadded(x), states, list(layer))
