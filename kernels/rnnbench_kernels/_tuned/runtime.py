"""Threads, and NumPy views of Paddle's memory."""

from __future__ import annotations

import functools
import math
import os
from concurrent.futures import ThreadPoolExecutor, wait
from types import SimpleNamespace
from typing import Any, Callable, Sequence

import numpy as np

from rnnbench_kernels._checks import type_name

_CACHE_LINE = 64
_CORES = os.cpu_count() or 1


def view(tensor: Any) -> Any:
    """Share the tensor's memory, and keep it alive. A strided tensor is copied first."""
    if not tensor.place.is_cpu_place():
        raise ValueError(f"a tensor is on {tensor.place}: move it to the CPU, beside the layer")
    tensor = tensor if tensor.is_contiguous() else tensor.detach().contiguous()
    if not tensor._is_initialized():
        raise ValueError("a tensor has no memory: initialise it before the call")
    interface = {
        "data": (tensor.data_ptr(), False),
        "shape": tuple(tensor.shape),
        "typestr": np.dtype(type_name(tensor)).str,
        "version": 3,
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=tensor.detach()))


def scratch(dtype: Any, *shape: int) -> Any:
    """Like `np.empty`, on a cache line: a vector that straddles two loads twice as slowly."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.empty(size + _CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % _CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(shape)


def thread_count() -> int:
    """Follow OMP_NUM_THREADS, as Paddle does."""
    text = os.environ.get("OMP_NUM_THREADS", "1").partition(",")[0]
    return max(1, min(int(text), _CORES)) if text.isdecimal() else 1


@functools.lru_cache(maxsize=None)
def _pool(pid: int) -> ThreadPoolExecutor:
    """One for each process, since threads do not survive a fork."""
    return ThreadPoolExecutor(_CORES, "rnnbench_kernels")


def in_parallel(function: Callable[[Any], Any], parts: Sequence[Any]) -> list[Any]:
    if len(parts) == 1:
        return [function(parts[0])]
    others = [_pool(os.getpid()).submit(function, part) for part in parts[1:]]
    try:
        return [function(parts[0])] + [other.result() for other in others]
    finally:
        wait(others)
