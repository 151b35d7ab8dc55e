"""What the kernels and their callers agree on. It imports no Numba."""

from __future__ import annotations

from typing import Any

LSTM, GRU, TANH, RELU, PRODUCT = range(5)
CELLS = {"lstm": LSTM, "gru": GRU, "tanh": TANH, "relu": RELU, "product": PRODUCT}

# An entry's arguments are annotated `int` or with one of these: a C-ordered array of that rank.
Floats1 = Any
Floats2 = Any
Floats3 = Any
Ints1 = Any
Ints2 = Any

NO_NUMBA = 3  # the compiler's exit status


def array_kind(annotation: str, dtype: str) -> tuple[str, int] | None:
    """The dtype and rank that an annotation stands for in the kernels for `dtype`."""
    if annotation == "int":
        return None
    return {"Floats": dtype, "Ints": "int64"}[annotation[:-1]], int(annotation[-1])
