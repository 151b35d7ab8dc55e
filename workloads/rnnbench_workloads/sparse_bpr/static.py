from __future__ import annotations

from typing import Any

import numpy as np
import paddle

from rnnbench_workloads import paddle_api
from rnnbench_workloads.declare import Arrays, Model
from rnnbench_workloads.runners.graph import Graph
from rnnbench_workloads.sparse_bpr.eager import IDS, recommender, update_path
from rnnbench_workloads.sparse_bpr.reference import RATE, table_results


class TrainingGraph(Graph):
    def finish(self, adam: Any, scores: Any, loss: Any) -> None:
        self.adam = adam
        self.path = "embedding"
        self.fetch(scores=scores, loss=loss)
        if self.train:
            adam.minimize(self.loss({"loss": loss}))
            self.path = update_path(paddle_api.keeps_gradients_sparse(self.main))

    def results(self) -> Arrays:
        found = super().results()
        for name, table in self.parameters.items() if self.train else ():
            moment = np.array(self.stored(paddle_api.first_moment(self.adam, table)))
            found.update(table_results(self.inputs, name, np.array(self.stored(table)), moment))
        return found


def build(inputs: Arrays, train: bool) -> Model:
    graph = TrainingGraph(inputs, train)
    with graph.building():
        net = recommender(inputs)
        graph.parameter("users", net.users.weight)
        graph.parameter("items", net.items.weight)
        scores, loss = net(*(graph.data(name, free=0) for name in IDS))
        graph.finish(paddle.optimizer.Adam(RATE, lazy_mode=True), scores, loss)
    return graph
