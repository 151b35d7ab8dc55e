"""Reading the script's tensors and gradients as arrays, and comparing them."""

from __future__ import annotations

import functools
import gc
from typing import Any, Mapping, NamedTuple, Sequence

import numpy as np
import paddle

from rnnbench_workloads.comparator import Mismatch, mismatches
from rnnbench_workloads.declare import Arrays, Expect

# Of the largest gradient, or of 1 for an output. A value that cancels to nearly nothing keeps the
# rounding of its terms, and Paddle's tanh is only so exact near zero.
_FLOOR = 2e-6


class Unchecked(Exception):
    """The reason why a call cannot be checked."""


class Gradient(NamedTuple):
    rows: Any  # None for a dense one. They may repeat
    values: Any
    noise: float = 0.0  # if it was worked out anew: the size of the terms that it may round apart

    def dense(self, shape: Sequence[int]) -> Any:
        if self.rows is None:
            return self.values
        total = np.zeros(shape, self.values.dtype)
        np.add.at(total, self.rows, self.values)
        return total


def flat(nested: Any) -> list[Any]:
    """The tensors in any lists, tuples and dicts."""
    if isinstance(nested, paddle.Tensor):
        return [nested]
    parts = nested.values() if isinstance(nested, Mapping) else nested
    is_nest = isinstance(nested, (list, tuple, Mapping))
    return [tensor for part in parts for tensor in flat(part)] if is_nest else []


def obstacle(tensors: Sequence[Any]) -> str:
    """Why a call on these cannot be checked, if it cannot."""
    if not all(tensor.place.is_cpu_place() for tensor in tensors):
        return "it is not on the CPU. To audit it there, set CUDA_VISIBLE_DEVICES to nothing"
    if any(tensor.dtype in (paddle.float16, paddle.bfloat16) for tensor in tensors):
        return "it is in half precision, for which there is no tolerance"
    return ""


def gradient(tensor: Any) -> Gradient | None:
    found = tensor._grad_ivar()
    if found is None:
        return None
    if not found.is_selected_rows():
        return Gradient(None, found.numpy())
    rows = np.array(found.rows(), np.int64)
    return Gradient(rows, found.numpy()) if len(rows) else None


def dense_gradient(tensor: Any) -> Any:
    """Zeros if there is none."""
    found = gradient(tensor)
    return found.dense(tensor.shape) if found else np.zeros_like(tensor.numpy())


@functools.lru_cache(None)
def hold_everything() -> list[Any]:
    """For a copy only. From then on nothing is freed, so that every run finds the same objects."""
    return gc.get_objects()


def every(kind: Any) -> list[Any]:
    return [found for found in hold_everything() if issubclass(type(found), kind)]


def every_parameter() -> list[Any]:
    found = every(paddle.base.framework.EagerParamBase)
    return [p for p in found if not p.stop_gradient and p._is_initialized()]


def detached(nested: Any) -> tuple[Any, list[Any]]:
    """The same values, cut off from what made them, and a leaf for each of `flat(nested)`."""
    leaves = {id(tensor): tensor.detach() for tensor in flat(nested)}

    def cut_off(value: Any) -> Any:
        if not isinstance(value, paddle.Tensor):
            return value
        leaves[id(value)].stop_gradient = value.stop_gradient
        return leaves[id(value)].clone()  # not a leaf, so that it may be changed in place

    return paddle.utils.map_structure(cut_off, nested), [leaves[id(t)] for t in flat(nested)]


def backward(outputs: Sequence[Any], cotangents: Sequence[Any]) -> None:
    terms = [
        (output * paddle.to_tensor(cotangent)).sum()
        for output, cotangent in zip(outputs, cotangents)
        if cotangent is not None and not output.stop_gradient
    ]
    if terms:
        sum(terms[1:], terms[0]).backward()


def typical(array: Any) -> float:
    finite = np.asarray(array, np.float64)[np.isfinite(array)]
    return float(np.sqrt(np.mean(finite**2))) if finite.size else 0.0


def differences(
    got: Arrays, want: Arrays, slack: Mapping[str, Any] | None = None
) -> list[Mismatch]:
    """By the one comparator. Gradients have names that start with `grad`."""
    largest = max((typical(v) for name, v in want.items() if name.startswith("grad")), default=0)

    def expect(name: str) -> Expect:
        floor = _FLOOR * (largest if name.startswith("grad") else 1)
        exact = np.asarray(want[name]).dtype.kind != "f"
        dtype = getattr(got.get(name), "dtype", np.dtype("float32")).name
        return Expect(want[name], 0 if exact else floor + (slack or {}).get(name, 0), dtype=dtype)

    return mismatches(got, {name: expect(name) for name in want}) if want else []
