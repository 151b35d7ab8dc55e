"""Holds an operator's gradient against the slope itself: how its result responds to a small change.

Every value is changed at once, along a random direction, so a few runs do for any size.
"""

from __future__ import annotations

import contextlib
from typing import Any, Mapping

import numpy as np
import paddle

from rnnbench_worker.audit import tensors
from rnnbench_worker.audit.calls import Unchecked
from rnnbench_worker.audit.chain import Link
from rnnbench_worker.audit.tensors import norm

_TOLERANCE = 5e-3  # of a gradient, against a slope in float64
_COARSE = 0.02  # the same in float32
_OWN_ROUNDING = 0.05  # what float32 may lose of a gradient whose formula is right
_STEPS = {True: (1e-8, 1e-6, 1e-4, 1e-2), False: (3e-3, 1e-2)}  # by whether it runs in float64
_JITTER = 0.01  # which moves the operands off any kink or tie


def _dot(a: Any, b: Any) -> float:
    return float(np.vdot(np.asarray(a, np.result_type(a, float)), b).real)


class _Call:
    """An operator near the script's own operands. Each changes in proportion to its size."""

    def __init__(self, link: Link) -> None:
        assert link.node.operation
        self._link, self._operation = link, link.node.operation
        self._rng = np.random.default_rng(0)
        self._above = {n: c.numpy() for n, c in enumerate(link.cotangents) if c is not None}
        self.point = {
            n: value.numpy() * (1 - _JITTER * abs(self._noise(value)).clip(max=3))
            for n, value in enumerate(link.values)
            if link.learning[n] and value.size
        }
        self.scales = {
            n: x if np.isfinite(x).all() else np.where(np.isfinite(x), x, 0)
            for n, x in self.point.items()
        }  # a mask stays

    def _noise(self, like: Any) -> Any:
        return tensors.noise(like.shape, self._rng)

    def _operands(self, changed: Mapping[int, Any], wide: bool) -> list[Any]:
        def operand(n: int, value: Any) -> Any:
            dtype = tensors.WIDE.get(value.dtype, value.dtype) if wide else value.dtype
            if n in self.point:
                return paddle.to_tensor(changed.get(n, self.point[n]), dtype, value.place)
            return value if dtype == value.dtype else value.astype(dtype)

        return [operand(n, value) for n, value in enumerate(self._link.values)]

    def outputs(self, changed: Mapping[int, Any], wide: bool) -> dict[int, Any]:
        found = self._operation.forward(self._operands(changed, wide), self._link.learning, wide)[1]
        return {n: np.nan_to_num(found[n].numpy(), False, 0, 0, 0) for n in self._above}

    def gradients(self, wide: bool) -> dict[int, Any]:
        link, operands = self._link, self._operands({}, wide)
        found = self._operation.backward(operands, link.learning, link.cotangents, wide)
        return {n: 0 * x if found[n] is None else found[n].numpy() for n, x in self.scales.items()}

    def noise_floor(self, outputs: Mapping[int, Any]) -> float:
        """A gradient smaller than this may be all rounding."""
        usual = max(
            float(np.median(abs(x.ravel()[:: x.size // 999 + 1]))) for x in self.scales.values()
        )
        sizes = (
            1e-3 * norm(c * outputs[n]) + 4e-4 * usual * norm(c) for n, c in self._above.items()
        )
        return sum(sizes) + 1e-30

    def direction(self, weights: Mapping[int, float]) -> dict[int, Any]:
        return {n: self.scales[n] * self._noise(self.point[n]) * own for n, own in weights.items()}

    def slope(self, direction: Mapping[int, Any], step: float, wide: bool) -> float:
        def moved(by: float) -> dict[int, Any]:
            return {
                n: self.point[n] + by * own.astype(np.result_type(own.dtype, float))
                for n, own in direction.items()
            }

        up, down = (self.outputs(moved(by), wide) for by in (step, -step))
        return sum(_dot(up[n] - down[n], above) for n, above in self._above.items()) / (2 * step)


def _claimed(gradients: Mapping[int, Any], direction: Mapping[int, Any]) -> float:
    return sum(_dot(gradients[n], own) for n, own in direction.items())


def wrong_operands(link: Link) -> dict[int, float]:
    """Each whose gradient is not the slope, and by what share of it."""
    call, wide = _Call(link), False
    if not call.point:
        return {}
    outputs, gradients = call.outputs({}, False), call.gradients(False)
    with contextlib.suppress(Exception):  # it may have no kernel for float64
        other = call.outputs({}, True)
        wide = all(norm(other[n] - own) <= 0.01 * norm(own) + 1e-6 for n, own in outputs.items())
    sizes = {n: norm(gradients[n] * x) for n, x in call.scales.items()}
    least = max(0.01 * max(sizes.values()), call.noise_floor(outputs))
    sizes = {n: max(size, least) for n, size in sizes.items()}
    unit = min(sizes.values())  # each operand moves the result by about this
    allowed = unit * (_TOLERANCE if wide else _COARSE)
    directions = [call.direction({n: unit / size for n, size in sizes.items()}) for _ in range(2)]
    claimed, before = np.array([_claimed(gradients, own) for own in directions]), np.full(2, np.inf)
    for step in _STEPS[wide]:
        slopes = np.array([call.slope(own, step, wide) for own in directions])
        if (abs(slopes - claimed) <= allowed).all():
            return {}
        if (abs(slopes - before) <= allowed / 2 + 1e-3 * abs(slopes)).all() and slopes.any() | (
            step > 1e-3
        ):
            break
        before = slopes
    else:
        raise Unchecked("its slope cannot be measured, so its gradient is not checked")
    if (abs(slopes - claimed) <= _OWN_ROUNDING * unit).all() and wide:
        exact = call.gradients(True)
        if (abs(slopes - [_claimed(exact, own) for own in directions]) <= allowed).all():
            return {}

    def error(n: int) -> float:
        alone = [call.direction({n: 1.0}) for _ in range(8)]
        true = np.array([call.slope(own, step, wide) for own in alone])
        return norm(true - [_claimed(gradients, own) for own in alone]) / max(
            norm(true), 8**0.5 * least
        )

    errors = {n: error(n) for n in call.point}
    return {n: own for n, own in errors.items() if own >= min(max(errors.values()), _COARSE)}
