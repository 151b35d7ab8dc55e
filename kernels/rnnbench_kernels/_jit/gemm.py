"""Matrix products that read and write rows wherever they lie.

A BLAS needs evenly spaced rows, so ragged batches would be copied in and out, and it packs the
recurrent weights again at every step. Here the right-hand matrix is packed once, into panels a
few vectors wide, and rows are found through lists of offsets.
"""

from __future__ import annotations

from typing import Any

from numba import types
from numba.core import cgutils

from rnnbench_kernels._jit.declare import entry, flat, intrinsic, kernel
from rnnbench_kernels._jit.interface import Floats1, Floats2, Floats3, Ints1, Ints2
from rnnbench_kernels._jit.vectors import VECTOR_BYTES, Emitter, Vector, element, load, store

# Six rows of this many vectors fill the registers: 24 of AVX-512's 32, or 12 of AVX2's 16.
PANEL_VECTORS = 4 if VECTOR_BYTES == 64 else 2
# A block of rows and a panel, each this deep, stay in a level-2 cache together.
_BLOCK_ROWS, _BLOCK_DEPTH = 96, 768


@entry
def panel_span(like: Floats2) -> int:
    span: int = PANEL_VECTORS * VECTOR_BYTES // like.itemsize
    return span


def _tile(height: int) -> Any:
    """`c[rows, column : column + width] (+)= a[rows, k0:k1] @ panel[k0:k1]`, in registers."""

    @intrinsic
    def tile(typing: Any, a: Any, a_rows: Any, panel: Any, c: Any, c_rows: Any, sizes: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
            first, a_step, k0, k1, column, width, add = cgutils.unpack_tuple(builder, args[5])
            out, index = Emitter(builder, Vector(c.dtype)), first.type
            starts = [index(n * out.vector.lanes) for n in range(PANEL_VECTORS)]

            def rows(values: int, offsets: int) -> list[Any]:
                found = []
                for n in range(height):
                    at = element(
                        context, builder, a_rows, args[offsets], builder.add(first, index(n))
                    )
                    found.append(
                        element(
                            context, builder, signature.args[values], args[values], builder.load(at)
                        )
                    )
                return found

            a_starts = rows(0, 1)
            sums = [
                [cgutils.alloca_once(builder, out.vector.llvm) for _ in starts] for _ in a_starts
            ]
            for slot in (slot for row in sums for slot in row):
                builder.store(out.constant(0), slot)
            with cgutils.for_range(builder, k1, start=k0) as loop:
                right = [
                    out.load(element(context, builder, panel, args[2], loop.index, n))
                    for n in starts
                ]
                for start, row in zip(a_starts, sums):
                    left = out.spread(
                        builder.load(builder.gep(start, [builder.mul(loop.index, a_step)]))
                    )
                    for vector, slot in zip(right, row):
                        builder.store(out.call("fmuladd", left, vector, builder.load(slot)), slot)
            for c_start, row in zip(rows(3, 4), sums):
                for n, slot in zip(starts, row):
                    at, wanted = (
                        builder.gep(c_start, [builder.add(column, n)]),
                        builder.sub(width, n),
                    )
                    with builder.if_then(builder.icmp_signed("!=", add, index(0))):
                        builder.store(builder.fadd(builder.load(slot), out.load(at, wanted)), slot)
                    out.store(builder.load(slot), at, wanted)

        return types.none(a, a_rows, panel, c, c_rows, types.UniTuple(types.intp, 7)), emit

    return tile


_six, _four, _two, _one = map(_tile, (6, 4, 2, 1))


@kernel
def _strip(
    a: Any, a_rows: Any, panel: Any, c: Any, c_rows: Any, begin: int, end: int, rest: Any
) -> None:
    while end - begin >= 6 and end - begin != 8:
        _six(a, a_rows, panel, c, c_rows, (begin,) + rest)  # noqa: RUF005
        begin += 6
    while end - begin >= 4:
        _four(a, a_rows, panel, c, c_rows, (begin,) + rest)  # noqa: RUF005
        begin += 4
    if end - begin >= 2:
        _two(a, a_rows, panel, c, c_rows, (begin,) + rest)  # noqa: RUF005
        begin += 2
    if begin < end:
        _one(a, a_rows, panel, c, c_rows, (begin,) + rest)  # noqa: RUF005


@entry
def multiply(
    a: Floats1, a_rows: Ints1, panels: Floats3, c: Floats1, c_rows: Ints1, columns: int, add: int
) -> None:
    """`c[c_rows] (+)= a[a_rows] @ panels`. Both are flat, and the rows are offsets into them."""
    _, depth, span = panels.shape
    for begin in range(0, len(a_rows), _BLOCK_ROWS):
        end = min(begin + _BLOCK_ROWS, len(a_rows))
        for k0 in range(0, depth, _BLOCK_DEPTH):
            k1 = min(k0 + _BLOCK_DEPTH, depth)
            for n in range(len(panels)):
                rest = (1, k0, k1, n * span, columns - n * span, add + k0)
                _strip(a, a_rows, panels[n], c, c_rows, begin, end, rest)


@entry
def outer(
    a: Floats2, first: int, b: Floats2, b_rows: Ints1, c: Floats2, panel: Floats2, rows: Ints2
) -> None:
    """`c = a[:, first : first + len(c)].T @ b[b_rows]`. `b` is one row; the last two are room."""
    (height, columns), (most, span) = c.shape, panel.shape
    stride, lanes = a.shape[1], VECTOR_BYTES // c.itemsize
    for j in range(height):
        rows[0, j], rows[1, j] = j, j * columns
    for begin in range(0, len(b_rows), most):
        depth = min(most, len(b_rows) - begin)
        for column in range(0, columns, span):
            for k in range(depth):
                for n in range(0, span, lanes):
                    values = load(b, 0, b_rows[begin + k] + column + n, columns - column - n)
                    store(panel, k, n, lanes, values)
            rest = (stride, 0, depth, column, columns - column, begin)
            left = flat(a)[first + begin * stride :]
            _strip(left, rows[0], panel, flat(c), rows[1], 0, height, rest)


@intrinsic
def _transpose(typing: Any, matrix: Any, row: Any, column: Any, panel: Any, lane: Any) -> Any:
    """Copy the square of one vector's side at `matrix[row, column]` to `panel[column, lane]`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        out = Emitter(builder, Vector(matrix.dtype))
        size, half = out.vector.lanes, out.vector.lanes // 2

        def address(kind: Any, array: Any, first: Any, n: int, second: Any) -> Any:
            return element(context, builder, kind, array, builder.add(first, first.type(n)), second)

        rows = [out.load(address(matrix, args[0], args[1], n, args[2])) for n in range(size)]
        for _ in range(size.bit_length() - 1):  # riffling the halves this often transposes
            pairs = zip(rows[:half], rows[half:])
            rows = [out.interleave(a, b, start) for a, b in pairs for start in (0, half)]
        for n, values in enumerate(rows):
            out.store(values, address(panel, args[3], args[2], n, args[4]), args[4].type(size))

    return types.none(matrix, types.intp, types.intp, panel, types.intp), emit


@entry
def place_transposed(matrix: Floats2, panels: Floats3, first_column: int) -> None:
    (height, width), span, lanes = matrix.shape, panels.shape[2], VECTOR_BYTES // matrix.itemsize
    j = 0
    while j < height:
        panel, lane = panels[(first_column + j) // span], (first_column + j) % span
        rows = lanes if lane % lanes == 0 and j + lanes <= height else 1
        done = width - width % lanes if rows > 1 else 0
        for k in range(0, done, lanes):
            _transpose(matrix, j, k, panel, lane)
        for n in range(rows):
            for k in range(done, width):
                panel[k, lane + n] = matrix[j + n, k]
        j += rows


@entry
def place(matrix: Floats2, panels: Floats3, first_row: int) -> None:
    (height, width), span, lanes = matrix.shape, panels.shape[2], VECTOR_BYTES // matrix.itemsize
    for n in range(len(panels)):
        for k in range(height):
            for j in range(0, span, lanes):
                values = load(matrix, k, n * span + j, width - n * span - j)
                store(panels[n], first_row + k, j, lanes, values)
