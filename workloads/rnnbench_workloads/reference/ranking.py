"""BPR loss and Adam."""

from __future__ import annotations

from typing import Any

import numpy as np

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8


def bpr_loss(scores: Any, label: Any) -> Any:
    """Per row, the mean over the other columns of softplus(score - the labelled score)."""
    gaps = scores - np.take_along_axis(scores, label, axis=1)
    others = np.arange(scores.shape[1]) != label
    return (np.logaddexp(0, gaps) * others).sum(1, keepdims=True) / (scores.shape[1] - 1)


def adam_direction(moment1: Any, moment2: Any, step: int, epsilon: float = EPSILON) -> Any:
    return moment1 / (1 - BETA1**step) / (np.sqrt(moment2 / (1 - BETA2**step)) + epsilon)


def first_adam_step(gradient: Any, terms: Any, rate: float) -> tuple[Any, Any]:
    """Return the update, and how far a right float32 implementation may be from it.

    The first step is nearly `sign(gradient)`, so it is undecided where rounding can flip that
    sign; `terms` is the size of what was added up to make each element. The Adam paper also
    gives two places for epsilon. Both are in use, and both are right.
    """

    def update(g: Any, epsilon: float = EPSILON) -> Any:
        return -rate * adam_direction((1 - BETA1) * g, (1 - BETA2) * g * g, 1, epsilon)

    rounding = 4 * np.finfo(np.float32).eps * terms
    slack = np.abs(update(gradient + rounding) - update(gradient - rounding))
    slack += np.abs(update(gradient) - update(gradient, EPSILON / np.sqrt(1 - BETA2)))
    return update(gradient), slack
