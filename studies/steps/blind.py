"""Three steps from the literature, which were written without sight of the compiler."""

from typing import Any


def on_lstm(w: Any, x: Any, memory: Any) -> Any:
    """Ordered-neurons LSTM (Shen et al., 2019), with 16 levels of 8 units."""
    import paddle
    import paddle.nn.functional as F

    h, c = memory
    gates = paddle.matmul(x, w["input"]) + paddle.matmul(h, w["hidden"]) + w["bias"]
    erase, write, rest = paddle.split(gates, [16, 16, 512], axis=-1)
    master_f = paddle.cumsum(F.softmax(erase, axis=-1), axis=-1).unsqueeze(-1)
    master_i = 1.0 - paddle.cumsum(F.softmax(write, axis=-1), axis=-1).unsqueeze(-1)
    i, f, o, g = rest.reshape([-1, 64, 8]).chunk(4, axis=1)
    overlap = master_f * master_i
    f = F.sigmoid(f) * overlap + (master_f - overlap)
    i = F.sigmoid(i) * overlap + (master_i - overlap)
    c = f * c.reshape([-1, 16, 8]) + i * paddle.tanh(g)
    h = (F.sigmoid(o) * paddle.tanh(c)).flatten(1)
    return h, (h, c.flatten(1))


def on_lstm_in_jax(w: Any, x: Any, memory: Any) -> Any:
    import jax
    import jax.numpy as jnp

    h, c = memory
    gates = x @ w["input"] + h @ w["hidden"] + w["bias"]
    erase, write, rest = jnp.split(gates, [16, 32], axis=-1)
    master_f = jnp.cumsum(jax.nn.softmax(erase), axis=-1)[..., None]
    master_i = 1.0 - jnp.cumsum(jax.nn.softmax(write), axis=-1)[..., None]
    i, f, o, g = jnp.split(rest.reshape(-1, 64, 8), 4, axis=1)
    overlap = master_f * master_i
    f = jax.nn.sigmoid(f) * overlap + (master_f - overlap)
    i = jax.nn.sigmoid(i) * overlap + (master_i - overlap)
    c = f * c.reshape(-1, 16, 8) + i * jnp.tanh(g)
    h = (jax.nn.sigmoid(o) * jnp.tanh(c)).reshape(-1, 128)
    return h, (h, c.reshape(-1, 128))


def lem(w: Any, x: Any, memory: Any) -> Any:
    """Long expressive memory (Rusch et al., 2022): two coupled ODEs with learned time steps."""
    import paddle
    import paddle.nn.functional as F

    y, z = memory
    dt = 0.5
    x_rate_z, x_rate_y, x_z, x_y = paddle.chunk(F.linear(x, w["input"], w["bias"]), 4, axis=1)
    y_rate_z, y_rate_y, y_z = paddle.chunk(F.linear(y, w["from_y"]), 3, axis=1)
    dt_z = dt * F.sigmoid(x_rate_z + y_rate_z)
    dt_y = dt * F.sigmoid(x_rate_y + y_rate_y)
    z = (1.0 - dt_z) * z + dt_z * paddle.tanh(x_z + y_z)
    y = (1.0 - dt_y) * y + dt_y * paddle.tanh(x_y + F.linear(z, w["from_z"]))
    return y, (y, z)


def lem_in_jax(w: Any, x: Any, memory: Any) -> Any:
    import jax
    import jax.numpy as jnp

    y, z = memory
    dt = 0.5
    x_rate_z, x_rate_y, x_z, x_y = jnp.split(x @ w["input"] + w["bias"], 4, axis=1)
    y_rate_z, y_rate_y, y_z = jnp.split(y @ w["from_y"], 3, axis=1)
    dt_z = dt * jax.nn.sigmoid(x_rate_z + y_rate_z)
    dt_y = dt * jax.nn.sigmoid(x_rate_y + y_rate_y)
    z = (1.0 - dt_z) * z + dt_z * jnp.tanh(x_z + y_z)
    y = (1.0 - dt_y) * y + dt_y * jnp.tanh(x_y + z @ w["from_z"])
    return y, (y, z)


def gated_delta(w: Any, x: Any, memory: Any) -> Any:
    """Gated DeltaNet's rule (Yang et al., 2025): 8 heads, each with a 16 x 16 matrix memory."""
    import paddle
    import paddle.nn.functional as F

    (state,) = memory  # [batch, head, key, value]
    q, k, v, gate = F.silu(x @ w["qkvg"]).reshape([-1, 4, 8, 16]).unbind(axis=1)
    q = F.normalize(q, axis=-1)
    k = F.normalize(k, axis=-1)
    rate = paddle.exp(w["log_rate"]) * F.softplus(x @ w["decay"] + w["decay_bias"] - 2.0)
    beta = F.sigmoid(x @ w["beta"]).unsqueeze(-1)
    state = state * paddle.exp(-rate)[:, :, None, None]
    recalled = paddle.matmul(k.unsqueeze(2), state).squeeze(2)
    state = state + k.unsqueeze(3) * (beta * (v - recalled)).unsqueeze(2)
    read = paddle.matmul(q.unsqueeze(2), state).squeeze(2)
    read = read * paddle.rsqrt(read.square().mean(axis=-1, keepdim=True) + 1e-5)
    return (read * gate).flatten(1) @ w["output"], (state,)


def gated_delta_in_jax(w: Any, x: Any, memory: Any) -> Any:
    import jax
    import jax.numpy as jnp

    (state,) = memory
    q, k, v, gate = jnp.moveaxis(jax.nn.silu(x @ w["qkvg"]).reshape(-1, 4, 8, 16), 1, 0)
    q = q / jnp.linalg.norm(q, axis=-1, keepdims=True)
    k = k / jnp.linalg.norm(k, axis=-1, keepdims=True)
    rate = jnp.exp(w["log_rate"]) * jax.nn.softplus(x @ w["decay"] + w["decay_bias"] - 2.0)
    beta = jax.nn.sigmoid(x @ w["beta"])[..., None]
    state = state * jnp.exp(-rate)[:, :, None, None]
    recalled = jnp.einsum("bhk,bhkv->bhv", k, state)
    state = state + k[..., None] * (beta * (v - recalled))[:, :, None]
    read = jnp.einsum("bhk,bhkv->bhv", q, state)
    read = read * jax.lax.rsqrt(jnp.mean(read**2, axis=-1, keepdims=True) + 1e-5)
    return (read * gate).reshape(-1, 128) @ w["output"], (state,)


STEPS: dict[str, Any] = {
    "on_lstm": (
        on_lstm,
        on_lstm_in_jax,
        {"input": (96, 544), "hidden": (128, 544), "bias": (544,)},
        [(128,), (128,)],
    ),
    "lem": (
        lem,
        lem_in_jax,
        {"input": (96, 512), "bias": (512,), "from_y": (128, 384), "from_z": (128, 128)},
        [(128,), (128,)],
    ),
    "gated_delta": (
        gated_delta,
        gated_delta_in_jax,
        {
            "qkvg": (96, 512),
            "decay": (96, 8),
            "decay_bias": (8,),
            "log_rate": (8,),
            "beta": (96, 8),
            "output": (128, 128),
        },
        [(8, 16, 16)],
    ),
}
