"""Steps of the user's own, each in Paddle and in JAX. The input is 96 wide, and the state 128."""

from __future__ import annotations

from typing import Any


def normalised(w: Any, x: Any, memory: Any) -> Any:
    """An LSTM with layer normalisation and peepholes."""
    import paddle
    import paddle.nn.functional as F

    h, c = memory
    gates = F.layer_norm(x @ w["w"] + h @ w["u"], 512, w["gain"], w["b"])
    i, f, g, o = paddle.split(gates, 4, 1)
    c = F.sigmoid(f + w["peep_f"] * c) * c + F.sigmoid(i + w["peep_i"] * c) * paddle.tanh(g)
    h = F.sigmoid(o) * paddle.tanh(c)
    return h, (h, c)


def normalised_in_jax(w: Any, x: Any, memory: Any) -> Any:
    import jax.numpy as jnp
    from jax.nn import sigmoid, standardize

    h, c = memory
    gates = standardize(x @ w["w"] + h @ w["u"], epsilon=1e-5) * w["gain"] + w["b"]
    i, f, g, o = jnp.split(gates, 4, 1)
    c = sigmoid(f + w["peep_f"] * c) * c + sigmoid(i + w["peep_i"] * c) * jnp.tanh(g)
    h = sigmoid(o) * jnp.tanh(c)
    return h, (h, c)


def attention_gated(w: Any, x: Any, memory: Any) -> Any:
    """DIEN's GRU, whose update is scaled by a score of the input. Its products come in sequence."""
    import paddle
    import paddle.nn.functional as F

    (h,) = memory
    reset, update = paddle.chunk(F.sigmoid(paddle.concat([x, h], 1) @ w["gates"] + w["b"]), 2, 1)
    fresh = paddle.tanh(paddle.concat([x, reset * h], 1) @ w["fresh"])
    h = h + F.sigmoid(x[:, :1]) * update * (fresh - h)
    return h, (h,)


def attention_gated_in_jax(w: Any, x: Any, memory: Any) -> Any:
    import jax.numpy as jnp
    from jax.nn import sigmoid

    (h,) = memory
    reset, update = jnp.split(sigmoid(jnp.concatenate([x, h], 1) @ w["gates"] + w["b"]), 2, 1)
    fresh = jnp.tanh(jnp.concatenate([x, reset * h], 1) @ w["fresh"])
    h = h + sigmoid(x[:, :1]) * update * (fresh - h)
    return h, (h,)


def product(w: Any, x: Any, memory: Any) -> Any:
    """One product, and a memory that is made from the output. It reads the same in both."""
    out = 1 + 0.05 * (x @ w["w"] + memory[0] @ w["u"])
    return out, (memory[0] * out,)


_VECTORS = {"gain": (512,), "b": (512,), "peep_f": (128,), "peep_i": (128,)}
# With the shapes of the weights, and of the memories.
STEPS = {
    "normalised": (
        normalised,
        normalised_in_jax,
        {"w": (96, 512), "u": (128, 512), **_VECTORS},
        [(128,), (128,)],
    ),
    "attention_gated": (
        attention_gated,
        attention_gated_in_jax,
        {"gates": (224, 256), "b": (256,), "fresh": (224, 128)},
        [(128,)],
    ),
    "product": (product, product, {"w": (96, 128), "u": (128, 128)}, [(128,)]),
}
