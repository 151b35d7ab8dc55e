"""Loops over ragged batches with a step of the user's own."""

from __future__ import annotations

import functools
from typing import Any, Callable

import paddle
from paddle.utils import flatten, map_structure

from rnnbench_kernels._checks import require_tensor, sequence_lengths, sequence_sizes
from rnnbench_kernels._paddle import opaque
from rnnbench_kernels._path import last_path, took, tuned, tuned_for
from rnnbench_kernels._step.program import Untraceable


def swap_time_and_batch(tensor: Any) -> Any:
    return tensor.transpose([1, 0, *range(2, len(tensor.shape))])


def batch_first(tensor: Any) -> Any:
    """No view, since Paddle 3.3 indexes a transposed one wrongly. A graph makes none."""
    swapped = swap_time_and_batch(tensor)
    return paddle.assign(swapped) if paddle.in_dynamic_mode() else swapped


def size_of(tensor: Any, axis: int) -> Any:
    """A number where the graph knows it, else a tensor."""
    return tensor.shape[axis] if tensor.shape[axis] >= 0 else paddle.shape(tensor)[axis]


def choose(mask: Any, chosen: Any, other: Any = None) -> Any:
    """Select by leading axes. Unlike a product with the mask, it lets no NaN through."""
    for _ in range(len(chosen.shape) - len(mask.shape)):
        mask = mask.unsqueeze(-1)
    mask.stop_gradient = True  # a graph on 2.6 does not conclude that from the type
    other = paddle.zeros_like(chosen) if other is None else other
    return paddle.where(paddle.expand_as(mask, chosen), chosen, other)


def _checked_step(step: Callable[..., Any], x: Any, memory: Any) -> tuple[Any, Any]:
    answer = step(x, memory)
    if not isinstance(answer, (tuple, list)) or len(answer) != 2:
        raise TypeError("step must return a pair: its outputs, and the next memory")
    old, new = flatten(memory), flatten(answer[1])
    if len(old) != len(new):
        raise ValueError(f"step was given {len(old)} memories and returned {len(new)}")
    for before, after in zip(old, new):
        require_tensor("the next memory", after, before.shape, like=before)
    return answer[0], paddle.utils.pack_sequence_as(memory, new)


def _require_known(steps: int) -> None:
    if steps < 0:
        raise ValueError(
            "in a graph the number of steps must be known, because Paddle's while loop loses "
            "gradients: pad the inputs to a fixed length and pass `lengths`"
        )


def _choose_each(mask: Any, chosen: Any, other: Any) -> Any:
    return map_structure(lambda a, b: choose(mask, a, b), chosen, other)


def plain_loop(
    step: Callable[..., Any],
    inputs: Any,
    memory: Any,
    lengths: Any,
    time_major: bool,
    reverse: bool = False,
) -> tuple[Any, Any]:
    axis, held = 0 if time_major else 1, None
    _require_known(steps := flatten(inputs)[0].shape[axis])
    slices = list(zip(*(paddle.unbind(tensor, axis) for tensor in flatten(inputs))))
    # Up to here no sequence has ended. A graph cannot know that.
    whole = steps if lengths is None else int(lengths.min()) if paddle.in_dynamic_mode() else 0
    outputs: list[Any] = [None] * steps
    for t in range(steps)[:: -1 if reverse else 1]:
        x = paddle.utils.pack_sequence_as(inputs, list(slices[t]))
        if t < whole:
            held = x, memory
            outputs[t], memory = _checked_step(step, x, memory)
            continue
        # A finished sequence repeats its last real step. Padding, or zeros, could make a NaN
        # in there, which would reach the weights' gradients even with a cotangent of zero.
        live = lengths > t
        held = _choose_each(live, (x, memory), held or (map_structure(paddle.ones_like, x), memory))
        outputs[t], advanced = _checked_step(step, *held)
        memory = _choose_each(live, advanced, memory)
    stacked = map_structure(lambda *each: paddle.stack(each, axis), *outputs)
    if whole < steps:
        live = paddle.arange(steps, dtype="int64").unsqueeze(1 - axis) < lengths.unsqueeze(axis)
        stacked = map_structure(functools.partial(choose, live), stacked)
    return stacked, memory


@opaque
def loop(
    step: Callable[..., Any],
    inputs: Any,
    memory: Any,
    lengths: Any,
    time_major: bool,
    reverse: bool = False,
    compiled: bool = True,
) -> tuple[Any, Any]:
    sizes = {sequence_sizes("inputs", tensor, time_major) for tensor in flatten(inputs)}
    if len(sizes) != 1:
        raise ValueError(f"all inputs must have one (steps, batch), and they have {sorted(sizes)}")
    ((steps, batch),), memories = sizes, flatten(memory)
    _require_known(steps)
    for tensor in memories:
        require_tensor("memory", tensor)
        require_tensor("memory", tensor, [batch, *tensor.shape[1:]])
    lengths = sequence_lengths("lengths", lengths, batch, steps)
    if not (compiled and memories):
        took("ops (compiled=False)" if memories else "ops (the step has no memory)")
    elif tuned_for(memories[0]):
        try:
            run = tuned("loop").run_loop
            return run(step, inputs, memory, lengths, (steps, batch), time_major, reverse)  # type: ignore[no-any-return]
        except Untraceable as reason:
            took(f"ops (the step is not compiled, as {reason})")
    path, found = last_path(), plain_loop(step, inputs, memory, lengths, time_major, reverse)
    took(path)  # the step may have called a layer of ours
    return found


def dynamic_rnn(
    step: Callable[..., Any],
    inputs: Any,
    memory: Any,
    lengths: Any = None,
    time_major: bool = False,
    compiled: bool = True,
) -> tuple[Any, Any]:
    """Run `outputs, memory = step(x, memory)` along each sequence.

    `inputs`, `memory` and the outputs are tensors, or tuples, lists or dicts of them. Returns the
    outputs, zero in padded steps, and each sequence's memory after its own last step. The step
    always sees the whole batch in its given order, so it may use other per-sequence tensors.
    """
    return loop(step, inputs, memory, lengths, time_major, compiled=compiled)  # type: ignore[no-any-return]


class ProductRNN(paddle.nn.Layer):  # type: ignore[misc]
    """`out = x·weight_x + memory·weight_memory + bias`, then `memory = memory * out`."""

    def __init__(self, input_size: int, hidden_size: int, time_major: bool = False) -> None:
        super().__init__()
        self.input_size, self.hidden_size, self.time_major = input_size, hidden_size, time_major
        # The memory is a product of outputs, so they must start near 1.
        near_zero, one = paddle.nn.initializer.Normal(std=1e-3), paddle.nn.initializer.Constant(1.0)
        self.weight_x = self.create_parameter(
            [input_size, hidden_size], None, default_initializer=near_zero
        )
        self.weight_memory = self.create_parameter(
            [hidden_size] * 2, None, default_initializer=near_zero
        )
        self.bias = self.create_parameter([hidden_size], is_bias=True, default_initializer=one)

    def forward(self, inputs: Any, memory: Any, lengths: Any = None) -> tuple[Any, Any]:
        """Return what `dynamic_rnn` would."""
        return dynamic_rnn(self._step, inputs, memory, lengths, self.time_major)

    def _step(self, x: Any, memory: Any) -> tuple[Any, Any]:
        out = x @ self.weight_x + memory @ self.weight_memory + self.bias
        return out, memory * out
