"""Remedies that serve several faults, and the places in a program where they go."""

from __future__ import annotations

from typing import Any

CALL, EXPORT = r"self\.rnn\(", r"(export\(.*)\)"
DENSE = r"paddle.nn.Embedding\(.*", "dense_table(5, 3)"


def call_cell_by_cell(layer: Any, x: Any, states: Any = None, lengths: Any = None) -> Any:
    """In place of layer(x, states, lengths), for LSTM, GRU or SimpleRNN. Some 3 times slower."""
    import paddle
    from paddle.nn.layer.rnn import concat_states, split_states

    form, lasts = (layer.num_directions == 2, layer.state_components), []
    firsts = [None] * layer.num_layers if states is None else split_states(states, *form)
    for depth, first in enumerate(firsts):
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


def windows(x: Any, size: int, stride: int) -> Any:
    """In place of x.unfold(1, size, stride)."""
    import paddle

    starts = x.shape[1] - size + 1
    return paddle.stack([x[:, n : n + starts : stride] for n in range(size)], -1)


def zeroed_from(z: Any, sequence: int, step: int) -> Any:
    """A new tensor, in place of z[sequence, step:] = 0."""
    import paddle

    rows, steps = (paddle.arange(paddle.shape(z)[axis]) for axis in (0, 1))
    cut = paddle.logical_and((rows == sequence).unsqueeze(1), steps >= step)
    return paddle.where(cut.unsqueeze(2), paddle.zeros_like(z), z)
