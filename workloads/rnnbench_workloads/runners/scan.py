"""Runs a JAX function, compiled whole with its gradients."""

from __future__ import annotations

from typing import Any, Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np

from rnnbench_workloads.declare import Arrays, Model


def masked_scan(
    step: Callable[..., Any], x: Any, memory: Any, lengths: Any, reverse: bool = False
) -> tuple[Any, Any]:
    """Time-major. As `dynamic_rnn`, for one output."""

    def masked(memory: Any, given: Any) -> tuple[Any, Any]:
        out, new = step(given[0], memory)

        def choose(chosen: Any, other: Any) -> Any:
            return jnp.where(given[1].reshape(-1, *[1] * (jnp.ndim(chosen) - 1)), chosen, other)

        return jax.tree.map(choose, new, memory), choose(out, 0)

    live = jnp.arange(len(x))[:, None] < lengths
    last, outs = jax.lax.scan(masked, memory, (x, live), reverse=reverse)
    return outs, last


class Jax(Model):
    """`forward` is given all the inputs. Those named in `wrt` get gradients."""

    path = "XLA"

    def __init__(
        self, forward: Callable[[Arrays], Arrays], inputs: Arrays, train: bool, wrt: Sequence[str]
    ) -> None:
        def with_gradients(given: Arrays) -> Arrays:
            found, pull = jax.vjp(lambda own: forward({**given, **own}), {k: given[k] for k in wrt})
            (gradients,) = pull({name: given["d_" + name] for name in found})
            return {**found, **{"grad " + name: own for name, own in gradients.items()}}

        self.compiled = jax.jit(with_gradients if train else forward)
        self.feed(inputs)

    def feed(self, inputs: Arrays) -> None:
        self.given = jax.block_until_ready(jax.device_put(inputs))

    def step(self) -> None:
        self.outputs: Arrays = {}
        self.outputs = jax.block_until_ready(self.compiled(self.given))

    def results(self) -> Arrays:
        return {name: np.asarray(value) for name, value in self.outputs.items()}
