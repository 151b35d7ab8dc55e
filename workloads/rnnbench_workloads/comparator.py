"""Compares a build's tensors with the reference's."""

from __future__ import annotations

from typing import Any, Mapping, NamedTuple, Sequence, Tuple, Union

import numpy as np

from rnnbench_workloads.declare import REFUSED, Arrays, Expect

# In units of the type's rounding step (1.2e-7 for float32). A sum of n terms in any order is off
# by about sqrt(n) steps, and ours have at most 2**16 terms: 256 steps. Four times that, 0.012%,
# is still 16 times below the 0.2% error that must fail.
NORM_STEPS = 2**10
# The worst of millions of elements lies some six standard deviations out.
ELEMENT_STEPS = 2**13
# Finite differences, which some references use, are no better than this.
_REFERENCE_STEP = 1e-10
# Far above what rounding moves between processors, and a quarter of a 0.2% error.
_SAME_NORM = 5e-4

Fingerprint = Union[Tuple[float, float], str]  # the norms of a tensor and of its error, or a name


class Mismatch(NamedTuple):
    tensor: str
    problem: str
    fingerprint: Fingerprint
    share: float = 1.0  # the error's norm over the tensor's

    def __str__(self) -> str:
        return f"{self.tensor}: {self.problem}"


def same_fingerprint(a: Fingerprint, b: Fingerprint) -> bool:
    if isinstance(a, str) or isinstance(b, str):
        return a == b
    return all(abs(x - y) <= _SAME_NORM * (a[0] or a[1]) for x, y in zip(a, b))


def _rounding_step(dtype: Any) -> float:
    return max(float(np.finfo(dtype).eps), _REFERENCE_STEP) if np.dtype(dtype).kind == "f" else 0.0


def tolerance(expected: Expect, dtype: Any) -> tuple[float, float]:
    """The bound on the norm of the error, as `rtol` and `atol` for each element."""
    share, size = (
        NORM_STEPS * _rounding_step(dtype),
        np.abs(np.nan_to_num(expected.value, posinf=0, neginf=0)),
    )
    typical = np.linalg.norm(size) / np.sqrt(np.count_nonzero(size) or 1)
    return share, float(share * typical + np.max(expected.slack))


def _compare_values(name: str, got: Any, expected: Expect) -> Mismatch | None:
    want = np.asarray(expected.value, np.float64)
    step = _rounding_step(got.dtype)
    got = got.astype(np.float64)
    with np.errstate(invalid="ignore", over="ignore"):
        same = (got == want) | (np.isnan(got) & np.isnan(want))
        error = np.where(same, 0, np.maximum(np.abs(got - want) - expected.slack, 0))
        error = np.where(np.isnan(error), np.inf, error)
        size = np.abs(np.where(np.isfinite(want), want, 0))
        norm, error_norm = float(np.linalg.norm(size)), float(np.linalg.norm(error))
        # An element that cancels to nearly zero keeps the rounding of its typical neighbour.
        typical = norm / np.sqrt(int(np.count_nonzero(size)) or 1)
        excess = error - ELEMENT_STEPS * step * (size + typical)
        if error_norm <= NORM_STEPS * step * norm and not (excess > 0).any():
            return None
        fingerprint = float(f"{np.linalg.norm(got):.7g}"), float(f"{error_norm:.7g}")
    worst = np.unravel_index(np.argmax(excess if (excess > 0).any() else error), error.shape)
    where = f"at {[int(i) for i in worst]} " if worst else ""
    problem = f"{where}got {got[worst]:.6g}, expected {want[worst]:.6g}"
    if norm and worst and np.isfinite(error_norm):
        problem += f"; off by {100 * error_norm / norm:.3g}% overall"
    if not np.isfinite(fingerprint).all():
        return Mismatch(name, problem, "not finite")
    return Mismatch(name, problem, fingerprint, error_norm / norm if norm else 1.0)


def _compare_tensor(name: str, got: Any, expected: Expect, precision: str) -> Mismatch | None:
    want = np.asarray(expected.value)
    dtype = (expected.dtype or precision) if want.dtype.kind == "f" else want.dtype.name
    if isinstance(got, str) and got == REFUSED and expected.may_refuse:
        return None
    if isinstance(got, (int, float)):
        got = np.asarray(got, dtype if want.dtype.kind == "f" else None)
    if not isinstance(got, np.ndarray):
        return Mismatch(name, "was not computed, and nothing was raised", "missing")
    if got.shape != want.shape:
        problem = f"has shape {list(got.shape)}, expected {list(want.shape)}"
        return Mismatch(name, problem, f"shape {list(got.shape)}")
    if got.dtype.name != dtype:
        return Mismatch(name, f"has dtype {got.dtype.name}, expected {dtype}", got.dtype.name)
    return _compare_values(name, got, expected)


def mismatches(
    got: Arrays,
    expected: Arrays,
    declared: Mapping[str, Sequence[int]] | None = None,
    precision: str = "float32",
) -> list[Mismatch]:
    if not expected:
        raise ValueError("the reference returned nothing to compare with")
    found = []
    for name, value in expected.items():
        wanted = value if isinstance(value, Expect) else Expect(value)
        mismatch = _compare_tensor(name, got.get(name), wanted, precision)
        if mismatch:
            found.append(mismatch)
        shape = list(np.shape(wanted.value))
        promise = list((declared or {}).get(name, shape))
        if len(promise) != len(shape) or any(p not in (-1, n) for p, n in zip(promise, shape)):
            problem = f"is {promise}, expected {shape}"
            found.append(Mismatch(f"declared shape of {name}", problem, str(promise)))
    return found
