"""Argument checks. The tuned kernels trust what has passed them."""

from __future__ import annotations

import functools
from typing import Any, Sequence

import numpy as np
import paddle


def type_name(tensor: Any) -> str:
    return _name_of(tensor.dtype)


@functools.lru_cache(maxsize=None, typed=True)
def _name_of(dtype: Any) -> str:
    name = str(dtype).rpartition(".")[2].lower()
    return {"fp16": "float16", "fp32": "float32", "fp64": "float64", "bf16": "bfloat16"}.get(
        name, name
    )


def is_tensor(value: Any) -> bool:
    return hasattr(value, "stop_gradient")


def require_tensor(
    name: str, value: Any, shape: Sequence[int] | None = None, like: Any = None
) -> None:
    """A size of -1 is open, on either side. `like` gives the dtype and the device."""
    if not is_tensor(value):
        raise TypeError(f"{name} must be a Paddle tensor, not {type(value).__name__}")
    actual = list(value.shape)
    if shape is not None and (
        len(actual) != len(shape) or any(-1 not in (a, b) and a != b for a, b in zip(actual, shape))
    ):
        wanted = ", ".join("any" if size == -1 else str(size) for size in shape)
        raise ValueError(f"{name} has shape {actual}, and must have shape [{wanted}]")
    if like is None:
        return
    if value.dtype != like.dtype:
        raise TypeError(f"{name} is {type_name(value)}: cast it to {type_name(like)}")
    if paddle.in_dynamic_mode() and value.place.is_cpu_place() != like.place.is_cpu_place():
        raise ValueError(f"{name} is on {value.place}: move it to {like.place}")


def integers(name: str, value: Any, shape: Sequence[int] | None, high: int) -> Any:
    """Return `value` as an int64 tensor, from 0 to `high`. A graph's range cannot be checked."""
    if isinstance(value, (list, tuple, np.ndarray)):
        value = paddle.to_tensor(np.asarray(value))
    if shape is not None or not is_tensor(value):
        require_tensor(name, value, shape)
    if value.dtype != paddle.int64:
        if type_name(value) not in ("int32", "int64"):
            raise TypeError(f"{name} is {type_name(value)}: cast it to int64")
        value = value.astype("int64")
    if paddle.in_dynamic_mode() and (numbers := value.numpy()).size:
        extreme = numbers.item(numbers.view(np.uint64).argmax())  # unsigned, a negative is largest
        if not 0 <= extreme <= high:
            raise ValueError(f"{name} holds {extreme}, and must lie from 0 to {high}")
    return value


def column(name: str, value: Any, count: int, high: int) -> Any:
    """`integers` from 0, given as (count,) or (count, 1) and returned as the latter."""
    value = integers(name, value, None, high)
    require_tensor(name, value, [count] if len(value.shape) == 1 else [count, 1])
    return value.reshape([-1, 1])


def sequence_lengths(name: str, value: Any, batch: int, steps: int) -> Any:
    """Given as (batch,) or (batch, 1), and returned as the former. None stays None."""
    if value is None:
        return None
    value = integers(name, value, None, steps)
    require_tensor(name, value, [batch, 1] if len(value.shape) == 2 else [batch])
    return value.squeeze(1) if len(value.shape) == 2 else value


def sequence_sizes(name: str, inputs: Any, time_major: bool) -> tuple[int, int]:
    """Return the steps and the batch size."""
    require_tensor(name, inputs)
    if len(inputs.shape) < 2 or 0 in inputs.shape[:2]:
        raise ValueError(f"{name} has shape {list(inputs.shape)}: it needs a sequence and a step")
    first, second = inputs.shape[:2]
    return (first, second) if time_major else (second, first)
