"""An embedding table under each optimiser, with padding and duplicate ids."""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np

from rnnbench_workloads import paddle_api
from rnnbench_workloads.declare import Arrays, Expect
from rnnbench_workloads.reference.ranking import BETA1, BETA2, adam_direction

TABLE_OPTIONS: dict[str, Sequence[Any]] = {
    "optimizer": ("SGD", "Momentum", "Adagrad", "Adam", "AdamW"),
    "sparse": (False, True),
    "lazy": (False, True),
    "padding": (None, 0, 2),
    "duplicates": (False, True),
    "lookups": (1, 2),
    "steps": (1, 2, 3),
    "dtype": ("float32", "float64"),
    "seed": range(1000),
}
TABLE_RATE, DECAY = 1.0, 0.01


def table_options(spec: Arrays) -> Arrays:
    return {name: spec.get(name, choices[0]) for name, choices in TABLE_OPTIONS.items()}


def valid(spec: Arrays) -> bool:
    o = table_options(spec)
    return bool(not o["lazy"] or (o["sparse"] and o["optimizer"] == "Adam"))


def table_inputs(o: Arrays) -> tuple[Any, Any, Any]:
    """Return the table, and the ids and cotangents of each step's each lookup."""
    rng = np.random.RandomState(o["seed"])
    table = rng.standard_normal((5, 3)).astype(o["dtype"])
    if o["padding"] is not None:
        table[o["padding"]] = 0
    # Whether AdamW decays the rows that were not looked up is a matter of taste: use them all.
    count = 5 if o["optimizer"] == "AdamW" else 3
    ids = np.array(
        [[rng.permutation(5)[:count] for _ in range(o["lookups"])] for _ in range(o["steps"])]
    )
    if o["duplicates"]:
        ids = np.concatenate([ids, ids[..., :2]], axis=2)
    cotangents = rng.uniform(0.5, 1.5, (*ids.shape, 3)) * [1, -1, 1]  # so that no sum cancels
    return table, ids.astype(np.int64), cotangents.astype(o["dtype"])


def expected_update(spec: Arrays) -> Arrays:
    o = table_options(spec)
    start, all_ids, cotangents = table_inputs(o)
    table = start.astype(np.float64)
    first, second = np.zeros((2, *table.shape))
    for step, (ids, cotangent) in enumerate(zip(all_ids, cotangents), 1):
        g = np.zeros_like(table)
        np.add.at(g, ids[ids != o["padding"]], cotangent[ids != o["padding"]])
        if o["optimizer"] in ("SGD", "Momentum"):
            first = 0.9 * first * (o["optimizer"] == "Momentum") + g
            table -= TABLE_RATE * first
        elif o["optimizer"] == "Adagrad":
            second += g * g
            table -= TABLE_RATE * g / (np.sqrt(second) + 1e-6)
        else:
            rows = g.any(axis=1) if o["lazy"] else slice(None)
            first[rows] = BETA1 * first[rows] + (1 - BETA1) * g[rows]
            second[rows] = BETA2 * second[rows] + (1 - BETA2) * g[rows] ** 2
            table *= 1 - TABLE_RATE * DECAY * (o["optimizer"] == "AdamW")
            table[rows] -= TABLE_RATE * adam_direction(first[rows], second[rows], step)
    # Paddle holds the rate and the betas in float32, whatever the table's type.
    return {"update": Expect(table - start, 3e-5 * o["steps"], dtype=o["dtype"])}


def run_table(spec: Arrays, implementation: str) -> Arrays:
    paddle, o = paddle_api.modern(), table_options(spec)
    start, all_ids, cotangents = table_inputs(o)
    paddle.set_default_dtype(o["dtype"])
    fixed = paddle_api.kernels() if implementation == "fixed" else None
    if fixed:
        table = fixed.SparseEmbedding(*start.shape, padding_idx=o["padding"])
    else:
        table = paddle.nn.Embedding(*start.shape, padding_idx=o["padding"], sparse=o["sparse"])
    table.weight.set_value(start)
    if fixed and (o["lazy"] or o["optimizer"] == "AdamW"):
        decay = DECAY * (o["optimizer"] == "AdamW")
        optimizer = fixed.SparseAdam([table], TABLE_RATE, weight_decay=decay, decoupled=True)
    else:
        extra = {"lazy_mode": True} if o["lazy"] else {}
        kind = paddle_api.require("optimizer." + o["optimizer"])
        optimizer = kind(TABLE_RATE, parameters=table.parameters(), **extra)
    for lookups in zip(all_ids, cotangents):
        terms = [(table(paddle.to_tensor(i)) * paddle.to_tensor(d)).sum() for i, d in zip(*lookups)]
        sum(terms[1:], terms[0]).backward()
        optimizer.step()
        optimizer.clear_grad()
    return {"update": table.weight.numpy() - start}
