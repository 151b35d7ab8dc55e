"""Declaring kernels. They cannot allocate, since counting references would slow their loops."""

from __future__ import annotations

import zlib
from pathlib import Path
from typing import Any, Sequence

import numba.extending
from numba import types
from numba.core.caching import FunctionCache
from numba.core.cgutils import voidptr_t

_OPTIONS = {"error_model": "numpy", "_nrt": False}
_SOURCES = zlib.crc32(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py")))))


def kernel(function: Any) -> Any:
    """One that only other kernels call."""
    return numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)(function)


class _Cache(FunctionCache):  # type: ignore[misc]
    def load_overload(self, *arguments: Any) -> Any:
        try:
            return super().load_overload(*arguments)
        except Exception:  # a damaged file can make unpickling raise anything
            self.flush()
            return None


def entry(function: Any) -> Any:
    """One that Python calls. It is compiled at its first use, and cached on disk."""
    # Numba notices a change only in the function's own file, and names the cache after this.
    function.__qualname__ += f"_{_SOURCES:x}"
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    compiled._cache = _Cache(function)
    return compiled


def intrinsic(function: Any) -> Any:
    return numba.extending.intrinsic(function)


def array_over(context: Any, builder: Any, kind: Any, data: Any, shape: Sequence[Any]) -> Any:
    """A C-ordered array on memory that someone else owns."""
    array = context.make_array(kind)(context, builder)
    strides = [context.get_constant(types.intp, kind.dtype.bitwidth // 8)]
    for size in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], size))
    data = builder.bitcast(data, array.data.type)
    context.populate_array(
        array, data=data, shape=list(shape), strides=strides, itemsize=strides[-1], meminfo=None
    )
    return array._getvalue()


@intrinsic
def flat(typing: Any, array: Any) -> Any:
    """`array.reshape(-1)`, which would call into Numba's runtime."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        parts = context.make_array(array)(context, builder, args[0])
        return array_over(context, builder, signature.return_type, parts.data, [parts.nitems])

    return (array.copy(ndim=1)(array), emit) if array.layout == "C" else None


@intrinsic
def matrix_at(typing: Any, address: Any, rows: Any, columns: Any, like: Any) -> Any:
    """Of numbers of the type of `like`, which is a number or an array."""
    kind = types.Array(getattr(like, "dtype", like), 2, "C")

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return array_over(context, builder, kind, builder.inttoptr(args[0], voidptr_t), args[1:3])

    return kind(types.intp, types.intp, types.intp, like), emit


@intrinsic
def panels_at(typing: Any, address: Any, count: Any, depth: Any, span: Any, like: Any) -> Any:
    kind = types.Array(like.dtype, 3, "C")

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return array_over(context, builder, kind, builder.inttoptr(args[0], voidptr_t), args[1:4])

    return kind(*[types.intp] * 4, like), emit
