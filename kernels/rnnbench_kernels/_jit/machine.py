"""Runs the table of a traced step over a ragged batch, one instruction after another.

Each instruction is a loop in vectors over all the sequences that have not ended, so choosing it
costs little, and a new step needs no compiling. Memory is one array that starts at address 0.
"""

from __future__ import annotations

from typing import Any

from rnnbench_kernels._jit import vectors as v
from rnnbench_kernels._jit.declare import entry, flat, kernel, matrix_at, panels_at
from rnnbench_kernels._jit.gemm import PANEL_VECTORS, multiply
from rnnbench_kernels._jit.interface import Floats2, Ints1, Ints2, Ints3
from rnnbench_kernels._jit.vectors import VECTOR_BYTES, fetch, load, store, total
from rnnbench_kernels._step import program as p


def _loop(function: Any, sums: bool = False) -> Any:
    """Over `function` of three vectors. Those that it does not use are not loaded."""
    apply = kernel(function)

    @kernel
    def run(memory: Any, own: Any, at: Any, count: int) -> None:
        # Read once: the compiler cannot know that a store leaves the table alone.
        adds, lanes = own[0, 1], VECTOR_BYTES // memory.itemsize
        outer, middle, inner, size = own[0, 2], own[0, 3], own[0, 4], own[0, 5]
        to_step, a_step, b_step, c_step = own[1, 5], own[2, 5], own[3, 5], own[4, 5]
        to_next, a_next, b_next, c_next = own[1, 4], own[2, 4], own[3, 4], own[4, 4]
        for i0 in range(outer):
            for i1 in range(middle):
                to_first, a_first = i0 * own[1, 2] + i1 * own[1, 3], i0 * own[2, 2] + i1 * own[2, 3]
                b_first, c_first = i0 * own[3, 2] + i1 * own[3, 3], i0 * own[4, 2] + i1 * own[4, 3]
                for j in range(count):
                    to, a = at[0, j] + to_first, at[1, j] + a_first
                    b, c = at[2, j] + b_first, at[3, j] + c_first
                    for _ in range(inner):
                        summed = load(memory, 0, to, 0)
                        for k in range(0, size, lanes):
                            n = size - k
                            found = apply(
                                fetch(memory, a, k, a_step, n),
                                fetch(memory, b, k, b_step, n),
                                fetch(memory, c, k, c_step, n),
                            )
                            if sums and not to_step:
                                summed = summed + found
                            else:
                                found = found + load(memory, 0, to + k, n) if adds else found
                                store(memory, 0, to + k, n, found)
                        if sums and not to_step:
                            memory[0, to] += total(summed)
                        to, a, b, c = to + to_next, a + a_next, b + b_next, c + c_next

    return run


_copy = _loop(lambda a, b, c: a, sums=True)
_mul = _loop(lambda a, b, c: a * b, sums=True)
_add = _loop(lambda a, b, c: a + b)
_sub = _loop(lambda a, b, c: a - b)
_div = _loop(lambda a, b, c: a / b)
_tanh = _loop(lambda a, b, c: v.tanh(a))
_sigmoid = _loop(lambda a, b, c: 1.0 / (1.0 + v.exp(0.0 - a)))
_exp = _loop(lambda a, b, c: v.exp(a))
_log = _loop(lambda a, b, c: v.log(a))
_sqrt = _loop(lambda a, b, c: v.sqrt(a))
_above = _loop(lambda a, b, c: v.above(a, b))
_at_least = _loop(lambda a, b, c: v.at_least(a, b))
_equal = _loop(lambda a, b, c: v.equal(a, b))
_select = _loop(lambda a, b, c: v.select(a, b, c))
_largest = _loop(lambda a, b, c: v.select(v.above(a, b), a, b))
_tanh_slope = _loop(lambda d, y, c: d * (1.0 - y * y))
_sigmoid_slope = _loop(lambda d, y, c: d * y * (1.0 - y))


@kernel
def _matmul(memory: Any, own: Any, at: Any, count: int, panels: Any) -> None:
    each, depth, columns = own[0, 2], own[0, 3], own[0, 4]
    span = PANEL_VECTORS * VECTOR_BYTES // memory.itemsize
    packed = panels_at(panels[own[0, 5]], (columns + span - 1) // span, depth, span, memory)
    for j in range(count):
        for i in range(each):
            at[2, j * each + i], at[3, j * each + i] = at[1, j] + i * depth, at[0, j] + i * columns
    rows, whole = count * each, flat(memory)
    multiply(whole, at[2, :rows], packed, whole, at[3, :rows], columns, own[0, 1])


@kernel
def _do(memory: Any, own: Any, at: Any, count: int) -> None:
    operator = own[0, 0]
    if operator == p.COPY:
        _copy(memory, own, at, count)
    elif operator == p.MUL:
        _mul(memory, own, at, count)
    elif operator == p.ADD:
        _add(memory, own, at, count)
    elif operator == p.SUB:
        _sub(memory, own, at, count)
    elif operator == p.DIV:
        _div(memory, own, at, count)
    elif operator == p.TANH:
        _tanh(memory, own, at, count)
    elif operator == p.SIGMOID:
        _sigmoid(memory, own, at, count)
    elif operator == p.EXP:
        _exp(memory, own, at, count)
    elif operator == p.LOG:
        _log(memory, own, at, count)
    elif operator == p.SQRT:
        _sqrt(memory, own, at, count)
    elif operator == p.ABOVE:
        _above(memory, own, at, count)
    elif operator == p.AT_LEAST:
        _at_least(memory, own, at, count)
    elif operator == p.EQUAL:
        _equal(memory, own, at, count)
    elif operator == p.SELECT:
        _select(memory, own, at, count)
    elif operator == p.LARGEST:
        _largest(memory, own, at, count)
    elif operator == p.TANH_SLOPE:
        _tanh_slope(memory, own, at, count)
    else:
        _sigmoid_slope(memory, own, at, count)


@entry
def run(
    table: Ints3,
    buffers: Ints2,
    panels: Ints1,
    rows: Ints2,
    starts: Ints1,
    backwards: bool,
    at: Ints2,
    origin: int,
    like: Floats2,
) -> None:
    """`buffers` has each one's start, kind and stride. `rows` has each token's row, by kind.

    Step t has the tokens from `starts[t]` on. `at` is room for where each sequence's operands lie.
    """
    memory, steps = matrix_at(origin, 1, 1, like), len(starts) - 1
    for step in range(steps):
        t = steps - 1 - step if backwards else step
        token, count = starts[t], starts[t + 1] - starts[t]
        for number in range(len(table)):
            own = table[number]
            for n in range(len(at)):
                buffer = own[1 + n, 0]
                start, kind, stride = (
                    buffers[0, buffer] + own[1 + n, 1],
                    buffers[1, buffer],
                    buffers[2, buffer],
                )
                for j in range(count):
                    at[n, j] = start + stride * rows[kind, token + j]
            if own[0, 0] == p.MATMUL:
                _matmul(memory, own, at, count, panels)
            else:
                _do(memory, own, at, count)
