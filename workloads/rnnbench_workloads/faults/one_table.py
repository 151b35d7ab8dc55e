"""One optimiser step on a small embedding table, in each API, for the sparse cases."""

from __future__ import annotations

from typing import Any

import numpy as np

from rnnbench_workloads import paddle_api
from rnnbench_workloads.declare import Arrays
from rnnbench_workloads.runners.graph import Graph
from rnnbench_workloads.runners.once import differentiate

TABLE = {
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
    graph.step()
    return {"table": np.array(graph.stored(graph.parameters["table"]))}


def fluid_step(optimizer: str, sparse: bool, padding: int | None = None) -> Arrays:
    fluid, graph = paddle_api.fluid(), Graph(TABLE, legacy=True)
    with graph.building():
        rows = fluid.embedding(
            graph.data("ids"), (4, 2), sparse, padding_idx=padding, param_attr="t"
        )
        graph.parameter("table", graph.main.global_block().var("t"))
        getattr(fluid.optimizer, optimizer)(1.0).minimize(graph.loss({"rows": rows}))
    return stepped(graph)


def static_step(optimizer: str, sparse: bool, padding: int | None = None) -> Arrays:
    paddle, graph = paddle_api.modern(), Graph(TABLE)
    with graph.building():
        table = paddle.nn.Embedding(4, 2, padding, sparse=sparse)
        graph.parameter("table", table.weight)
        loss = graph.loss({"rows": table(graph.data("ids"))})
        getattr(paddle.optimizer, optimizer)(1.0).minimize(loss)
    return stepped(graph)


def step_layer(table: Any, optimizer: Any) -> Arrays:
    table.weight.set_value(TABLE["table"])
    differentiate({"rows": table(paddle_api.modern().to_tensor(TABLE["ids"]))}, {}, TABLE)
    optimizer.step()
    return {"table": table.weight.numpy()}


def eager_step(
    optimizer: str, sparse: bool, padding: int | None = None, convert: bool = False
) -> Arrays:
    paddle = paddle_api.modern()
    table = paddle.nn.Embedding(4, 2, padding, sparse=sparse)
    table = paddle_api.to_static(table) if convert else table
    return step_layer(table, getattr(paddle.optimizer, optimizer)(1.0, parameters=[table.weight]))


def fixed_step(padding: int | None = None, convert: bool = False) -> Arrays:
    nn = paddle_api.kernels()
    table = nn.SparseEmbedding(4, 2, padding)
    table = paddle_api.to_static(table) if convert else table
    return step_layer(table, nn.SparseAdam([table], 1.0))
