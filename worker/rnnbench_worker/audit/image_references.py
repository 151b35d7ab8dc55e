"""Paddle's convolution, pooling and normalisation in NumPy, with the operators' own arguments."""

from __future__ import annotations

import itertools
from functools import partial
from typing import Any, Callable

import numpy as np


def _channels_first(function: Callable[..., Any], x: Any, layout: str) -> Any:
    if layout.endswith("C") and x.ndim > 2:
        return np.moveaxis(function(np.moveaxis(x, -1, 1)), 1, -1)
    return function(x)


def _windows(
    x: Any, kernel: Any, strides: Any, pads: Any, algorithm: str, dilations: Any, fill: float
) -> list[Any]:
    """For each place in the kernel, what lies under it."""
    spans = [(size - 1) * dilation + 1 for size, dilation in zip(kernel, dilations)]
    sides = np.resize(np.repeat(pads, 4 // len(pads)), (2, 2)) * (algorithm != "VALID")
    if algorithm == "SAME":
        every = zip(x.shape[2:], spans, strides)
        totals = (max((n - 1) // stride * stride + span - n, 0) for n, span, stride in every)
        sides = np.array([(total // 2, total - total // 2) for total in totals])
    x = np.pad(x, [(0, 0), (0, 0), *sides], constant_values=fill)
    along = (
        [slice(at * dilation, at * dilation + n - span + 1, stride) for at in range(size)]
        for size, dilation, n, span, stride in zip(kernel, dilations, x.shape[2:], spans, strides)
    )
    return [x[:, :, rows, columns] for rows, columns in itertools.product(*along)]


def conv2d(
    x: Any,
    w: Any,
    strides: Any,
    pads: Any,
    algorithm: str,
    dilations: Any,
    groups: int,
    layout: str,
) -> Any:
    def convolved(x: Any) -> Any:
        windows = _windows(x, w.shape[2:], strides, pads, algorithm, dilations, 0)
        grouped = w.astype(float).reshape(groups, len(w) // groups, w.shape[1], -1)
        total: Any = sum(
            np.ascontiguousarray(grouped[..., n]) @ window.reshape(len(x), groups, w.shape[1], -1)
            for n, window in enumerate(windows)
        )
        return total.reshape(len(x), len(w), *windows[0].shape[2:])

    return _channels_first(convolved, x, layout)


def depthwise_conv2d(
    x: Any,
    w: Any,
    strides: Any,
    pads: Any,
    algorithm: str,
    groups: int,
    dilations: Any,
    layout: str,
) -> Any:
    return conv2d(x, w, strides, pads, algorithm, dilations, groups, layout)


def pool2d(
    x: Any,
    kernel: Any,
    strides: Any,
    pads: Any,
    ceil: bool,
    exclusive: bool,
    layout: str,
    *more: Any,
) -> Any:
    kind, whole, adaptive, algorithm = more
    if whole or ceil or (adaptive and list(kernel) != [1, 1]):
        raise TypeError("its windows differ in size")

    def pooled(x: Any) -> Any:
        if adaptive:
            return (x.max if kind == "max" else x.mean)((2, 3), keepdims=True)
        windows = partial(_windows, kernel=kernel, strides=strides, pads=pads, algorithm=algorithm)
        if kind == "max":
            return np.maximum.reduce(windows(x, dilations=(1, 1), fill=-np.inf))
        counts = windows(np.ones_like(x[:1, :1]), dilations=(1, 1), fill=float(not exclusive))
        return sum(windows(x, dilations=(1, 1), fill=0)) / sum(counts)

    return _channels_first(pooled, x, layout)


def _normalised(x: Any, axes: Any, epsilon: float) -> Any:
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon)


def _scaled(x: Any, scale: Any, shift: Any, shape: Any) -> Any:
    x = x if scale is None else x * scale.reshape(shape)
    return x if shift is None else x + shift.reshape(shape)


def _by_channel(x: Any) -> list[int]:
    return [-1] + [1] * (x.ndim - 2)


def layer_norm(x: Any, scale: Any, shift: Any, epsilon: float, first: int) -> Any:
    return _scaled(
        _normalised(x, tuple(range(first, x.ndim)), epsilon), scale, shift, x.shape[first:]
    )


def group_norm(x: Any, scale: Any, shift: Any, epsilon: float, groups: int, layout: str) -> Any:
    def normalised(x: Any) -> Any:
        grouped = _normalised(x.reshape(len(x), groups, -1), -1, epsilon)
        return _scaled(grouped.reshape(x.shape), scale, shift, _by_channel(x))

    return _channels_first(normalised, x, layout)


def instance_norm(x: Any, scale: Any, shift: Any, epsilon: float) -> Any:
    return group_norm(x, scale, shift, epsilon, x.shape[1], "NCHW")


def batch_norm(x: Any, mean: Any, variance: Any, scale: Any, shift: Any, *options: Any) -> Any:
    is_test, _, epsilon, layout, uses_running, trains_statistics = options

    def normalised(x: Any) -> Any:
        shape = _by_channel(x)
        if uses_running or (is_test and not trains_statistics):
            x = (x - mean.reshape(shape)) / np.sqrt(variance.reshape(shape) + epsilon)
        else:
            x = _normalised(x, (0, *range(2, x.ndim)), epsilon)
        return _scaled(x, scale, shift, shape)

    return _channels_first(normalised, x, layout)


ALL = {
    own.__name__: own
    for own in (conv2d, depthwise_conv2d, pool2d, layer_norm, group_norm, instance_norm, batch_norm)
}
