"""The element-wise part of one step of each cell, and its gradient."""

from __future__ import annotations

from typing import Any, NamedTuple

from rnnbench_kernels._jit.declare import kernel
from rnnbench_kernels._jit.interface import GRU, LSTM, TANH, Factors, State, Tape
from rnnbench_kernels._jit.vectors import (
    VECTOR_BYTES,
    is_positive,
    load,
    prefetch,
    relu,
    sigmoid,
    store,
    tanh,
)


class Step(NamedTuple):
    cell: int
    sequences: int  # it covers so many, from the first
    token: int  # the first one's row on the tape
    column: int  # where this direction's gates start


@kernel
def _advance_lstm(step: Step, tape: Tape, from_h: Any, bias: Any, c: Any, emit: Any) -> None:
    count, token, column = step.sequences, step.token, step.column
    gates, kept = tape.gates, tape.kept
    size, lanes = emit.shape[1], VECTOR_BYTES // emit.itemsize
    for j in range(count):
        row = token + j
        for k in range(0, size, lanes):
            n, k1, k2, k3 = size - k, k + size, k + 2 * size, k + 3 * size
            for gate in (k, k1, k2, k3):
                prefetch(gates, row + 2, column + gate)  # past the end is harmless: it cannot fault
            i = load(gates, row, column + k, n) + load(from_h, j, k, n) + load(bias, 0, k, n)
            f = load(gates, row, column + k1, n) + load(from_h, j, k1, n) + load(bias, 0, k1, n)
            g = load(gates, row, column + k2, n) + load(from_h, j, k2, n) + load(bias, 0, k2, n)
            o = load(gates, row, column + k3, n) + load(from_h, j, k3, n) + load(bias, 0, k3, n)
            i, f, g, o, old = sigmoid(i), sigmoid(f), tanh(g), sigmoid(o), load(c, j, k, n)
            store(c, j, k, n, f * old + i * g)
            store(emit, j, k, n, o)
            if len(kept):
                store(kept, row, k, n, old)
                store(gates, row, column + k, n, i)
                store(gates, row, column + k1, n, f)
                store(gates, row, column + k2, n, g)
                store(gates, row, column + k3, n, o)
    # In a loop of its own, this tanh overlaps with its neighbours instead of waiting on the gates.
    for j in range(count):
        for k in range(0, size, lanes):
            store(emit, j, k, size - k, load(emit, j, k, size - k) * tanh(load(c, j, k, size - k)))


@kernel
def advance(step: Step, tape: Tape, from_h: Any, bias: Any, state: State, emit: Any) -> None:
    """Update the state and fill `emit`. An LSTM's next h is its `emit`, perhaps projected."""
    cell, count, token, column = step
    gates, kept, h = tape.gates, tape.kept, state.h
    if cell == LSTM:
        _advance_lstm(step, tape, from_h, bias, state.c, emit)
        return
    size, lanes = emit.shape[1], VECTOR_BYTES // emit.itemsize
    for j in range(count):
        row = token + j
        for k in range(0, size, lanes):
            n, at = size - k, column + k
            first = load(gates, row, at, n) + load(from_h, j, k, n) + load(bias, 0, k, n)
            old = load(h, j, k, n)
            if cell == GRU:
                k1, k2 = k + size, k + 2 * size
                first = sigmoid(first)
                z = sigmoid(
                    load(gates, row, column + k1, n) + load(from_h, j, k1, n) + load(bias, 0, k1, n)
                )
                gated = load(from_h, j, k2, n) + load(bias, 1, k2, n)
                fresh = tanh(
                    load(gates, row, column + k2, n) + load(bias, 0, k2, n) + first * gated
                )
                out = z * old + (1.0 - z) * fresh
                if len(kept):
                    store(kept, row, k, n, gated)
                    store(gates, row, column + k1, n, z)
                    store(gates, row, column + k2, n, fresh)
            else:
                out = first = tanh(first) if cell == TANH else relu(first)
            store(gates, row, at, n, first)
            store(emit, j, k, n, out)
            store(h, j, k, n, out)


@kernel
def retreat(step: Step, tape: Tape, d_emit: Any, d_state: State, factors: Factors) -> None:
    """Turn `gates` into their gradients, and for a GRU fill `d_from_h`.

    `dh` is left with the part that skips the product. For an LSTM `d_emit` includes `dh`,
    and a non-empty `raw` receives the unprojected h.
    """
    (cell, count, token, column), (gates, before, kept), (dh, dc) = step, tape, d_state
    d_from_h, raw = factors.d_from_h, factors.raw
    size, lanes = d_emit.shape[1], VECTOR_BYTES // d_emit.itemsize
    for j in range(count):
        row = token + j
        for k in range(0, size, lanes):
            n, at = size - k, column + k
            first, d = load(gates, row, at, n), load(d_emit, j, k, n)
            if cell == LSTM:
                f, g = load(gates, row, at + size, n), load(gates, row, at + 2 * size, n)
                o, old = load(gates, row, at + 3 * size, n), load(kept, row, k, n)
                squashed = tanh(f * old + first * g)
                d_c = load(dc, j, k, n) + d * o * (1.0 - squashed * squashed)
                store(gates, row, at, n, d_c * g * first * (1.0 - first))
                store(gates, row, at + size, n, d_c * old * f * (1.0 - f))
                store(gates, row, at + 2 * size, n, d_c * first * (1.0 - g * g))
                store(gates, row, at + 3 * size, n, d * squashed * o * (1.0 - o))
                store(dc, j, k, n, d_c * f)
                if len(raw):
                    store(raw, row, k, n, o * squashed)
            elif cell == GRU:
                z, fresh = load(gates, row, at + size, n), load(gates, row, at + 2 * size, n)
                d_fresh = d * (1.0 - z) * (1.0 - fresh * fresh)
                d_r = d_fresh * load(kept, row, k, n) * first * (1.0 - first)
                d_z = d * (load(before, row, k, n) - fresh) * z * (1.0 - z)
                store(gates, row, at, n, d_r)
                store(d_from_h, row, at, n, d_r)
                store(gates, row, at + size, n, d_z)
                store(d_from_h, row, at + size, n, d_z)
                store(gates, row, at + 2 * size, n, d_fresh)
                store(d_from_h, row, at + 2 * size, n, d_fresh * first)
                store(dh, j, k, n, d * z)
            else:
                slope = 1.0 - first * first if cell == TANH else is_positive(first)
                store(gates, row, at, n, d * slope)
