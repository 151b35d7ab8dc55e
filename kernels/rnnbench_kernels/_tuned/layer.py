"""A tuned layer's forward and backward passes over Paddle's tensors."""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np
import paddle

from rnnbench_kernels._checks import require_tensor
from rnnbench_kernels._jit.interface import CELLS
from rnnbench_kernels._paddle import empty_on_cpu
from rnnbench_kernels._plain import Weights
from rnnbench_kernels._tuned.node import contents, record, require_unchanged
from rnnbench_kernels._tuned.runtime import view
from rnnbench_kernels._tuned.share import Panels, Share
from rnnbench_kernels._tuned.threads import dealt_out, in_parallel


def _views(tensors: Sequence[Any]) -> list[Any]:
    return [None if tensor is None else view(tensor) for tensor in tensors]


def _as_rows(array: Any) -> Any:
    return None if array is None else array.reshape(-1, array.shape[2])


def _by_direction(arrays: list[Any]) -> list[Weights]:
    size = len(Weights._fields)
    return [Weights(*arrays[n : n + size]) for n in range(0, len(arrays), size)]


def _like(tensor: Any, shape: Sequence[int] | None = None) -> Any:
    return None if tensor is None else empty_on_cpu(shape or tensor.shape, tensor.dtype)


class _Pass:
    """`tensors` are x, h0, c0 and each direction's `Weights`, with None for what is absent."""

    def __init__(self, cell: str, tensors: list[Any], lengths: Any, time_major: bool) -> None:
        self.cell, self.tensors = CELLS[cell], tensors
        self.wanted = {n: t for n, t in enumerate(tensors) if t is not None and not t.stop_gradient}
        self.training = paddle.is_grad_enabled() and bool(self.wanted)
        x, states = self._look(), _views(tensors[1:3])
        # Copies, since a caller may reset its states in place before the backward pass.
        self.first = [None if state is None else state.copy() for state in states]

        grid = np.arange(len(self.x)).reshape(x.shape[:2])
        grid = grid if time_major else grid.T
        lengths = np.full(grid.shape[1], len(grid)) if lengths is None else lengths.numpy()
        flops = 2 * sum(w.w_ih.size + w.w_hh.size for w in self.weights)
        self.shares = [
            Share(self.cell, self.weights, sequences, lengths, grid, self.training)
            for sequences in dealt_out(lengths, flops)
        ]
        self.contents = contents(self._read()) if self.training else []

    def _look(self) -> Any:
        """View the input and the weights where they now lie, and return the input."""
        x = view(self.tensors[0])
        self.x, self.weights = _as_rows(x), _by_direction(_views(self.tensors[3:]))
        return x

    def _read(self) -> list[Any]:
        return [self.x, *(a for own in self.weights for a in own if a is not None)]

    def forward(self) -> tuple[Any, ...]:
        x, h0, c0 = self.tensors[:3]
        results = [_like(x, [*x.shape[:2], h0.shape[0] * h0.shape[2]]), _like(h0), _like(c0)]
        out, *last = _views(results)
        panels = Panels(self.cell, self.weights, forward=True)
        in_parallel(
            lambda s: s.forward(panels, self.x, self.first, _as_rows(out), last), self.shares
        )
        outputs = tuple(result for result in results if result is not None)
        self.shapes = [output.shape for output in outputs]
        return outputs

    def backward(self, cotangents: Sequence[Any]) -> list[Any]:
        self._look()
        require_unchanged(self._read(), self.contents)
        x, given = self.tensors[0], []
        for cotangent, shape in zip(cotangents, self.shapes):
            if cotangent is None:
                given.append(np.zeros(shape, self.x.dtype))
            else:
                require_tensor("an output's gradient", cotangent, shape, like=x)
                given.append(view(cotangent))
        if not all(share.tape for share in self.shares):
            self.forward()  # a retained graph is run again, so that no other keeps its tape
        d_out, d_h, d_c = [*given, None][:3]
        results = [_like(self.wanted.get(n)) for n in range(len(self.tensors))]
        d_x, d_h0, d_c0, *totals = _views(results)
        spares = [
            [None if t is None else np.empty_like(t) for t in totals] for _ in self.shares[1:]
        ]
        panels = Panels(self.cell, self.weights, forward=False, inputs=d_x is not None)
        upstream, into = [_as_rows(d_out), d_h, d_c], [_as_rows(d_x), d_h0, d_c0]
        in_parallel(
            lambda job: job[0].backward(panels, self.x, upstream, into, _by_direction(job[1])),
            list(zip(self.shares, [totals, *spares])),
        )
        for spare in spares:
            for total, part in zip(totals, spare):
                if total is not None:
                    total += part
        return results


def run_layer(
    cell: str, x: Any, states: list[Any], weights: Sequence[Any], lengths: Any, time_major: bool
) -> tuple[Any, list[Any]]:
    tensors = [x, *[*states, None][:2], *(tensor for own in weights for tensor in own)]
    work = _Pass(cell, tensors, lengths, time_major)
    out, *last = record(work, work.wanted) if work.training else work.forward()
    return out, last
