"""BPR scores without an update, straight from the tensors' addresses.

For a small batch, the usual checks and views cost more than the arithmetic. This path takes only
arguments that are already in their plainest form, and leaves any other to the general one.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import paddle

from rnnbench_kernels._tuned.compiled import kernels

_NO_ROWS = {
    paddle.float32: np.empty((0, 0), "float32"),
    paddle.float64: np.empty((0, 0), "float64"),
}
_CPU = paddle.CPUPlace()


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
    addresses = [tensor.data_ptr() for tensor in tensors + results]
    sizes = (table[0], other[0], table[1], grid[0], grid[1])
    no_rows = _NO_ROWS[dtype]
    score_at = kernels("rows", no_rows.dtype).score_at
    return results if score_at(*addresses, *sizes, no_rows) else None
