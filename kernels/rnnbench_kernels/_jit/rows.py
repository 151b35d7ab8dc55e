"""Updates of a few rows in a large table. They wait on memory, so rows are prefetched."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from rnnbench_kernels._jit.declare import entry, kernel, matrix_at
from rnnbench_kernels._jit.interface import Floats1, Floats2, Floats3, Ints1, Ints2
from rnnbench_kernels._jit.vectors import VECTOR_BYTES, load, prefetch, sqrt, store, total

_AHEAD = 6  # rows between asking for one and using it
_FACTORS = 512  # each is at most 2, so their product cannot overflow
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # Fibonacci hashing


@entry
def distinct(ids: Ints1, bits: int, seen: Ints1, rows: Ints1, slots: Ints1) -> int:
    """Count the different ids, list them in `rows`, and put each id's position there in `slots`.

    `seen` is the hash table: 2**bits times -1.
    """
    count = 0
    for n in range(len(ids)):
        at = np.intp((np.uint64(ids[n]) * _GOLDEN) >> np.uint64(64 - bits))
        while seen[at] >= 0 and rows[seen[at]] != ids[n]:
            at = (at + 1) & (len(seen) - 1)
        if seen[at] < 0:
            seen[at], rows[count] = count, ids[n]
            count += 1
        slots[n] = seen[at]
    return count


@kernel
def _add_row(source: Any, row: int, target: Any, slot: int) -> None:
    width = target.shape[1]
    for k in range(0, width, VECTOR_BYTES // target.itemsize):
        rest = width - k
        store(target, slot, k, rest, load(target, slot, k, rest) + load(source, row, k, rest))


@kernel
def _is_zero(matrix: Any, row: int) -> bool:
    k = 0
    while k < matrix.shape[1] and matrix[row, k] == 0:
        k += 1
    return bool(k == matrix.shape[1])


@entry
def adam(
    table: Floats2,
    first: Floats2,
    second: Floats2,
    rows: Ints1,
    parts: Floats3,
    start: int,
    stop: int,
    constants: Floats1,
) -> None:
    """Update `rows[start:stop]`. Their gradient is the sum of `parts`; where it is 0, they stay."""
    beta1, beta2, rate, unbias, epsilon = constants[:5]
    l2, keep, share1, share2 = constants[5:]
    width, lanes = table.shape[1], VECTOR_BYTES // table.itemsize
    merged = parts[0]
    for n in range(start, stop):
        row, later = rows[n], rows[min(n + _AHEAD, stop - 1)]
        for part in range(1, len(parts)):
            _add_row(parts[part], n, merged, n)
        for k in range(0, 0 if _is_zero(merged, n) else width, lanes):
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


@entry
def score_rows(
    users: Floats2,
    items: Floats2,
    user_ids: Ints2,
    item_ids: Ints2,
    weights: Floats2,
    scores: Floats2,
    loss: Floats2,
    user_slots: Ints2,
    item_slots: Ints2,
    d_users: Floats2,
    d_items: Floats2,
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
        summed = pulled = tails = 0.0
        for j in range(columns - 1, -1, -1):
            if j:
                gap = scores[n, j] - scores[n, 0]
                small = math.exp(-abs(gap))
                summed += gap if gap > 0 else 0.0
                tails += small + tails * small  # one logarithm for many: of the product
                if j % _FACTORS == 1:
                    summed, tails = summed + math.log1p(tails), 0.0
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


@kernel
def _within(ids: Any, count: int) -> bool:
    inside = True
    for index in ids.flat:
        inside &= 0 <= index < count
    return inside


@entry
def score_at(addresses: Any, sizes: Any, no_rows: Floats2) -> int:
    """`score_rows` on bare addresses. Returns 0, with no row read, if an id is out of range."""
    users_at, items_at, user_ids_at, item_ids_at, scores_at, loss_at = addresses
    users, items, width, count, columns = sizes
    user_ids = matrix_at(user_ids_at, count, 1, users)
    item_ids = matrix_at(item_ids_at, count, columns, items)
    if not (_within(user_ids, users) and _within(item_ids, items)):
        return 0
    loss = matrix_at(loss_at, count, 1, no_rows)
    score_rows(
        matrix_at(users_at, users, width, no_rows),
        matrix_at(items_at, items, width, no_rows),
        user_ids,
        item_ids,
        loss,  # in place of the weights, which like the slots only a gradient needs
        matrix_at(scores_at, count, columns, no_rows),
        loss,
        user_ids,
        item_ids,
        no_rows,
        no_rows,
    )
    return 1
