"""Remedies that serve several faults, and the places in a program where they go."""

from __future__ import annotations

from typing import Any

CALL, EXPORT = r"self\.rnn\(", r"(export\(.*)\)"
DENSE = r"paddle.nn.Embedding\(.*", "dense_table(5, 3)"


def call_cell_by_cell(layer: Any, x: Any, states: Any, lengths: Any = None) -> Any:
    """In place of layer(x, states, lengths), for an LSTM, a GRU or a SimpleRNN. It is slower."""
    import paddle
    from paddle.nn.layer.rnn import concat_states, split_states

    form, lasts = (layer.num_directions == 2, layer.state_components), []
    for depth, first in enumerate(split_states(states, *form)):
        x = paddle.nn.functional.dropout(x, layer.dropout, training=layer.training) if depth else x
        x, last = layer[depth](x, first, lengths)
        lasts.append(last)
    if lengths is not None:  # the cells leave values at the padded steps
        steps = paddle.arange(x.shape[0 if layer.time_major else 1], dtype=lengths.dtype)
        live = (steps.unsqueeze(1) < lengths.unsqueeze(0)).astype(x.dtype)
        x = x * (live if layer.time_major else live.t()).unsqueeze(2)
    return x, concat_states(lasts, *form)


def dense_table(rows: int, width: int, padding_idx: int | None = None) -> Any:
    import paddle

    return paddle.nn.Embedding(rows, width, padding_idx, sparse=False)


def without_onednn(config: Any) -> None:
    config.disable_mkldnn()
