"""Checks gradients that have no reference, against the slope of the loss itself."""

from __future__ import annotations

from typing import Any, Callable, NamedTuple

import numpy as np

from rnnbench_worker.audit.tensors import typical

_TOLERANCE = 0.02  # differences in float32 are too coarse for less
_ROUNDING = 1e-6  # of a loss, as a share of it


class Miss(NamedTuple):
    slope: float
    claimed: float

    @property
    def too_large(self) -> bool:
        return self.claimed > 1.9 * self.slope > 0

    def __str__(self) -> str:
        return f"a nudge moves the loss by {self.slope:.3g}, and it predicts {self.claimed:.3g}"


def _misses(loss_at: Callable[[float], float], loss: float, claimed: float) -> float | None:
    """The true slope, if it is surely not the claimed one."""
    wide = (loss_at(4) - loss_at(-4)) / 8
    right, left = loss_at(1) - loss, loss - loss_at(-1)
    slope = (right + left) / 2
    # At a kink the two sides differ, and on a sharp bend the two widths do.
    doubt = 2 * abs(right - left) + 3 * abs(wide - slope) + _ROUNDING * abs(loss)
    return slope if abs(slope - claimed) > doubt + _TOLERANCE * abs(slope) else None


def miss(loss_of: Callable[[Any], float], value: Any, gradient: Any) -> Miss | None:
    """What is wrong with `gradient`, if two of four directions show it."""
    if not np.isfinite(gradient).all():
        return Miss(0, np.nan)
    rng, loss, found = np.random.RandomState(0), loss_of(value), []
    noises = [rng.standard_normal(value.shape) for _ in range(3)]
    own = [gradient, gradient * abs(noises[2])] if gradient.any() else noises[2:]
    for direction in (*own, *noises[:2]):
        step = direction * 2e-3 * max(typical(value), 0.1) / typical(direction[direction != 0])
        claimed = float(np.sum(gradient * step))
        slope = _misses(lambda n, step=step: loss_of(value + n * step), loss, claimed)  # type: ignore[misc]
        if slope is not None:
            found.append(Miss(slope, claimed))
    return found[0] if len(found) > 1 else None
