"""BPR scores without an update, straight from the tensors' addresses.

For a small batch, the usual checks and views cost more than the arithmetic. This path takes only
arguments that are already in their plainest form, and leaves any other to the general one.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import paddle
from numba import carray, types

from rnnbench_kernels._tuned.rows import score_rows
from rnnbench_kernels._tuned.runtime import allocating_kernel, intrinsic, kernel

_NO_ROWS = {
    paddle.float32: np.empty((0, 0), "float32"),
    paddle.float64: np.empty((0, 0), "float64"),
}
_NO_IDS = np.empty((0, 0), "int64")
_CPU = paddle.CPUPlace()


@intrinsic
def _pointer(typing: Any, address: Any, like: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.inttoptr(args[0], context.get_value_type(signature.return_type))

    return types.CPointer(like.dtype)(address, like), emit


@kernel
def _within(ids: Any, count: int) -> bool:
    inside = True
    for index in ids.flat:
        inside &= 0 <= index < count
    return inside


@allocating_kernel
def _score_at(at: Any, sizes: Any, no_rows: Any, no_ids: Any) -> bool:
    """False, with no row read, if an id is out of range."""
    users, items, width, count, columns = sizes
    user_ids = carray(_pointer(at[2], no_ids), (count, 1))
    item_ids = carray(_pointer(at[3], no_ids), (count, columns))
    if not (_within(user_ids, users) and _within(item_ids, items)):
        return False
    loss = carray(_pointer(at[5], no_rows), (count, 1))
    score_rows(
        carray(_pointer(at[0], no_rows), (users, width)),
        carray(_pointer(at[1], no_rows), (items, width)),
        user_ids,
        item_ids,
        loss,  # in place of the weights, which only a gradient needs
        carray(_pointer(at[4], no_rows), (count, columns)),
        loss,
        no_ids,
        no_ids,
        no_rows,
        no_rows,
    )
    return True


def quick_scores(users: Any, items: Any, user_ids: Any, item_ids: Any) -> tuple[Any, Any] | None:
    tensors = (users, items, user_ids, item_ids)
    for tensor in tensors:
        if not (
            isinstance(tensor, paddle.core.eager.Tensor)
            and tensor._is_initialized()
            and tensor.is_contiguous()
            and tensor.place.is_cpu_place()
        ):
            return None
    table, other, grid, dtype = users.shape, items.shape, item_ids.shape, users.dtype
    if not (
        len(table) == len(other) == len(grid) == 2
        and table[1] == other[1] > 0
        and grid[0] > 0
        and grid[1] > 1
        and user_ids.shape in ([grid[0]], [grid[0], 1])
        and items.dtype == dtype
        and user_ids.dtype == item_ids.dtype == paddle.int64
    ):
        return None
    empty = paddle._C_ops.empty
    results = empty(grid, dtype, _CPU), empty([grid[0], 1], dtype, _CPU)
    addresses = tuple([tensor.data_ptr() for tensor in tensors + results])
    sizes = (table[0], other[0], table[1], grid[0], grid[1])
    return results if _score_at(addresses, sizes, _NO_ROWS[dtype], _NO_IDS) else None
