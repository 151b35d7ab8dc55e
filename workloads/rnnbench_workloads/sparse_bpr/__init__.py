"""Two sparse embedding tables, trained with BPR loss and lazy Adam."""

from __future__ import annotations

from typing import Any

import numpy as np

from rnnbench_workloads.declare import (
    Arrays,
    Deferred,
    Dims,
    Implementation,
    Work,
    Workload,
    exportable,
    modules,
    on_kernels,
)
from rnnbench_workloads.reference.arrays import around, normal
from rnnbench_workloads.sparse_bpr.floor import RowTraffic
from rnnbench_workloads.sparse_bpr.reference import reference

_TILE = 1_000_003  # a prime, so that a table tiled from it repeats no row for a million rows
_SCATTER = 2_654_435_761  # a prime too: spreads the popular ids over the table


def _table(rng: Any, rows: int, width: int) -> Any:
    return np.resize(normal(rng, width**-0.25, min(_TILE, rows * width)), (rows, width))


def _zipf_ids(rng: Any, count: int, *shape: int) -> Any:
    """Rank r is drawn with probability close to 1/r."""
    ranks = np.exp(rng.uniform(0, np.log(count + 1), shape)).astype(np.int64) - 1
    return ranks * _SCATTER % count


def _samples(dims: Dims, batch: int, rng: Any) -> Arrays:
    users, items = dims["users"], dims["items"]
    # Items are numbered after the users, so the graph must subtract an offset.
    return {
        "user_ids": _zipf_ids(rng, users, batch, 1),
        "positive_ids": users + _zipf_ids(rng, items, batch, 1),
        "negative_ids": users + _zipf_ids(rng, items, batch, dims["negatives"]),
        "d_loss": rng.uniform(0.5, 1.5, (batch, 1)).astype(np.float32),
    }


def inputs(dims: Dims, variant: str, rng: Any) -> Arrays:
    tables = {name: _table(rng, dims[name], dims["width"]) for name in ("users", "items")}
    return {**tables, **_samples(dims, dims["batch"], rng)}


def batches(dims: Dims, variant: str, rng: Any) -> list[Arrays]:
    """So many that their rows do not stay in the processor's cache."""
    return [_samples(dims, size, rng) for size in [*around(dims["batch"], 2), *[dims["batch"]] * 6]]


WORKLOAD = Workload(
    name="sparse_bpr",
    summary="sparse embeddings with BPR loss and Adam",
    version="2",
    sizes={
        "tiny": {"users": 12, "items": 30, "width": 5, "batch": 8, "negatives": 3},
        "standard": {"users": 10**6, "items": 10**5, "width": 64, "batch": 4096, "negatives": 3},
        "large": {
            "users": 2 * 10**6,
            "items": 10**6,
            "width": 64,
            "batch": 40960,
            "negatives": 3,
        },
    },
    grows="batch",
    inputs=inputs,
    batches=batches,
    reference=reference,
    implementations={
        **modules(__name__, "fluid", "static"),
        "eager": exportable(f"{__name__}.eager"),
        **modules(__name__, "to_static"),
        "fixed": on_kernels(Deferred(f"{__name__}.fixed")),
        "torch": Implementation(Deferred(f"{__name__}.torch"), "torch"),
    },
    footprint=lambda d: (
        d["width"] * (24 * (d["users"] + d["items"]) + 100 * d["batch"] * (2 + d["negatives"]))
    ),
    work=lambda inputs, train: Work(len(inputs["user_ids"]), "samples"),
    floor=RowTraffic,
)
