"""One thread's share of a layer: some of the sequences, through both directions and back."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from rnnbench_kernels._jit.interface import GRU, LSTM
from rnnbench_kernels._tuned.compiled import kernels
from rnnbench_kernels._tuned.products import outer, pack
from rnnbench_kernels._tuned.runtime import scratch


class Weights(NamedTuple):
    """Of one direction."""

    w_ih: Any
    w_hh: Any
    b_ih: Any
    b_hh: Any
    w_ho: Any


class Panels:
    """The weights of a layer, packed for the forward or the backward pass."""

    def __init__(
        self, cell: int, weights: list[Weights], forward: bool, inputs: bool = True
    ) -> None:
        nothing = np.empty((0, 0, 0), weights[0].w_ih.dtype)
        self.input = pack([w.w_ih for w in weights], forward) if inputs else nothing
        self.recur = [pack([w.w_hh], forward) for w in weights]
        self.project = [nothing if w.w_ho is None else pack([w.w_ho], not forward) for w in weights]
        self.bias = [_biases(cell, w) for w in weights] if forward else []


def _biases(cell: int, weights: Weights) -> Any:
    """Both biases are summed in the first row, but for the one that a GRU's reset gate scales."""
    bias = np.zeros((2, len(weights.w_ih)), weights.w_ih.dtype)
    for row, given in enumerate((weights.b_ih, weights.b_hh)):
        bias[row] = 0 if given is None else given
    shared = 2 * bias.shape[1] // 3 if cell == GRU else None
    bias[0, :shared] += bias[1, :shared]
    return bias


class Share:
    def __init__(
        self,
        cell: int,
        weights: list[Weights],
        sequences: Any,
        lengths: Any,
        grid: Any,
        training: bool,
    ) -> None:
        """`sequences` are sorted by falling length; `grid[t, sequence]` is a row of the tensors."""
        self.cell, self.weights, self.sequences, self.training = cell, weights, sequences, training
        live = np.arange(len(grid))[:, None] < lengths[sequences]
        rows, counts = grid[:, sequences], live.sum(1)
        self.places, self.padding = rows[live], rows[~live]
        self.starts = np.concatenate([[0], np.cumsum(counts[counts > 0])])
        self.dtype = weights[0].w_ih.dtype
        self.native = kernels("recurrence", self.dtype)
        self.room = np.empty((2, len(sequences)), np.int64)
        self.span, self.emitted = weights[0].w_hh.shape
        self.hidden = self.span // {LSTM: 4, GRU: 3}.get(cell, 1)
        self.gates: Any = None
        self.tape: list[tuple[Any, Any]] = []

    def _per_token(self, width: int, needed: bool = True) -> Any:
        return scratch(self.dtype, len(self.places) * needed, width)

    def _per_sequence(self, width: int) -> Any:
        return scratch(self.dtype, len(self.sequences), width)

    def _gate_rows(self) -> Any:
        # The odd cache line keeps a column's elements from all landing in one set of the cache.
        line = 64 // self.dtype.itemsize
        return self._per_token((-(-len(self.weights) * self.span // line) | 1) * line)

    def _offsets(self, array: Any) -> Any:
        return np.arange(len(array)) * array.shape[1]

    def _own(self, states: Any, way: int) -> Any:
        return self._per_sequence(0) if states is None else states[way, self.sequences]

    def forward(self, panels: Panels, x: Any, h0: Any, c0: Any, out: Any, h: Any, c: Any) -> None:
        gates, columns = self._gate_rows(), len(self.weights) * self.span
        x_rows = self.places * x.shape[1]
        self.native.multiply(
            x.reshape(-1), x_rows, panels.input, gates.reshape(-1), self._offsets(gates), columns, 0
        )
        out[self.padding] = 0
        tape = []
        work = self._per_sequence(self.span), self._per_sequence(self.hidden)
        for way in range(len(self.weights)):
            states = self._own(h0, way), self._own(c0, way)
            before = self._per_token(self.emitted, self.training)
            kept = self._per_token(self.hidden, self.training and self.cell in (LSTM, GRU))
            own = panels.recur[way], panels.project[way], panels.bias[way]
            self.native.run_forward(
                self.cell,
                way,
                self.starts,
                self.places,
                gates,
                *own,
                *states,
                before,
                kept,
                *work,
                out,
                self.room,
            )
            tape.append((before, kept))
            for final, state in zip((h, c), states):
                if final is not None:
                    final[way, self.sequences] = state
        self.gates, self.tape = gates, tape

    def backward(
        self, panels: Panels, x: Any, upstream: list[Any], into: list[Any], grads: list[Weights]
    ) -> None:
        """Write to `into` (for x, h0 and c0) and to `grads`, wherever they are not None.

        This uses the tape up: the gates are overwritten with their gradients.
        """
        (d_out, d_h, d_c), (d_x, *d_states) = upstream, into
        d_from_x, tape, self.gates, self.tape = self.gates, self.tape, None, []
        d_from_h = self._gate_rows() if self.cell == GRU else d_from_x
        for way, ((before, kept), grad) in enumerate(zip(tape, grads)):
            projected, column = self.weights[way].w_ho is not None, way * self.span
            raw, d_shown = (self._per_token(n, projected) for n in (self.hidden, self.emitted))
            states, d_bias = (
                (self._own(d_h, way), self._own(d_c, way)),
                np.zeros((2, self.span), self.dtype),
            )
            self.native.run_backward(
                *(self.cell, way, self.starts, self.places),
                *(panels.recur[way], panels.project[way], before, kept, d_out, *states),
                *(self._per_sequence(self.hidden), d_from_x, d_from_h, raw, d_shown, d_bias),
                self.room,
            )
            for first, state in zip(d_states, states):
                if first is not None:
                    first[way, self.sequences] = state
            for target, (left, first_column, right, right_rows) in (
                (grad.w_ih, (d_from_x, column, x, self.places * x.shape[1])),
                (grad.w_hh, (d_from_h, column, before, self._offsets(before))),
                (grad.w_ho, (raw, 0, d_shown, self._offsets(d_shown))),
            ):
                if target is not None:
                    outer(left, first_column, right, right_rows, target)
            for target, row in ((grad.b_ih, 0), (grad.b_hh, int(self.cell == GRU))):
                if target is not None:
                    target[:] = d_bias[row]
        if d_x is not None:
            rows, width = self._offsets(d_from_x), d_x.shape[1]
            self.native.multiply(
                d_from_x.reshape(-1),
                rows,
                panels.input,
                d_x.reshape(-1),
                self.places * width,
                width,
                0,
            )
            d_x[self.padding] = 0
