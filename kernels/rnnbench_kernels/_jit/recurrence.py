"""One direction of one layer, from its first step to its last, and back."""

from __future__ import annotations

from typing import Any

import numpy as np

from rnnbench_kernels._jit.cells import Step, advance, retreat
from rnnbench_kernels._jit.declare import entry, flat, kernel, matrix_at
from rnnbench_kernels._jit.gemm import multiply
from rnnbench_kernels._jit.interface import (
    GRU,
    LSTM,
    Factors,
    Floats2,
    Packed,
    Room,
    Route,
    State,
    Tape,
)
from rnnbench_kernels._jit.vectors import VECTOR_BYTES, load, store


@kernel
def _times(
    a: Any, first: int, column: int, count: int, panels: Any, c: Any, add: int, rows: Any
) -> None:
    """`c[:count] (+)= a[first : first + count, column:] @ panels`; `rows` is room for offsets."""
    for j in range(count):
        rows[0, j], rows[1, j] = (first + j) * a.shape[1] + column, j * c.shape[1]
    multiply(flat(a), rows[0, :count], panels, flat(c), rows[1, :count], c.shape[1], add)


@entry
def run_forward(
    route: Route, packed: Packed, tape: Tape, state: State, room: Room, out: Floats2
) -> None:
    (cell, direction, starts, places), (recur, project, bias) = route, packed
    (from_h, emit, rows), h, before = room, state.h, tape.before
    steps, width, lanes = len(starts) - 1, h.shape[1], VECTOR_BYTES // h.itemsize
    shown = h if len(project) else emit
    for step in range(steps):
        t = steps - 1 - step if direction else step
        token, count = starts[t], starts[t + 1] - starts[t]
        for j in range(count if len(before) else 0):
            for k in range(0, width, lanes):
                store(before, token + j, k, width - k, load(h, j, k, width - k))
        _times(h, 0, 0, count, recur, from_h, 0, rows)
        advance(
            Step(cell, count, token, direction * bias.shape[1]), tape, from_h, bias, state, emit
        )
        if len(project):
            _times(emit, 0, 0, count, project, h, 0, rows)
        for j in range(count):
            for k in range(0, width, lanes):
                values = load(shown, j, k, width - k)
                store(out, places[token + j], direction * width + k, width - k, values)
                if cell == LSTM:
                    store(h, j, k, width - k, values)


@entry
def run_backward(
    route: Route,
    packed: Packed,
    tape: Tape,
    d_state: State,
    room: Room,
    d_out: Floats2,
    factors: Factors,
) -> None:
    (cell, direction, starts, places), (d_from_h, _, d_shown, d_bias) = route, factors
    recur, project, gates, dh = packed.recur, packed.project, tape.gates, d_state.h
    d_emit, rows = room.emit, room.offsets
    steps, width, lanes = len(starts) - 1, dh.shape[1], VECTOR_BYTES // dh.itemsize
    span = d_bias.shape[1]
    column = direction * span
    for step in range(steps):
        t = step if direction else steps - 1 - step
        token, count = starts[t], starts[t + 1] - starts[t]
        target, first = (d_shown, token) if len(project) else (d_emit, 0)
        for j in range(count):
            for k in range(0, width, lanes):
                d = load(d_out, places[token + j], direction * width + k, width - k)
                store(target, first + j, k, width - k, d + load(dh, j, k, width - k))
        if len(project):
            _times(d_shown, token, 0, count, project, d_emit, 0, rows)
        retreat(Step(cell, count, token, column), tape, d_emit, d_state, factors)
        _times(d_from_h, token, column, count, recur, dh, int(cell == GRU), rows)
        for side in range(2 if cell == GRU else 1):
            source = d_from_h if side else gates
            for k in range(0, span, lanes):
                summed = load(source, token, column + k, span - k)
                for j in range(1, count):
                    summed = summed + load(source, token + j, column + k, span - k)
                store(d_bias, side, k, span - k, summed + load(d_bias, side, k, span - k))


@entry
def checksum(address: int, count: int) -> int:
    """Of `count` 32-bit words. Each is mixed with its position, so a shuffled batch differs."""
    word = np.uint32
    words, total = flat(matrix_at(address, 1, count, word(0))), word(0)
    for n in range(count):
        mixed = word(words[n] + word(word(n) * word(0x9E3779B1)))
        mixed = word(word(mixed ^ (mixed >> word(16))) * word(0x85EBCA6B))
        total = word(total + word(mixed ^ (mixed >> word(13))))
    return np.int64(total)  # type: ignore[return-value]
