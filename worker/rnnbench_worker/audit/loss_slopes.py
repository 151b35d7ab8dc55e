"""Holds a whole graph's gradients against how its loss responds to a nudge of the parameters.

A nudge along a gradient shows whether its size is right. Only a random one shows a term that is
missing, since that usually lies at right angles to the rest.
"""

from __future__ import annotations

from typing import Any, Callable, Mapping, NamedTuple

import numpy as np

from rnnbench_worker.audit import tensors
from rnnbench_worker.audit.tensors import norm, typical
from rnnbench_workloads.declare import Arrays


class _Way(NamedTuple):
    along: bool
    directions: int
    tolerance: float
    largest: float  # nudge, as a share of the parameter's size


_WAYS = _Way(True, 2, 0.01, 2e-3), _Way(False, 4, 0.05, 0.05)
_CLEAR = 300  # a random nudge should move the loss by so many times its rounding
_RETRIES = 1, 1, 0.2, 5  # times the usual nudge: a bend needs a smaller one, and noise a larger


class Miss(NamedTuple):
    slope: float
    claimed: float
    share: float

    @property
    def too_large(self) -> bool:
        return self.claimed * self.slope > 1.9 * self.slope**2 > 0

    def __str__(self) -> str:
        return f"a nudge moves the loss by {self.slope:.3g}, and it predicts {self.claimed:.3g}"


def _size(value: Any) -> float:
    return max(typical(value), 0.1)


def off_kinks(value: Any, rng: Any) -> Any:
    """A bias of 0 puts padded inputs on a kink, where there is no slope."""
    moved = 0.3 * _size(value) * tensors.noise(value.shape, rng)
    return np.where(value == 0, moved, value).astype(value.dtype)


class Slopes:
    """`loss_of` is given the parameters that are changed. A graph runs only in its own type."""

    def __init__(
        self, loss_of: Callable[[Mapping[str, Any]], float], values: Arrays, gradients: Arrays
    ) -> None:
        self._loss_of, self._values, self._gradients = loss_of, values, gradients
        self._rng, self._loss = np.random.default_rng(0), loss_of({})
        last_bits = (
            loss_of({k: v * (1 + 1e-7 * self._noise(k)) for k, v in values.items()})
            for _ in range(3)
        )
        self._rounding = max(1e-7 * abs(self._loss), *(abs(x - self._loss) for x in last_bits))
        self.wrong: dict[str, Miss] = {}
        self.unmeasured: list[str] = []
        self._search(sorted(gradients, key=lambda name: np.nan_to_num(norm(gradients[name]))))

    def _noise(self, name: str) -> Any:
        return tensors.noise(self._values[name].shape, self._rng).astype(float)

    def _nudge(self, names: list[str], way: _Way, scale: float = 1) -> tuple[Arrays, float]:
        """Also how far each parameter should move the loss: all alike, so that none can hide."""
        steps, moves = {}, {}
        for name in names:
            gradient, step = self._gradients[name], self._noise(name)
            along = way.along and gradient.any()
            if along:
                step = gradient * abs(step) * self._rng.choice([-1, 1])
            step *= way.largest * _size(self._values[name]) / typical(step[step != 0])
            moves[name] = abs(np.sum(gradient * step)) if along else norm(gradient) * typical(step)
            steps[name] = step
        unit = min(*moves.values(), np.inf if way.along else _CLEAR * self._rounding)
        shares = {name: unit / move if move else 1 for name, move in moves.items()}
        return {name: scale * shares[name] * step for name, step in steps.items()}, scale * unit

    def _claimed(self, nudge: Arrays) -> float:
        return sum(float(np.sum(self._gradients[name] * step)) for name, step in nudge.items())

    def _response(self, nudge: Arrays, times: float = 1) -> tuple[float, float]:
        """The slope, and how much the two sides differ."""
        up, down = (
            self._loss_of({name: self._values[name] + by * step for name, step in nudge.items()})
            for by in (times, -times)
        )
        return (up - down) / (2 * times), (up + down - 2 * self._loss) / times

    def _agree(self, names: list[str], way: _Way) -> bool:
        nudges = (self._nudge(names, way) for _ in range(way.directions))
        return all(
            abs(self._response(nudge)[0] - self._claimed(nudge)) + self._rounding
            < way.tolerance * unit
            for nudge, unit in nudges
        )

    def _search(self, names: list[str]) -> None:
        """A group that disagrees is halved."""
        if not all(np.isfinite(self._gradients[name]).all() for name in names):
            finite = [name for name in names if np.isfinite(self._gradients[name]).all()]
            self.wrong = dict.fromkeys(set(names) - set(finite), Miss(0, np.nan, 1))
            self._search(finite)
        elif len(names) == 1:
            self._judge(names[0])
        elif names and not all(self._agree(names, way) for way in _WAYS):
            self._search(names[: len(names) // 2])
            self._search(names[len(names) // 2 :])

    def _measure(self, name: str, way: _Way, scale: float) -> Miss | bool:
        """A miss that is beyond doubt, or else whether the gradient agrees."""
        nudges = [self._nudge([name], way, scale)[0] for _ in range(way.directions)]
        claimed = np.array([self._claimed(nudge) for nudge in nudges])
        slopes, bends = np.transpose([self._response(nudge) for nudge in nudges])
        error, size = norm(slopes - claimed), norm(slopes)
        allowed = 2 * way.tolerance * size + 5 * self._rounding
        if error <= allowed:
            return True
        wide, wide_bends = np.transpose([self._response(nudge, 4) for nudge in nudges])
        kinks = (4 * bends - wide_bends) / 3  # a smooth bend grows with the nudge, and a kink not
        if not error > allowed + 2 * norm(kinks) + 3 * norm(wide - slopes):
            return False
        worst = np.argmax(abs(slopes - claimed))
        return Miss(slopes[worst], claimed[worst], error / size if size else 1.0)

    def _judge(self, name: str) -> None:
        """A gradient is wrong if it misses twice, and is right only if it agrees in both ways."""
        misses, agreed = [], 0
        for way in _WAYS:
            for scale in _RETRIES:
                found = self._measure(name, way, scale)
                agreed += found is True
                if isinstance(found, Miss):
                    misses.append(found)
                if found is True or len(misses) > 1:
                    break
        if len(misses) > 1:
            self.wrong[name] = max(misses, key=lambda miss: miss.share)
        elif agreed < len(_WAYS):
            self.unmeasured.append(name)
