"""Checks the losses of sequences as a whole, since Paddle builds them from several operators."""

from __future__ import annotations

from typing import Any

import numpy as np
import paddle

from rnnbench_worker.audit import references, tensors, values, watch
from rnnbench_worker.audit.calls import Call
from rnnbench_workloads.reference import losses

_REMEDIES = {
    "label too long": "A label needs more frames than it has. Leave it out, or give more frames.",
    "empty label": "The mean divides by an empty label's size. Use reduction='none', and .mean().",
}


def _judge(name: str, scores: Any, result: Any, answer: Any, trait: str = "") -> None:
    call, remedy = Call("operator", name), _REMEDIES.get(trait)
    call.traits.update(filter(None, [name, trait]))
    call.traits.update(["large gap"] if references.has_large_gap(scores) else [])
    with call.checking():
        tensors.require_full_precision([scores])
        got = result.numpy()

        def shaped(operands: Any) -> list[Any]:
            return [np.reshape(answer(*operands), got.shape)]

        values.judge(call, [got], shaped, [scores.numpy()], cure=lambda: remedy)


def log_sigmoid_watcher(x: Any, name: str | None = None) -> watch.Watching:
    """The heart of a ranking loss."""
    if paddle.in_dynamic_mode() and watch.due(("ranking", references.has_large_gap(x))):
        _judge("log_sigmoid", x, (yield), references.find("logsigmoid"))


def cross_entropy_watcher(
    input: Any,
    label: Any,
    weight: Any = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    soft_label: bool = False,
    axis: int = -1,
    use_softmax: bool = True,
    label_smoothing: float = 0.0,
    name: Any = None,
) -> watch.Watching:
    by_class = not soft_label and label.dtype not in tensors.REALS
    # Libraries differ in how they weight a smoothed label.
    if not (paddle.in_dynamic_mode() and use_softmax and by_class) or (
        label_smoothing and weight is not None
    ):
        return
    labels = label.numpy()
    ignored = labels == ignore_index
    # The operator's own check tells of scores that are far apart.
    if watch.due(("entropy", ignored.any(), ignored.all())) and not references.has_large_gap(input):
        result, weights = (yield), None if weight is None else weight.numpy()
        options = labels.astype(int), weights, ignore_index, reduction, label_smoothing

        def answer(scores: Any) -> Any:
            return losses.cross_entropy(np.moveaxis(scores, axis, -1), *options)

        _judge("cross_entropy", input, result, answer, "smoothed" * bool(label_smoothing))


def ctc_watcher(
    log_probs: Any,
    labels: Any,
    input_lengths: Any,
    label_lengths: Any,
    blank: int = 0,
    reduction: str = "mean",
    norm_by_times: bool = False,
    zero_infinity: bool = False,
) -> watch.Watching:
    if not paddle.in_dynamic_mode():
        return
    given = labels.numpy(), input_lengths.numpy().ravel(), label_lengths.numpy().ravel()
    fits = np.array([losses.frames_needed(own[:size]) <= n for own, n, size in zip(*given)])
    trait = "label too long" if not fits.all() else "" if given[2].all() else "empty label"

    def answer(scores: Any) -> Any:
        # A sample whose infinite loss is to count as 0 is like one with no label and no frames.
        frames, sizes = (own * fits if zero_infinity else own for own in given[1:])
        return losses.ctc(scores, given[0], frames, sizes, blank, reduction)

    if watch.due(("ctc", trait, references.has_large_gap(log_probs))):
        _judge("ctc_loss", log_probs, (yield), answer, trait)
