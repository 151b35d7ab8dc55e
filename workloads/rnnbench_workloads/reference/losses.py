"""The losses of sequences: cross-entropy with labels that are ignored, and CTC."""

from __future__ import annotations

from typing import Any

import numpy as np


def log_softmax(scores: Any, axis: int = -1) -> Any:
    shifted = np.subtract(scores, scores.max(axis, keepdims=True), dtype=float)
    shifted -= np.log(np.exp(shifted).sum(axis, keepdims=True))
    return shifted


def _reduced(losses: Any, reduction: str, count: Any) -> Any:
    if reduction == "none":
        return losses
    return losses.sum() / (count if reduction == "mean" and count else 1)


def cross_entropy(
    scores: Any, labels: Any, weight: Any, ignored: int, reduction: str, smoothing: float = 0.0
) -> Any:
    """The classes lie along the last axis."""
    flat = labels.ravel()
    kept = np.where(flat == ignored, 0, flat)
    weights = (flat != ignored) * (1.0 if weight is None else weight[kept])
    logs = log_softmax(scores.reshape(len(flat), -1))
    picked = logs[np.arange(len(flat)), kept]
    if smoothing:
        picked = (1 - smoothing) * picked + smoothing * logs.mean(1)
    losses = np.where(weights, -picked * weights, 0)
    # As Paddle defines it, a negative `ignored` takes no label out of the mean's count.
    count = len(flat) if ignored < 0 and weight is None else weights.sum()
    return _reduced(losses.reshape(labels.shape), reduction, count)


def frames_needed(label: Any) -> int:
    """A blank must part two equal neighbours."""
    return len(label) + int(np.sum(label[1:] == label[:-1]))


def _ctc_of_one(logs: Any, label: Any, blank: int) -> float:
    states = np.full(2 * len(label) + 1, blank)
    states[1::2] = label
    may_skip = np.flatnonzero(states[2:] != states[:-2]) + 2
    paths = np.where(np.arange(len(states)) == 0, 0.0, -np.inf)
    for frame in logs[:, states]:
        moved = np.logaddexp(paths, np.append(-np.inf, paths[:-1]))
        moved[may_skip] = np.logaddexp(moved[may_skip], paths[may_skip - 2])
        paths = moved + frame
    return float(-np.logaddexp.reduce(paths[-2:]))


def ctc(scores: Any, labels: Any, frames: Any, sizes: Any, blank: int, reduction: str) -> Any:
    """`scores` are by frame, sequence and class. The mean is of each loss over its label's size."""
    losses = np.array(
        [
            _ctc_of_one(log_softmax(scores[:count, n]), labels[n, :size], blank)
            for n, (count, size) in enumerate(zip(frames, sizes))
        ]
    )
    return _reduced(
        losses / np.maximum(sizes, 1) if reduction == "mean" else losses, reduction, len(losses)
    )
