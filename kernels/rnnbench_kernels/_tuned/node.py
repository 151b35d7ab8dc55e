"""Puts a hand-written backward pass into Paddle's autograd, by means of gradient hooks.

A `PyLayer` will not do: it crashes the process in a second `backward()` through a retained graph.
So the inputs and outputs are joined by Paddle's own operators on a small token, which only fix the
order. Hooks take the outputs' gradients off that path, and put the inputs' gradients on to it.
"""

from __future__ import annotations

import functools
import weakref
from typing import Any, Protocol, Sequence

import numpy as np
import paddle

from rnnbench_kernels._checks import type_name
from rnnbench_kernels._jit.recurrence import checksum
from rnnbench_kernels._paddle import alias, holding, tensor_on


def contents(arrays: Sequence[Any]) -> list[Any]:
    """Paddle's version counter misses `set_value`, `copy_` and the optimisers' updates."""
    return [(a.shape, a.dtype, checksum(a.ctypes.data, a.nbytes // 4)) for a in arrays]


def require_unchanged(arrays: Sequence[Any], before: list[Any]) -> None:
    if contents(arrays) != before:
        raise RuntimeError(
            "an input or weight was changed in place between the forward and backward passes: "
            "pass a clone of an input that you refill, and step the optimiser last"
        )


class Work(Protocol):
    def forward(self) -> Sequence[Any]: ...

    def backward(self, cotangents: Sequence[Any]) -> list[Any]: ...


class _Node:
    def __init__(self, work: Work, count: int, one: Any) -> None:
        self.work, self.count, self.one = work, count, one
        self.cotangents: dict[int, Any] = {}
        self.gradients: list[Any] = []

    def take(self, index: int, cotangent: Any) -> Any:
        self.cotangents[index] = cotangent
        return self.one

    def run(self, token: Any) -> None:
        """`token` marks the outputs that this pass came through. An aborted one leaves others."""
        given, self.cotangents = self.cotangents, {}
        if not token.is_leaf:
            raise RuntimeError(
                "for a second derivative, set the layer's could_use_cudnn to False, "
                "or give dynamic_rnn compiled=False"
            )
        marks = token.numpy()[: self.count]
        self.gradients = self.work.backward(
            [given[n] if on else None for n, on in enumerate(marks)]
        )

    def give(self, index: int, token: Any) -> Any:
        gradient, self.gradients[index] = self.gradients[index], None
        return gradient


def _release(reference: weakref.ref[_Node]) -> None:
    # Before a backward pass, it only means that the user's `saved_tensors_hooks` kept a copy.
    node = reference()
    if node and node.gradients:
        del node.work


def record(work: Work, inputs: dict[int, Any]) -> list[Any]:
    """Run `work` forward. `inputs` are keyed by their places in its list of gradients."""
    results = work.forward()
    dtype = type_name(results[0])
    node = _Node(work, len(results), tensor_on(np.ones(1, dtype)))
    blank = tensor_on(np.ones(len(results), dtype))
    taps = []
    for index, tensor in inputs.items():
        taps.append(holding(alias(tensor), blank))
        taps[-1].register_hook(functools.partial(node.give, index))
    token = paddle.concat(taps)
    # Paddle saves this factor, and drops it when the graph is not retained. The inputs go with it.
    factor = np.ones(token.shape, dtype)
    weakref.finalize(factor, _release, weakref.ref(node))
    token = token * tensor_on(factor)
    token.register_hook(node.run)
    token = token.square()  # under `create_graph`, its gradient is no leaf
    outputs = []
    for index, result in enumerate(results):
        carrier = holding(token[index : index + 1], result)
        carrier.register_hook(functools.partial(node.take, index))
        outputs.append(alias(carrier))  # so that the user's hooks run before ours
    return outputs
