"""Reading the script's tensors and gradients as arrays, and comparing them."""

from __future__ import annotations

from typing import Any, Mapping, NamedTuple, Sequence

import numpy as np
import paddle

from rnnbench_worker.audit.calls import Unchecked
from rnnbench_workloads.comparator import Mismatch, mismatches
from rnnbench_workloads.declare import Arrays, Expect

# Of the largest gradient, or of 1 for an output. A value that cancels to nearly nothing keeps the
# rounding of its terms, and Paddle's tanh is only so exact near zero.
FLOOR = 2e-6
NUDGE = 2e-6  # some 16 rounding steps: what moves a result this far, rounding can move too
_TF32 = 4e-3  # a card may keep only 10 bits of each factor
HALVES = paddle.float16, paddle.bfloat16
REALS = paddle.float32, paddle.float64, *HALVES
CONTINUOUS = *REALS, paddle.complex64, paddle.complex128
WIDE = {paddle.float32: paddle.float64, paddle.complex64: paddle.complex128}
_MOST_DRAWN = 2**18 + 3  # then the numbers repeat. It is a prime, so rows do not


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


def flat(nested: Any, kinds: Any = paddle.Tensor) -> list[Any]:
    """The tensors in any lists, tuples and dicts."""
    if isinstance(nested, kinds):
        return [nested]
    parts = nested.values() if isinstance(nested, Mapping) else nested
    is_nest = isinstance(nested, (list, tuple, Mapping))
    return [tensor for part in parts for tensor in flat(part, kinds)] if is_nest else []


def require_full_precision(tensors: Sequence[Any]) -> None:
    if any(tensor.dtype in HALVES for tensor in tensors):
        raise Unchecked("it is in half precision, for which there is no tolerance")


def device_rounding(tensor: Any) -> float:
    return 0.0 if tensor.place.is_cpu_place() else _TF32


def stored_gradient(tensor: Any) -> Any:
    found = tensor._grad_ivar()
    return found if found is not None and found._is_initialized() else None


def as_gradient(found: Any) -> Gradient | None:
    if found is None or not found._is_initialized():
        return None
    if not found.is_selected_rows():
        return Gradient(None, found.numpy())
    rows = np.array(found.rows(), np.int64)
    return Gradient(rows, found.numpy()) if len(rows) else None


def gradient(tensor: Any) -> Gradient | None:
    return as_gradient(stored_gradient(tensor))


def has_gradient(tensor: Any) -> bool:
    found = gradient(tensor)
    return bool(found and found.values.any())


def total(shape: Sequence[int], added: Sequence[Gradient], taken: Sequence[Gradient]) -> Gradient:
    """Of rows alone, if every term is."""
    terms, rows = [*added, *taken], None
    if terms and all(term.rows is not None for term in terms):
        rows = np.unique(np.concatenate([term.rows for term in terms]))
        shape = len(rows), *shape[1:]
    found = np.zeros(shape if terms else 0, np.result_type(np.float32, *(t.values for t in terms)))
    for n, term in enumerate(terms):
        operator = np.add if n < len(added) else np.subtract
        if term.rows is None:
            operator(found, term.values.reshape(shape), out=found)
        else:
            operator.at(
                found, term.rows if rows is None else rows.searchsorted(term.rows), term.values
            )
    return Gradient(rows, found)


def dense_gradient(tensor: Any) -> Any:
    """Zeros if there is none."""
    found = gradient(tensor)
    return found.dense(tensor.shape) if found else np.zeros_like(tensor.numpy())


def backward(outputs: Sequence[Any], cotangents: Sequence[Any]) -> None:
    """From one sum, since 2.6 cannot start from two outputs of one call."""

    def term(output: Any, above: Any) -> Any:
        if output.dtype in REALS:
            return (output * above.astype(output.dtype)).sum()
        return (output * above.astype(output.dtype).conj()).real().sum()

    with paddle.set_grad_enabled(True):
        used = (own for own in zip(outputs, cotangents) if own[1] is not None)
        terms = [term(output, above) for output, above in used if not output.stop_gradient]
        if terms:
            sum(terms[1:], terms[0]).backward()


def is_finite(tensor: Any) -> bool:
    if tensor.is_selected_rows():
        return not tensor.rows() or bool(np.isfinite(tensor.numpy()).all())
    return tensor.dtype not in REALS or bool(paddle.isfinite(tensor).all())


def have_finite_gradients(leaves: Sequence[Any]) -> bool:
    return all(is_finite(own) for own in map(stored_gradient, leaves) if own is not None)


def typical(array: Any) -> float:
    finite = np.asarray(array, np.float64)[np.isfinite(array)]
    return float(np.sqrt(np.mean(finite**2))) if finite.size else 0.0


def norm(array: Any) -> float:
    flat_array = np.ravel(array)
    return float(
        np.sqrt(
            np.einsum(
                "i,i", flat_array.conj(), flat_array, dtype=np.result_type(flat_array, float)
            ).real
        )
    )


def noise(shape: Sequence[int], rng: Any) -> Any:
    size = int(np.prod(shape))
    return np.resize(rng.standard_normal(min(size, _MOST_DRAWN), np.float32), shape)


def like(array: Any, tensor: Any) -> Any:
    return paddle.to_tensor(array, tensor.dtype, tensor.place)


def type_name(described: Any) -> str:
    return str(paddle.base.data_feeder.convert_dtype(described.dtype))


def is_ragged(tensor: Any) -> bool:
    """Whether it could be the lengths of sequences that differ."""
    could = tensor.ndim == 1 and tensor.dtype in (paddle.int32, paddle.int64)
    return bool(could and len(np.unique(tensor.numpy())) > 1)


def differences(
    got: Arrays, want: Arrays, slack: Mapping[str, Any] | None = None, rounding: float = 0.0
) -> list[Mismatch]:
    """By the one comparator. Gradients have names that start with `grad`."""
    largest = max((typical(v) for name, v in want.items() if name.startswith("grad")), default=0)

    def expect(name: str) -> Expect:
        dtype = getattr(got.get(name), "dtype", np.dtype("float32")).name
        if np.asarray(want[name]).dtype.kind != "f":
            return Expect(want[name], dtype=dtype)
        floor = FLOOR * (largest if name.startswith("grad") else 1)
        floor += rounding and rounding * typical(want[name])
        return Expect(want[name], floor + (slack or {}).get(name, 0), dtype=dtype)

    return mismatches(got, {name: expect(name) for name in want}) if want else []
