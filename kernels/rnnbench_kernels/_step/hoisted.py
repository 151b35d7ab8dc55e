"""Functions that Paddle does for all steps at once, so that the result is one more input."""

from __future__ import annotations

import math
from typing import Any

import paddle

from rnnbench_kernels._step.program import Untraceable
from rnnbench_kernels._step.traced import (
    Traced,
    operator,
)


@operator()
def dropout(
    x: Any,
    p: float = 0.5,
    axis: None = None,
    training: bool = True,
    inplace: bool = False,
    mode: str = "upscale_in_train",
    name: Any = None,
) -> Any:
    if axis is not None or inplace or mode not in ("upscale_in_train", "downscale_in_infer"):
        raise Untraceable("it calls dropout in an unusual way")
    if not (training and p):
        return x if mode == "upscale_in_train" else x * (1 - p)
    ones = paddle.ones([*x.trace.padded_shape, *x.view.shape], x.dtype)
    return x * x.trace.input(paddle.nn.functional.dropout(ones, p, mode=mode))


def _on_all_steps(name: str) -> None:
    """For a function of ids that are an input: Paddle does it before the loop."""

    def apply(x: Traced, *given: Any, **named: Any) -> Traced:
        trace, ids = x.trace, x.trace.inputs.get(x.view.buffer)
        shape = [*trace.padded_shape, *x.view.shape]
        if ids is None or not x.view.is_contiguous or math.prod(shape) != math.prod(ids.shape):
            raise Untraceable(f"it calls {name} on ids of its own making")
        if any(map(named.get, ("max_norm", "scale_grad_by_freq", "sparse"))):
            raise Untraceable(f"it calls {name} with an option that goes by the step")
        ids = ids.reshape(shape)
        if trace.lengths is not None:  # padding may hold anything
            live = paddle.nn.functional.sequence_mask(
                trace.lengths, trace.padded_shape[not trace.time_major]
            )
            live = (live.t() if trace.time_major else live).astype(ids.dtype)
            ids = ids * live.reshape([*live.shape, *[1] * (x.ndim - 1)])
        return trace.input(getattr(paddle.nn.functional, name)(ids, *given, **named))

    operator(name)(apply)


_on_all_steps("embedding")
_on_all_steps("one_hot")
