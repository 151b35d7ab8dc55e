"""Sparse Adam and the fused BPR step, on the kernels of `_jit.rows`."""

from __future__ import annotations

import ctypes
import mmap
import sys
from functools import partial
from typing import Any

import numpy as np
import paddle

from rnnbench_kernels._jit import rows as kernels
from rnnbench_kernels._tuned.runtime import scratch, view
from rnnbench_kernels._tuned.threads import Task, in_stages, thread_count

_ROWS_PER_THREAD = 1000  # below this, waking a thread costs more than it saves
_MOST_PARTS = 4  # each thread that scores has its own copy of the gradient
_MADV_HUGEPAGE, _MADV_COLLAPSE = 14, 25  # Linux's: for pages yet to come, and for those in use


def _in_place(state: list[Any]) -> list[Any]:
    if not all(tensor.is_contiguous() for tensor in state):
        raise ValueError("the table is a strided view, and cannot be updated in place: clone it")
    return [view(tensor) for tensor in state]


def _threads_for(rows: int) -> int:
    return max(1, min(thread_count(), rows // _ROWS_PER_THREAD))


def _share(count: int, part: int, parts: int) -> tuple[int, int]:
    return part * count // parts, (part + 1) * count // parts


class _Gradient:
    """Of the distinct rows among `ids`. Threads add it up in `parts`, without locks."""

    def __init__(self, table: Any, ids: Any, parts: int) -> None:
        self.table, self.ids, self.count = table, ids, parts

    def find_rows(self) -> None:
        ids = self.ids.ravel()
        bits = max(2 * ids.size - 1, 1).bit_length()
        seen, (rows, slots) = np.full(1 << bits, -1, np.int64), np.empty((2, ids.size), np.int64)
        self.rows = rows[: kernels.distinct(ids, bits, seen, rows, slots)]
        self.slots = slots.reshape(self.ids.shape)
        self.parts = scratch(self.table.dtype, self.count, len(self.rows), self.table.shape[1])

    def blank(self, part: int) -> Any:
        self.parts[part].fill(0)
        return self.parts[part]

    def update(self, state: list[Any], constants: Any, piece: int, pieces: int) -> None:
        _update(state, self.rows, self.parts, constants, piece, pieces)


def _update(state: Any, rows: Any, parts: Any, constants: Any, piece: int, pieces: int) -> None:
    numbers = np.array([*constants, *(1 - beta for beta in constants[:2])], state[0].dtype)
    kernels.adam(*state, rows, parts, *_share(len(rows), piece, pieces), numbers)


def adam_step(state: list[Any], ids: Any, gradient: Any, constants: Any) -> None:
    """`ids` are distinct."""
    update = partial(_update, _in_place(state), view(ids), view(gradient)[None], constants)
    threads = _threads_for(len(ids))
    in_stages([[partial(update, piece, threads) for piece in range(threads)]], threads)


def bpr_step(
    users: Any, items: Any, user_ids: Any, item_ids: Any, weights: Any, updates: list[Any]
) -> tuple[Any, Any]:
    tables, ids = (view(users), view(items)), (view(user_ids), view(item_ids))
    results = [paddle.empty(shape, users.dtype).cpu() for shape in (ids[1].shape, ids[0].shape)]
    given = [*ids, view(weights), *map(view, results)]
    threads = _threads_for(len(ids[0]))
    parts = min(threads, _MOST_PARTS)
    sides = [
        _Gradient(table, own if updates else own[:0], parts) for table, own in zip(tables, ids)
    ]

    def score(part: int) -> None:
        samples = slice(*_share(len(ids[0]), part, parts))
        own = [array[samples] for array in (*given, *(side.slots for side in sides))]
        kernels.score_rows(*tables, *own, *(side.blank(part) for side in sides))

    moves: list[Task] = []
    for side, (state, constants) in zip(sides, updates):
        update = partial(side.update, _in_place(state), constants)
        moves[:0] = [partial(update, n, threads) for n in range(threads)]  # the items' tasks first
    scoring = [partial(score, part) for part in range(parts)]
    in_stages([[side.find_rows for side in sides[::-1]], scoring, moves], threads)
    return results[0], results[1]


def _advise(array: Any, advice: int) -> None:
    """Only a wish: a system that lacks huge pages refuses it, and nothing changes."""
    skip = -array.ctypes.data % mmap.PAGESIZE
    size = (array.nbytes - skip) // mmap.PAGESIZE * mmap.PAGESIZE
    if sys.platform == "linux" and size > 0:
        start = ctypes.c_void_p(array.ctypes.data + skip)
        ctypes.CDLL(None).madvise(start, ctypes.c_size_t(size), advice)


def zero_moments(table: Any) -> list[Any]:
    """They and the table go on huge pages, where scattered rows miss the TLB far less."""
    _advise(view(table), _MADV_COLLAPSE)
    moments = [paddle.empty_like(table) for _ in range(2)]
    for array in map(view, moments):
        _advise(array, _MADV_HUGEPAGE)
        array.fill(0)
    return moments
