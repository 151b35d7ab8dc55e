"""The same tagger and decoder in JAX. `v` has the batch, and the weights by Paddle's names."""

from __future__ import annotations

from functools import partial
from typing import Any

import jax.numpy as jnp
from jax.nn import log_softmax, logsumexp, one_hot, sigmoid, softmax

from rnnbench_workloads.declare import Arrays
from rnnbench_workloads.runners.scan import masked_scan


def _gates(v: Arrays, name: str, x: Any, h: Any) -> list[Any]:
    sides = ("ih", x), ("hh", h)
    return [own @ v[name.format("weight_" + k)].T + v[name.format("bias_" + k)] for k, own in sides]


def _gru(v: Arrays, name: str, x: Any, h: Any) -> Any:
    (xr, xz, xn), (hr, hz, hn) = (jnp.split(own, 3, 1) for own in _gates(v, name, x, h))
    fresh = jnp.tanh(xn + sigmoid(xr + hr) * hn)
    h = fresh + sigmoid(xz + hz) * (h - fresh)
    return h, h


def _lstm(v: Arrays, name: str, x: Any, state: Any) -> Any:
    i, f, g, o = jnp.split(sum(_gates(v, name, x, state[0])), 4, 1)
    c = sigmoid(f) * state[1] + sigmoid(i) * jnp.tanh(g)
    h = sigmoid(o) * jnp.tanh(c)
    return h, (h, c)


def tagger(v: Arrays) -> Arrays:
    x, lengths = v["words.weight"][v["words"].T], v["lengths"]
    both = [
        masked_scan(partial(_gru, v, "rnn.{}_l0" + way), x, 0 * x[0], lengths, bool(way))[0]
        for way in ("", "_reverse")
    ]
    scores = jnp.concatenate(both, 2) @ v["head.weight"] + v["head.bias"]

    def step(scores: Any, totals: Any) -> Any:
        return 0.0, logsumexp(totals[:, :, None] + v["moves"], 1) + scores

    _, totals = masked_scan(step, scores[1:], scores[0], lengths - 1)
    live = jnp.arange(len(x))[:, None, None] < lengths[:, None]
    chosen = one_hot(v["tags"].T, len(v["moves"]), dtype=x.dtype) * live
    moved = ((chosen[:-1] @ v["moves"]) * chosen[1:]).sum((0, 2))
    return {"loss": logsumexp(totals, 1) - (scores * chosen).sum((0, 2)) - moved}


def decoder(v: Arrays) -> Arrays:
    x, tags, lengths = v["words.weight"][v["words"].T], v["tags"].T, v["lengths"]
    encoded, last = masked_scan(partial(_lstm, v, "rnn.{}_l0"), x, (0 * x[0],) * 2, lengths)
    encoded, live = encoded.swapaxes(0, 1), jnp.arange(len(x)) < lengths[:, None]

    def step(word: Any, states: Any) -> Any:
        h, state = _lstm(
            v, "decoder.cell.lstm.{}", jnp.concatenate([word, states[1]], 1), states[0]
        )
        attention = softmax(jnp.einsum("bsh,bh->bs", encoded, h) - 1e9 * ~live)
        mixed = jnp.concatenate([jnp.einsum("bs,bsh->bh", attention, encoded), h], 1)
        out = jnp.tanh(mixed @ v["decoder.cell.mix.weight"] + v["decoder.cell.mix.bias"])
        return out, (state, out)

    out, _ = masked_scan(step, v["tags.weight"][tags[:-1]], (last, 0 * x[0]), lengths - 1)
    logs = log_softmax(out @ v["head.weight"] + v["head.bias"])
    return {"loss": -(jnp.take_along_axis(logs, tags[1:, :, None], 2)[..., 0] * live.T[1:]).sum(0)}
