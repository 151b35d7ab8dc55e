"""Paddle's `RNN` and `BiRNN`, on the loop of `dynamic_rnn`."""

from __future__ import annotations

import functools
from typing import Any

import paddle
from paddle.utils import flatten, map_structure

from rnnbench_kernels._dynamic import loop
from rnnbench_kernels._paddle import opaque


@opaque
def _along(
    cell: Any, inputs: Any, states: Any, lengths: Any, time_major: bool, reverse: bool, more: Any
) -> Any:
    if flatten(inputs)[0].shape[not time_major] < 0:  # only Paddle's loop can leave the steps open
        return paddle.nn.layer.rnn.rnn(cell, inputs, states, lengths, time_major, reverse, **more)
    if states is None:
        states = cell.get_initial_states(batch_ref=inputs, batch_dim_idx=int(time_major))
    return loop(functools.partial(cell, **more), inputs, states, lengths, time_major, reverse)


class RNN(paddle.nn.RNN):  # type: ignore[misc]
    def forward(
        self, inputs: Any, initial_states: Any = None, sequence_length: Any = None, **kwargs: Any
    ) -> Any:
        way = self.time_major, self.is_reverse
        return _along(self.cell, inputs, initial_states, sequence_length, *way, kwargs)


class BiRNN(paddle.nn.BiRNN):  # type: ignore[misc]
    def forward(
        self, inputs: Any, initial_states: Any = None, sequence_length: Any = None, **kwargs: Any
    ) -> Any:
        first, second = (None, None) if initial_states is None else initial_states
        ahead = _along(self.cell_fw, inputs, first, sequence_length, self.time_major, False, kwargs)
        back = _along(self.cell_bw, inputs, second, sequence_length, self.time_major, True, kwargs)
        return _joined(ahead[0], back[0]), (ahead[1], back[1])


@opaque
def _joined(ahead: Any, back: Any) -> Any:
    return map_structure(lambda *both: paddle.concat(both, -1), ahead, back)
