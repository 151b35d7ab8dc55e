"""Updates of a few rows in a large table. They wait on memory, so rows are prefetched."""

from __future__ import annotations

import ctypes
import math
import mmap
from typing import Any

import numpy as np
import paddle

from rnnbench_kernels._tuned.runtime import (
    allocating_kernel,
    in_parallel,
    kernel,
    scratch,
    thread_count,
    view,
)
from rnnbench_kernels._tuned.vectors import VECTOR_BYTES, load, prefetch, sqrt, store, total

_AHEAD = 6  # rows between asking for one and using it
_ROWS_PER_THREAD = 1000  # below this, waking a thread costs more than it saves
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # Fibonacci hashing


@allocating_kernel
def _distinct(ids: Any) -> Any:
    """Return the different ids, and each id's position among them."""
    bits = 1
    while 1 << bits < 2 * len(ids):
        bits += 1
    seen = np.full(1 << bits, -1, np.int32)
    rows, slots, count = np.empty_like(ids), np.empty_like(ids), 0
    for n in range(len(ids)):
        at = np.intp((np.uint64(ids[n]) * _GOLDEN) >> np.uint64(64 - bits))
        while seen[at] >= 0 and rows[seen[at]] != ids[n]:
            at = (at + 1) & (len(seen) - 1)
        if seen[at] < 0:
            seen[at], rows[count] = count, ids[n]
            count += 1
        slots[n] = seen[at]
    return rows[:count], slots


@kernel
def _add_rows(slots: Any, gradient: Any, merged: Any) -> None:
    width, lanes = merged.shape[1], VECTOR_BYTES // merged.itemsize
    for n in range(len(slots)):
        for k in range(0, width, lanes):
            store(
                merged,
                slots[n],
                k,
                width - k,
                load(merged, slots[n], k, width - k) + load(gradient, n, k, width - k),
            )


@kernel
def _adam(
    table: Any, first: Any, second: Any, rows: Any, merged: Any, skip: int, constants: Any
) -> None:
    beta1, beta2, rate, unbias, epsilon, l2, keep, share1, share2 = constants
    width, lanes = table.shape[1], VECTOR_BYTES // table.itemsize
    for n in range(len(rows)):
        row, later = rows[n], rows[min(n + _AHEAD, len(rows) - 1)]
        for k in range(0, width if row != skip else 0, lanes):
            prefetch(table, later, k)
            prefetch(first, later, k)
            prefetch(second, later, k)
            rest = width - k
            value = load(table, row, k, rest)
            g = load(merged, n, k, rest) + l2 * value
            m = beta1 * load(first, row, k, rest) + share1 * g
            v = beta2 * load(second, row, k, rest) + share2 * g * g
            store(first, row, k, rest, m)
            store(second, row, k, rest, v)
            store(table, row, k, rest, keep * value - rate * m / (sqrt(unbias * v) + epsilon))


@kernel
def score_rows(
    users: Any,
    items: Any,
    user_ids: Any,
    item_ids: Any,
    weights: Any,
    scores: Any,
    loss: Any,
    user_slots: Any,
    item_slots: Any,
    d_users: Any,
    d_items: Any,
) -> None:
    """Unless `d_users` is empty, also add up both gradients while their rows are at hand."""
    count, columns = item_ids.shape
    width, lanes = users.shape[1], VECTOR_BYTES // users.itemsize
    training = len(d_users) > 0
    for n in range(count):
        user, later = user_ids[n, 0], min(n + _AHEAD // 2, count - 1)
        for k in range(0, width, lanes):
            prefetch(users, user_ids[later, 0], k)
            for j in range(columns):
                prefetch(items, item_ids[later, j], k)
            if training:
                prefetch(d_users, user_slots[later, 0], k)
                for j in range(columns):
                    prefetch(d_items, item_slots[later, j], k)
        for j in range(columns):
            item = item_ids[n, j]
            dot = load(users, user, 0, width) * load(items, item, 0, width)
            for k in range(lanes, width, lanes):
                dot = dot + load(users, user, k, width - k) * load(items, item, k, width - k)
            scores[n, j] = total(dot)
        summed = pulled = 0.0
        for j in range(columns - 1, -1, -1):
            if j:
                gap = scores[n, j] - scores[n, 0]
                small = math.exp(-abs(gap))
                summed += (gap if gap > 0 else 0.0) + math.log1p(small)
                d_score = (
                    weights[n, 0] * (1.0 if gap > 0 else small) / ((1 + small) * (columns - 1))
                )
                pulled += d_score
            else:
                d_score = -pulled
            if training:
                item, user_slot, item_slot = item_ids[n, j], user_slots[n, 0], item_slots[n, j]
                for k in range(0, width, lanes):
                    rest = width - k
                    part = d_score * load(items, item, k, rest)
                    store(d_users, user_slot, k, rest, load(d_users, user_slot, k, rest) + part)
                    part = d_score * load(users, user, k, rest)
                    store(d_items, item_slot, k, rest, load(d_items, item_slot, k, rest) + part)
        loss[n, 0] = summed / (columns - 1)


def _in_place(state: list[Any]) -> list[Any]:
    if not all(tensor.is_contiguous() for tensor in state):
        raise ValueError("the table is a strided view, and cannot be updated in place: clone it")
    return [view(tensor) for tensor in state]


def _slices(count: int) -> list[slice]:
    threads = max(1, min(thread_count(), count // _ROWS_PER_THREAD))
    return [slice(n * count // threads, (n + 1) * count // threads) for n in range(threads)]


def _blank_gradient(table: Any, ids: Any) -> tuple[Any, Any, Any]:
    rows, slots = _distinct(ids.ravel())
    merged = scratch(table.dtype, len(rows), table.shape[1])
    merged.fill(0)
    return rows, slots.reshape(ids.shape), merged


def _update(state: list[Any], rows: Any, merged: Any, skip: int, constants: Any) -> None:
    arrays, numbers = _in_place(state), tuple(map(merged.dtype.type, constants))
    numbers += tuple(merged.dtype.type(1 - beta) for beta in constants[:2])
    in_parallel(
        lambda part: _adam(*arrays, rows[part], merged[part], skip, numbers), _slices(len(rows))
    )


def adam_step(state: list[Any], ids: Any, gradient: Any, skip: int, constants: Any) -> None:
    rows, slots, merged = _blank_gradient(view(state[0]), view(ids))
    _add_rows(slots, view(gradient), merged)
    _update(state, rows, merged, skip, constants)


def bpr_step(
    users: Any, items: Any, user_ids: Any, item_ids: Any, weights: Any, updates: list[Any]
) -> tuple[Any, Any]:
    tables, ids = (view(users), view(items)), (view(user_ids), view(item_ids))
    results = [paddle.empty(shape, users.dtype).cpu() for shape in (ids[1].shape, ids[0].shape)]
    rows, slots, merged = zip(
        *(_blank_gradient(t, i if updates else i[:0]) for t, i in zip(tables, ids))
    )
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
