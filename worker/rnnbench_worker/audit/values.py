"""Checks what an operator returned, against NumPy, or else against its plainest run.

That is on the CPU, in float64 and on contiguous copies, which most faults of a kernel do not reach.
"""

from __future__ import annotations

import contextlib
import re
from typing import Any, Callable, Sequence

import numpy as np
import paddle

from rnnbench_worker.audit import nans, references, tensors
from rnnbench_worker.audit.calls import Call
from rnnbench_worker.audit.operation import Operation, filled
from rnnbench_worker.audit.tape import Site

_SHARE = 1e-3  # of each value
_CHUNK = 2**20  # values that are compared at once
_SIGN_IS_OPEN = re.compile(r"svd|eigh?|qr|lu|lstsq")
_CONTIGUOUS = (
    "An operand is a strided view. Call .contiguous() on it first, which gives the right values."
)


def first_difference(got: Any, want: Any, slack: Any = 0.0) -> tuple[str, float] | None:
    """In words, and the share of the values that differ. NaN in `want` leaves a value open."""
    if got.shape != want.shape:
        return f"has shape {list(got.shape)}, expected {list(want.shape)}", 1.0
    got, want, slack = (np.broadcast_to(own, got.shape).ravel() for own in (got, want, slack))
    count, first = 0, None
    for start in range(0, got.size, _CHUNK):
        own, right, room = (array[start : start + _CHUNK] for array in (got, want, slack))
        if own.dtype.kind in "fc":
            right = right.astype(own.dtype)  # what float32 cannot hold is rightly infinite
            near = abs(own - right) <= _SHARE * abs(np.nan_to_num(right, posinf=0, neginf=0)) + room
            bad = ~(near | (own == right) | np.isnan(right))
        else:
            bad = own != right
        first = start + int(bad.argmax()) if first is None and bad.any() else first
        count += int(bad.sum())
    if first is None:
        return None
    among = f"; {count} of {got.size} values differ" if got.size > 1 else ""
    return f"got {got[first]:.6g}, expected {want[first]:.6g}{among}", count / got.size


def _problem(got: Sequence[Any], want: Sequence[Any], slacks: Any) -> tuple[str, float] | None:
    return next(filter(None, map(first_difference, got, want, slacks)), None)


def _rounding(answer: Any, operands: Sequence[Any], want: Sequence[Any], share: float) -> list[Any]:
    """How far rounding can move each result."""
    rng, slacks = np.random.default_rng(0), [tensors.FLOOR] * len(want)
    for _ in range(2):
        moved = [
            own * (1 + share * tensors.noise(own.shape, rng).astype(float))
            if _is_real(own)
            else own
            for own in operands
        ]
        with contextlib.suppress(Exception):  # a nudge may leave the operator's domain
            for n, other in enumerate(answer(moved)):
                distance = np.nan_to_num(abs(other - want[n]), posinf=0)
                usual = np.median(distance[distance > 0]) if distance.any() else 0
                slacks[n] = slacks[n] + 2 * distance + 4 * usual
    return slacks


def _is_real(array: Any) -> bool:
    return array is not None and array.dtype.kind == "f"


def judge(
    call: Call,
    got: Sequence[Any],
    answer: Callable[[Sequence[Any]], Sequence[Any]],
    operands: Sequence[Any],
    device_rounding: float = 0.0,
    cure: Callable[[], str | None] = lambda: None,
    want: Any = None,
    against: str = "NumPy",
) -> None:
    with np.errstate(all="ignore"):
        want = answer(operands) if want is None else want
        problem = _problem(got, want, [0.0] * len(want))
        if problem:
            slacks = _rounding(answer, operands, want, tensors.NUDGE + device_rounding / 4)
            problem = _problem(got, want, slacks)
    if problem:
        call.report(
            "wrong", f"its result {problem[0]}".replace("result got", "result: got"), remedy=cure()
        )
    else:
        call.report("pass", f"values, against {against}")


def _host(tensor: Any) -> Any:
    return np.require(tensor.numpy(), requirements="C") if tensor._is_initialized() else None


def _rerun(operation: Operation, arrays: Sequence[Any], place: Any, wide: bool) -> list[Any]:
    def tensor(array: Any, kind: Any) -> Any:
        if array is None:
            return paddle.Tensor()
        return paddle.to_tensor(array.astype(kind, copy=False), place=place)

    given = [tensor(a, float if wide and _is_real(a) else getattr(a, "dtype", 0)) for a in arrays]
    return [_host(output) for output in operation(given, wide)]


def prepare(name: str, site: Site, operation: Operation, given: Sequence[Any]) -> Any:
    tensors.require_full_precision(given)
    if any(not tensor.is_dense() for tensor in given if tensor._is_initialized()):
        return None
    operands, place = [_host(tensor) for tensor in given], given[0].place
    strided = not all(tensor.is_contiguous() for tensor in given if tensor._is_initialized())
    site.call.traits.update(["strided"] * strided)
    if name in references.OF_SCORES and references.has_large_gap(given[0]):
        site.call.traits.add("large gap")
    if name.startswith("cross_entropy") and not given[-1].stop_gradient:
        site.call.traits.add("soft label")

    def as_typed(arrays: Sequence[Any]) -> list[Any]:
        typed = [
            a if a is None else a.astype(b.dtype, copy=False) for a, b in zip(arrays, operands)
        ]
        return _rerun(operation, typed, place, wide=False)

    def in_float64(arrays: Sequence[Any]) -> list[Any]:
        return _rerun(operation, arrays, paddle.CPUPlace(), wide=True)

    def in_numpy(arrays: Sequence[Any]) -> list[Any]:
        args, kwargs = filled(operation.template, arrays)
        found = references.find(name)(*args, **kwargs)
        return [np.asarray(own) for own in (found if isinstance(found, list) else [found])]

    def check(outputs: Sequence[Any]) -> None:
        tensors.require_full_precision(outputs)
        if not (outputs and outputs[0]._is_initialized() and outputs[0].is_dense()):
            return
        exact = (
            site.random or outputs[0].dtype not in tensors.REALS or _SIGN_IS_OPEN.fullmatch(name)
        )
        for answer in (in_numpy, *([] if exact else [in_float64]), as_typed):
            try:
                with np.errstate(all="ignore"):
                    want = answer(operands)
                break
            except Exception:  # there is none, or it does not take these arguments
                if answer is as_typed:
                    raise
        # Further outputs may be scratch for the backward pass.
        count = len(want) if answer is in_numpy else 1
        got = [_host(output) for output in outputs[:count]]
        if all(tensor.stop_gradient for tensor in given):
            nans.note_data(site.call, operands, got[0])

        def cure() -> str | None:
            cured = strided and not _problem(
                as_typed(operands), want[:count], [tensors.FLOOR] * count
            )
            return _CONTIGUOUS if cured else None

        def first(arrays: Sequence[Any]) -> list[Any]:
            return answer(arrays)[:count]

        against = "NumPy" if answer is in_numpy else "their plainest run"
        judge(
            site.call,
            got,
            first,
            operands,
            tensors.device_rounding(outputs[0]),
            cure,
            want[:count],
            against,
        )

    return check
