from __future__ import annotations

from typing import Any

import numpy as np

from rnnbench_workloads.declare import Arrays, Fault, Remedy, on_kernels, upstream
from rnnbench_workloads.modes.graph import FluidGraph, Graph
from rnnbench_workloads.paddle_api import fixed, paddle
from rnnbench_workloads.reference.arrays import finite_differences, random_inputs
from rnnbench_workloads.reference.ranking import BETA1, bpr_loss

USERS, COLUMNS, WIDTH, L2 = 4, 4, 5, 0.1
TABLES = ("users", "items")
# Items are numbered after the users. Every row is used, so lazy and dense decay agree.
ITEM_ROWS = (np.arange(8)[:, None] // 2 + np.arange(COLUMNS)) % 4
INPUTS = {
    **random_inputs(1, users=(USERS, WIDTH), items=(4, WIDTH), d_loss=(8, 1)),
    "user_ids": np.arange(8)[:, None] % USERS,
    "positive_ids": USERS + ITEM_ROWS[:, :1],
    "negative_ids": USERS + ITEM_ROWS[:, 1:],
    "item_rows": ITEM_ROWS.ravel(),
    "label": np.zeros((8, 1), np.int64),
}


def expected(control: bool) -> Arrays:
    def model(v: Arrays) -> Arrays:
        scores = (v["users"][v["user_ids"]] * v["items"][ITEM_ROWS]).sum(2)
        return {"scores": scores, "loss": bpr_loss(scores, v["label"])}

    found = finite_differences(model, INPUTS, TABLES)
    for name in TABLES:
        found["moment " + name] = (1 - BETA1) * (found.pop("grad " + name) + L2 * INPUTS[name])
    return found


def item_rows(ops: Any, get: Any, control: bool) -> Any:
    if control:
        return get("item_rows")
    joined = ops.concat([get("positive_ids"), get("negative_ids")], axis=1)
    return ops.reshape(joined - USERS, [ops.shape(joined)[0] * COLUMNS])


def train(graph: Graph, adam: Any, scores: Any, loss: Any) -> None:
    graph.fetches.update(scores=scores, loss=loss)
    adam.minimize(graph.loss({"loss": loss}))


def with_moments(graph: Graph, adam: Any) -> Arrays:
    found = graph.run()
    for name, table in graph.parameters.items():
        found["moment " + name] = np.array(graph.stored(adam._accumulators["moment1"][table.name]))
    return found


def in_fluid(control: bool, prepare: Any = lambda ids: ids) -> Arrays:
    fluid, graph = paddle.fluid, FluidGraph(INPUTS)
    layers = fluid.layers

    def embed(ids: Any, name: str) -> Any:
        rows = fluid.embedding(ids, INPUTS[name].shape, is_sparse=True, param_attr=name)
        graph.parameter(name, graph.main.global_block().var(name))
        return rows

    with graph.building():
        users = layers.expand(embed(graph.data("user_ids", 0), "users"), [1, COLUMNS, 1])
        ids = item_rows(layers, lambda name: graph.data(name, 0), control)
        items = embed(prepare(ids), "items")
        scores = layers.reduce_sum(users * layers.reshape(items, [-1, COLUMNS, WIDTH]), dim=2)
        adam = fluid.optimizer.Adam(regularization=fluid.regularizer.L2Decay(L2))
        train(graph, adam, scores, layers.bpr_loss(scores, graph.data("label", 0)))
    return with_moments(graph, adam)


def score(tables: list[Any], get: Any, control: bool) -> tuple[Any, Any]:
    items = paddle.reshape(tables[1](item_rows(paddle, get, control)), [-1, COLUMNS, WIDTH])
    scores = paddle.sum(tables[0](get("user_ids")) * items, axis=2)
    gaps = paddle.nn.functional.softplus(scores[:, 1:] - scores[:, :1])
    return scores, paddle.mean(gaps, axis=1, keepdim=True)


def in_static(control: bool) -> Arrays:
    graph = Graph(INPUTS)
    with graph.building():
        tables = [paddle.nn.Embedding(4, WIDTH, sparse=True) for _ in TABLES]
        for name, table in zip(TABLES, tables):
            graph.parameter(name, table.weight)
        adam = paddle.optimizer.Adam(weight_decay=L2)
        train(graph, adam, *score(tables, lambda name: graph.data(name, 0), control))
    return with_moments(graph, adam)


def backward_eagerly(tables: list[Any], control: bool) -> Arrays:
    for name, table in zip(TABLES, tables):
        table.weight.set_value(INPUTS[name])
    scores, loss = score(tables, lambda name: paddle.to_tensor(INPUTS[name]), control)
    (loss * paddle.to_tensor(INPUTS["d_loss"])).sum().backward()
    return {"scores": scores.numpy(), "loss": loss.numpy()}


def in_eager(control: bool) -> Arrays:
    tables = [paddle.nn.Embedding(4, WIDTH, sparse=True) for _ in TABLES]
    found = backward_eagerly(tables, control)
    # Eager Adam declines to decay sparse tables, and says so. The decay is added here instead.
    adam = paddle.optimizer.Adam(parameters=[table.weight for table in tables])
    adam.step()
    for name, table in zip(TABLES, tables):
        moment = adam._accumulators["moment1"][table.weight.name].numpy()
        found["moment " + name] = moment + (1 - BETA1) * L2 * INPUTS[name]
    return found


def in_fixed(control: bool) -> Arrays:
    tables = [fixed.SparseEmbedding(4, WIDTH) for _ in TABLES]
    adam = fixed.SparseAdam(tables, weight_decay=L2)
    found = backward_eagerly(tables, control)
    adam.step()
    state = adam.state_dict()
    return {**found, **{"moment " + k: state[f"{n}.moment1"].numpy() for n, k in enumerate(TABLES)}}


def without_gradient(ids: Any) -> Any:
    ids.stop_gradient = True
    return ids


FAULT = Fault(
    name="integer_id_reshape",
    hits="Ids that are joined, offset and reshaped in the graph",
    harm="the wrong rows are used",
    explains=["sparse_bpr/fluid/train", "sparse_bpr/static/forward"],
    guards="The backward pass stops at int64 ids that were concatenated, offset and reshaped.",
    symptom="Building the backward pass fails, because reshape2_grad lacks its input.",
    remedy="Set stop_gradient on the reshaped ids.",
    control="ids prepared outside the graph",
    reports=upstream(21999),
    expected=expected,
    implementations={
        "fluid": in_fluid,
        "static": in_static,
        "eager": in_eager,
        "fixed": on_kernels(in_fixed),
    },
    remedies={"fluid": Remedy(without_gradient, lambda code: in_fluid(False, code))},
)
