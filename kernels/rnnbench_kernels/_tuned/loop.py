"""The forward and backward passes of a traced step's loop, over Paddle's tensors."""

from __future__ import annotations

import math
from typing import Any, Callable, Sequence

import numpy as np
import paddle
from paddle.utils import flatten, pack_sequence_as

from rnnbench_kernels._checks import require_tensor, type_name
from rnnbench_kernels._jit import machine
from rnnbench_kernels._paddle import empty_on_cpu
from rnnbench_kernels._step import program as p
from rnnbench_kernels._step.plan import OPERANDS, Plan, plan_of
from rnnbench_kernels._step.traced import Trace
from rnnbench_kernels._step.tracing import Step, trace_step
from rnnbench_kernels._tuned.node import contents, record, require_unchanged
from rnnbench_kernels._tuned.products import outer, pack
from rnnbench_kernels._tuned.runtime import scratch, view
from rnnbench_kernels._tuned.threads import dealt_out, in_parallel


class _Share:
    """One thread's sequences, which are sorted by falling length."""

    def __init__(self, plan: Plan, sequences: Any, lengths: Any, grid: Any, dtype: Any) -> None:
        live = np.arange(len(grid))[:, None] < lengths[sequences]
        counts, places, column = live.sum(1), grid[:, sequences], np.nonzero(live)[1]
        self.plan, self.padding, self.tokens = plan, places[~live], len(column)
        self.starts = np.concatenate([[0], np.cumsum(counts[counts > 0])])
        self.rows = np.zeros((p.TAPE + 1, self.tokens), np.int64)
        self.rows[1:] = sequences[column], places[live], column, np.arange(self.tokens)
        self.at = np.empty((OPERANDS, len(sequences) * plan.most_rows), np.int64)
        self.room = scratch(
            dtype, 1, plan.tape_room * self.tokens + plan.local_room * len(sequences)
        )
        local = plan.tape_room * self.tokens + plan.places * len(sequences)
        self.within = np.where(plan.kinds == p.TAPE, plan.places * self.tokens, local)
        first = self.room.ctypes.data // self.room.itemsize
        self.buffers = np.array([first + self.within, plan.kinds, plan.strides])

    def run(self, arrays: dict[int, Any], panels: Any, backwards: bool) -> None:
        self.buffers[0, list(arrays)] = [own.ctypes.data // own.itemsize for own in arrays.values()]
        table = self.plan.backward if backwards else self.plan.forward
        machine.run(
            table, self.buffers, panels, self.rows, self.starts, backwards, self.at, 0, self.room
        )

    def product(self, left: p.View, d: p.View, arrays: dict[int, Any]) -> Any:
        """The transpose of a matrix's gradient, over all tokens at once."""
        plan, each, depth = self.plan, math.prod(left.shape[:-1]), left.shape[-1]
        rows = self.rows[plan.kinds[left.buffer]] * plan.strides[left.buffer] + left.offset
        inputs = arrays.get(left.buffer)
        inputs = self.room[:, self.within[left.buffer] :] if inputs is None else inputs
        start, size = self.within[d.buffer], self.tokens * plan.strides[d.buffer]
        gradients = self.room[0, start : start + size].reshape(-1, plan.strides[d.buffer] // each)
        found = scratch(self.room.dtype, d.shape[-1], depth)
        outer(gradients, 0, inputs, (rows[:, None] + depth * np.arange(each)).ravel(), found)
        return found


class _Pass:
    def __init__(self, step: Step, reverse: bool) -> None:
        trace = step.trace
        self.tensors, self.dtype, self.type_name = trace.tensors, trace.dtype, type_name(trace)
        self.constants = np.array(trace.constants, self.type_name)
        self.states, self.outputs = ([own.buffer for own in views] for views in step[1:3])
        self.shapes = [[*trace.padded_shape, *own.shape] for own in step.outputs]
        self.shapes += [[trace.batch, *own.shape] for own in step.states]
        training = paddle.is_grad_enabled() and any(own.learns for own in trace.buffers)
        parts: Any = trace.buffers, trace.code, self.states, self.outputs
        self.plan = plan = plan_of(*map(tuple, parts), training)
        self.wanted = {
            n: own
            for n, own in self.tensors.items()
            if trace.buffers[n].learns and n in plan.gradient_of
        }

        grid = np.arange(math.prod(trace.padded_shape)).reshape(trace.padded_shape)
        grid = grid if trace.time_major else grid.T
        lengths = (
            np.full(trace.batch, len(grid)) if trace.lengths is None else trace.lengths.numpy()
        )
        if reverse:  # each sequence from its own end, and then its padding
            steps = np.arange(len(grid))[:, None]
            grid = np.take_along_axis(
                grid, np.where(steps < lengths, lengths - 1 - steps, steps), 0
            )
        parts_of_batch = dealt_out(lengths, plan.flops)
        self.shares = [_Share(plan, own, lengths, grid, self.type_name) for own in parts_of_batch]

    def _given(self) -> dict[int, Any]:
        return {p.CONSTANTS: self.constants, **{n: view(own) for n, own in self.tensors.items()}}

    def _read_backwards(self, arrays: dict[int, Any]) -> list[Any]:
        return [arrays[n] for n in self.plan.read_backwards if n in self.tensors]

    def _panels(self, arrays: dict[int, Any], backwards: bool) -> tuple[Any, list[Any]]:
        """Their addresses, and they themselves, to be kept alive."""
        matrices = self.plan.matrices[backwards]
        packed = [pack([arrays[own.buffer]], own.strides[0] < own.strides[1]) for own in matrices]
        return np.array([own.ctypes.data for own in packed], np.int64), packed

    def _clear_padding(self, array: Any) -> None:
        for share in self.shares:
            array.reshape(len(array) * array.shape[1], -1)[share.padding] = 0

    def forward(self) -> list[Any]:
        arrays, results = self._given(), [empty_on_cpu(own, self.dtype) for own in self.shapes]
        self.contents = contents(self._read_backwards(arrays))
        for buffer, result in zip((*self.outputs, *self.states), map(view, results)):
            if buffer in self.states:
                result[...] = arrays[buffer]
            else:
                self._clear_padding(result)
            arrays[buffer] = result
        panels = self._panels(arrays, backwards=False)
        in_parallel(lambda share: share.run(arrays, panels[0], backwards=False), self.shares)
        return results

    def backward(self, cotangents: Sequence[Any]) -> list[Any]:
        plan, arrays = self.plan, self._given()
        require_unchanged(self._read_backwards(arrays), self.contents)
        results = {n: empty_on_cpu(own.shape, self.dtype) for n, own in self.wanted.items()}
        gradients = {n: view(own) for n, own in results.items()}
        for buffer, own in gradients.items():
            if plan.kinds[buffer] == p.PADDED:
                self._clear_padding(own)
            else:
                own[...] = 0
        for buffer, cotangent, shape in zip((*self.outputs, *self.states), cotangents, self.shapes):
            if cotangent is not None:
                require_tensor(
                    "an output's gradient", cotangent, shape, like=self.tensors[self.states[0]]
                )
            given = np.zeros(shape, self.type_name) if cotangent is None else view(cotangent)
            if buffer in self.wanted:
                gradients[buffer][...] = given
            elif buffer in plan.gradient_of:
                gradients[buffer] = given.copy() if buffer in self.states else given
        arrays.update({plan.gradient_of[n]: own for n, own in gradients.items()})
        shared = [plan.gradient_of[n] for n in self.wanted if plan.kinds[n] == p.SHARED]
        panels = self._panels(arrays, backwards=True)

        def run(share: _Share) -> dict[int, Any]:
            first = share is self.shares[0]
            own = arrays if first else {**arrays, **{n: np.zeros_like(arrays[n]) for n in shared}}
            share.run(own, panels[0], backwards=True)
            for matrix, left, d in plan.products:
                found = share.product(left, d, own)
                own[matrix.buffer] += found if matrix.strides[0] < matrix.strides[1] else found.T
            return own

        for own in in_parallel(run, self.shares)[1:]:
            for buffer in shared:
                arrays[buffer] += own[buffer]
        return [results.get(n) for n in range(max(results) + 1)]


def run_loop(
    step: Callable[..., Any],
    inputs: Any,
    memory: Any,
    lengths: Any,
    sizes: tuple[int, int],
    time_major: bool,
    reverse: bool,
) -> tuple[Any, Any]:
    trace = Trace(sizes, time_major, lengths, flatten(memory)[0].dtype)
    traced = trace_step(trace, step, inputs, memory)
    work, count = _Pass(traced, reverse), len(traced.outputs)
    results = record(work, work.wanted) if work.wanted else work.forward()
    return pack_sequence_as(traced.form, results[:count]), pack_sequence_as(memory, results[count:])
