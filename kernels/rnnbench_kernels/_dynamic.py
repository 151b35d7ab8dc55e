"""Loops over ragged batches with a step of the user's own."""

from __future__ import annotations

import functools
from typing import Any, Callable

import paddle
from paddle.utils import flatten, map_structure

from rnnbench_kernels._checks import require_tensor, sequence_lengths, sequence_sizes
from rnnbench_kernels._paddle import opaque
from rnnbench_kernels._path import tuned, tuned_for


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


@opaque
def dynamic_rnn(
    step: Callable[..., Any],
    inputs: Any,
    memory: Any,
    lengths: Any = None,
    time_major: bool = False,
) -> tuple[Any, Any]:
    """Run `outputs, memory = step(x, memory)` along each sequence.

    `inputs`, `memory` and the outputs are tensors, or tuples, lists or dicts of them. Returns the
    outputs, zero in padded steps, and each sequence's memory after its own last step. The step
    always sees the whole batch in its given order, so it may use other per-sequence tensors.
    """
    sizes = {sequence_sizes("inputs", tensor, time_major) for tensor in flatten(inputs)}
    if len(sizes) != 1:
        raise ValueError(f"all inputs must have one (steps, batch), and they have {sorted(sizes)}")
    ((steps, batch),) = sizes
    _require_known(steps)
    for tensor in flatten(memory):
        require_tensor("memory", tensor)
        require_tensor("memory", tensor, [batch, *tensor.shape[1:]])
    lengths = sequence_lengths("lengths", lengths, batch, steps)

    outputs: list[Any] = []
    axis, held = 0 if time_major else 1, None
    for slices in zip(*(paddle.unbind(tensor, axis) for tensor in flatten(inputs))):
        x = paddle.utils.pack_sequence_as(inputs, list(slices))
        if lengths is None:
            output, memory = _checked_step(step, x, memory)
        else:
            # A finished sequence repeats its last real step. Padding, or zeros, could make a NaN
            # in there, which would reach the weights' gradients even with a cotangent of zero.
            live = lengths > len(outputs)
            held = _choose_each(
                live, (x, memory), held or (map_structure(paddle.ones_like, x), memory)
            )
            output, advanced = _checked_step(step, *held)
            output = map_structure(functools.partial(choose, live), output)
            memory = _choose_each(live, advanced, memory)
        outputs.append(output)
    return map_structure(lambda *each: paddle.stack(each, axis), *outputs), memory


class ProductRNN(paddle.nn.Layer):  # type: ignore[misc]
    """`out = x·weight_x + memory·weight_memory + bias`, then `memory = memory * out`, fused."""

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
        return _product(self, inputs, memory, lengths)  # type: ignore[no-any-return]


@opaque
def _product(layer: ProductRNN, inputs: Any, memory: Any, lengths: Any) -> Any:
    w, u, b, size = layer.weight_x, layer.weight_memory, layer.bias, layer.hidden_size
    steps, batch = sequence_sizes("inputs", inputs, layer.time_major)
    for name, tensor, shape in (
        ("inputs", inputs, [-1, -1, layer.input_size]),
        ("memory", memory, [batch, size]),
        ("weight_x", w, [layer.input_size, size]),
        ("weight_memory", u, [size, size]),
        ("bias", b, [size]),
    ):
        require_tensor(name, tensor, shape, like=w)
    lengths = sequence_lengths("lengths", lengths, batch, steps)
    if tuned_for(inputs):
        weights = [[w.t(), u.t(), b, None, None]]
        out, (last,) = tuned("layer").run_layer(
            "product", inputs, [memory[None]], weights, lengths, layer.time_major
        )
        return out, last[0]
    _require_known(steps)
    x = inputs if layer.time_major else swap_time_and_batch(inputs)
    out, last = _product_on_operators(x, memory, lengths, w, u, b)
    return out if layer.time_major else batch_first(out), last


def _product_on_operators(x: Any, memory: Any, lengths: Any, w: Any, u: Any, b: Any) -> Any:
    """Time-major. A padded step's factor is 1, which takes far fewer operators than holding it."""
    if lengths is not None:
        live = paddle.arange(x.shape[0], dtype="int64").unsqueeze(1) < lengths.unsqueeze(0)
        x, ones = choose(live, x), paddle.ones_like(memory)
        ends = paddle.expand(lengths.unsqueeze(1), [size_of(memory, 0), memory.shape[1]])
    outs = []
    for t, from_x in enumerate(paddle.unbind(paddle.matmul(x, w) + b)):
        outs.append(from_x + paddle.matmul(memory, u))
        if lengths is None:
            memory = memory * outs[-1]
        else:
            mask = ends > t
            mask.stop_gradient = True
            memory = memory * paddle.where(mask, outs[-1], ones)
    out = paddle.stack(outs)
    return out if lengths is None else choose(live, out), memory
