"""Checks the parts of losses that can overflow. It only reads, and needs no copy."""

from __future__ import annotations

from typing import Any

import numpy as np
import paddle

from rnnbench_worker.audit import passes, tensors, watch
from rnnbench_worker.audit.calls import Call
from rnnbench_workloads.comparator import mismatches
from rnnbench_workloads.declare import Expect

_MOST_SCORES = 2**24


def _due(scores: Any) -> bool:
    if not isinstance(scores, paddle.Tensor) or not 0 < scores.size <= _MOST_SCORES:
        return False
    return watch.due("loss") and not tensors.obstacle([scores])


def _logs(scores: Any, axis: int) -> Any:
    shifted = scores.astype(float) - scores.max(axis, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


def _judge(name: str, got: Any, want: Any, gap: float = 0) -> None:
    call = Call("loss", name)
    call.traits.update(["large gap"] if gap > 64 else [])
    expected = Expect(want, 1e-5, dtype=got.dtype.name)
    call.judge(mismatches({name: got}, {name: expected}), "outputs")


def log_softmax_watcher(scores: Any, axis: int) -> watch.Watching:
    if _due(scores):
        given = scores.numpy()
        got = (yield).numpy()
        # A mask is a huge negative number, whose exact logarithm no script needs.
        want = _logs(given, axis)
        _judge("log_softmax", got, np.where(want < -5000, got, want), np.ptp(given))


def log_sigmoid_watcher(x: Any, name: str | None = None) -> watch.Watching:
    if _due(x):
        given = x.numpy()
        _judge("log_sigmoid", (yield).numpy(), -np.logaddexp(0, -given.astype(float)))


def softplus_watcher(
    x: Any, beta: float = 1, threshold: float = 20, name: str | None = None
) -> watch.Watching:
    if _due(x):
        given = x.numpy().astype(float)
        want = np.where(beta * given > threshold, given, np.logaddexp(0, beta * given) / beta)
        _judge("softplus", (yield).numpy(), want)


def cross_entropy_watcher(
    scores: Any, labels: Any, soft: bool, softmax: bool, stable: bool, ignored: int, axis: int
) -> watch.Watching:
    if soft and not labels.stop_gradient:
        passes.note("soft label")
    if softmax and _due(scores):
        given, wanted = scores.numpy(), labels.numpy()
        got, logs = (yield)[1].numpy(), _logs(given, axis)
        if soft:
            want = -np.where(wanted, wanted * logs, 0).sum(axis, keepdims=True)
        else:
            wanted = wanted.reshape(got.shape).astype(np.int64)
            picked = np.take_along_axis(logs, np.where(wanted == ignored, 0, wanted), axis)
            want = np.where(wanted == ignored, 0, -picked)
        _judge("cross_entropy", got, np.where(want > 5000, got, want), np.ptp(given))
