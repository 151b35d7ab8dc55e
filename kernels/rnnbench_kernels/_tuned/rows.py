"""Sparse Adam and the fused BPR step, on the kernels of `_jit.rows`."""

from __future__ import annotations

import ctypes
import mmap
from typing import Any

import numpy as np
import paddle

from rnnbench_kernels._tuned.compiled import kernels
from rnnbench_kernels._tuned.runtime import in_parallel, scratch, thread_count, view

_ROWS_PER_THREAD = 1000  # below this, waking a thread costs more than it saves


def _in_place(state: list[Any]) -> list[Any]:
    if not all(tensor.is_contiguous() for tensor in state):
        raise ValueError("the table is a strided view, and cannot be updated in place: clone it")
    return [view(tensor) for tensor in state]


def _slices(count: int) -> list[slice]:
    threads = max(1, min(thread_count(), count // _ROWS_PER_THREAD))
    return [slice(n * count // threads, (n + 1) * count // threads) for n in range(threads)]


def _blank_gradient(table: Any, ids: Any) -> tuple[Any, Any, Any]:
    bits = max(2 * ids.size - 1, 1).bit_length()
    seen, (rows, slots) = np.full(1 << bits, -1, np.int64), np.empty((2, ids.size), np.int64)
    rows = rows[: kernels("rows", table.dtype).distinct(ids.ravel(), bits, seen, rows, slots)]
    merged = scratch(table.dtype, len(rows), table.shape[1])
    merged.fill(0)
    return rows, slots.reshape(ids.shape), merged


def _update(state: list[Any], rows: Any, merged: Any, skip: int, constants: Any) -> None:
    arrays, adam = _in_place(state), kernels("rows", merged.dtype).adam
    numbers = np.array([*constants, *(1 - beta for beta in constants[:2])], merged.dtype)
    in_parallel(
        lambda part: adam(*arrays, rows[part], merged[part], skip, numbers), _slices(len(rows))
    )


def adam_step(state: list[Any], ids: Any, gradient: Any, skip: int, constants: Any) -> None:
    rows, slots, merged = _blank_gradient(view(state[0]), view(ids))
    kernels("rows", merged.dtype).add_rows(slots, view(gradient), merged)
    _update(state, rows, merged, skip, constants)


def bpr_step(
    users: Any, items: Any, user_ids: Any, item_ids: Any, weights: Any, updates: list[Any]
) -> tuple[Any, Any]:
    tables, ids = (view(users), view(items)), (view(user_ids), view(item_ids))
    results = [paddle.empty(shape, users.dtype).cpu() for shape in (ids[1].shape, ids[0].shape)]
    rows, slots, merged = zip(
        *(_blank_gradient(t, i if updates else i[:0]) for t, i in zip(tables, ids))
    )
    score_rows = kernels("rows", tables[0].dtype).score_rows
    score_rows(*tables, *ids, view(weights), *map(view, results), *slots, *merged)
    for side, (state, constants) in enumerate(updates):
        _update(state, rows[side], merged[side], -1, constants)
    return results[0], results[1]


def zeros_like(table: Any) -> Any:
    """On huge pages where the system offers them: scattered rows then miss the TLB far less."""
    blank = paddle.empty_like(table)
    array = view(blank)
    if hasattr(mmap, "MADV_HUGEPAGE"):
        skip = -array.ctypes.data % mmap.PAGESIZE
        span = (
            ctypes.c_void_p(array.ctypes.data + skip),
            ctypes.c_size_t(max(array.nbytes - skip, 0)),
        )
        ctypes.CDLL(None).madvise(*span, mmap.MADV_HUGEPAGE)
    array.fill(0)
    return blank
