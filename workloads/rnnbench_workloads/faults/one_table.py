"""One optimiser step on a small embedding table, in each API, for the sparse cases."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from rnnbench_workloads.declare import Arrays, Remedy, on_kernels
from rnnbench_workloads.faults.remedies import dense_table
from rnnbench_workloads.modes.graph import FluidGraph, Graph
from rnnbench_workloads.paddle_api import fixed, paddle

TABLE: Arrays = {
    "table": np.zeros((4, 2), np.float32),
    "ids": np.array([[0], [2]], np.int64),
    "d_rows": np.ones((2, 1, 2), np.float32),
}


def table_after(*moved_rows: int) -> Arrays:
    """With a gradient of 1 and a rate of 1, both SGD and Adam's first step take away 1."""
    table = np.zeros((4, 2))
    table[list(moved_rows)] = -1
    return {"table": table}


def stepped(graph: Graph) -> Arrays:
    graph.run()
    return {"table": np.array(graph.stored(graph.parameters["table"]))}


def fluid_step(optimizer: str, padding: int | None, lookup: Any) -> Arrays:
    graph = FluidGraph(TABLE)
    with graph.building():
        rows = lookup(graph.data("ids"), (4, 2), padding_idx=padding, param_attr="t")
        graph.parameter("table", graph.main.global_block().var("t"))
        getattr(paddle.fluid.optimizer, optimizer)(1.0).minimize(graph.loss({"rows": rows}))
    return stepped(graph)


def static_step(optimizer: str, padding: int | None, make: Any) -> Arrays:
    graph = Graph(TABLE)
    with graph.building():
        table = make(4, 2, padding)
        graph.parameter("table", table.weight)
        loss = graph.loss({"rows": table(graph.data("ids"))})
        getattr(paddle.optimizer, optimizer)(1.0).minimize(loss)
    return stepped(graph)


def eager_step(optimizer: str, padding: int | None, make: Any) -> Arrays:
    table = make(4, 2, padding)
    table.weight.set_value(TABLE["table"])
    table(paddle.to_tensor(TABLE["ids"])).sum().backward()
    getattr(paddle.optimizer, optimizer)(1.0, parameters=[table.weight]).step()
    return {"table": table.weight.numpy()}


def dense_lookup(ids: Any, size: Any, **others: Any) -> Any:
    from paddle import fluid

    return fluid.embedding(ids, size, is_sparse=False, **others)


def in_fluid(optimizer: str, padding: int | None, control: bool) -> Arrays:
    return fluid_step(optimizer, padding, partial(paddle.fluid.embedding, is_sparse=not control))


def in_modern(step: Any, optimizer: str, padding: int | None, control: bool) -> Any:
    return step(optimizer, padding, partial(paddle.nn.Embedding, sparse=not control))


def in_fixed(padding: int | None, control: bool) -> Arrays:
    table = fixed.SparseEmbedding(4, 2, padding)
    table.weight.set_value(TABLE["table"])
    table(paddle.to_tensor(TABLE["ids"])).sum().backward()
    fixed.SparseAdam([table], 1.0).step()
    return {"table": table.weight.numpy()}


def in_every_api(optimizer: str, padding: int | None = None) -> dict[str, Any]:
    """Parts of a `Fault` whose control, and whose remedy, is a dense Embedding."""
    return {
        "remedy": "Use sparse=False.",
        "control": "a dense Embedding",
        "implementations": {
            "fluid": partial(in_fluid, optimizer, padding),
            "static": partial(in_modern, static_step, optimizer, padding),
            "eager": partial(in_modern, eager_step, optimizer, padding),
            "fixed": on_kernels(partial(in_fixed, padding)),
        },
        "remedies": {
            "fluid": Remedy(dense_lookup, partial(fluid_step, optimizer, padding)),
            "static": Remedy(dense_table, partial(static_step, optimizer, padding)),
            "eager": Remedy(dense_table, partial(eager_step, optimizer, padding)),
        },
    }
