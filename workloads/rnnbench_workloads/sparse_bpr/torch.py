from __future__ import annotations

import torch
from torch.nn.functional import embedding, softplus

from rnnbench_workloads.declare import Arrays, Model
from rnnbench_workloads.runners.peer import Torch, array, tensor
from rnnbench_workloads.sparse_bpr.reference import RATE, table_results


class Training(Torch):
    def __init__(self, inputs: Arrays, train: bool) -> None:
        self.tables = {name: tensor(inputs[name], leaf=True) for name in ("users", "items")}
        self.ids = [tensor(inputs[name]) for name in ("user_ids", "positive_ids", "negative_ids")]
        super().__init__(self.score, {}, inputs, train)
        self.inputs = inputs
        self.path = "sparse gradient, SparseAdam" if train else "embedding"
        self.rewind()

    def score(self) -> Arrays:
        user_ids, positive_ids, negative_ids = self.ids
        item_ids = torch.cat([positive_ids, negative_ids], dim=1) - len(self.tables["users"])
        users = embedding(user_ids, self.tables["users"], sparse=True)
        items = embedding(item_ids.reshape(-1), self.tables["items"], sparse=True)
        scores = (users * items.reshape(*item_ids.shape, -1)).sum(2)
        loss = softplus(scores[:, 1:] - scores[:, :1]).mean(1, keepdim=True)
        return {"scores": scores, "loss": loss}

    def rewind(self) -> None:
        for name, table in self.tables.items():
            table.data.copy_(torch.from_numpy(self.inputs[name]))
        self.adam = torch.optim.SparseAdam(list(self.tables.values()), RATE)

    def step(self) -> None:
        super().step()
        if self.train:
            self.adam.step()
            self.adam.zero_grad()

    def results(self) -> Arrays:
        found = super().results()
        for name, table in self.tables.items() if self.train else ():
            moment = array(self.adam.state[table]["exp_avg"])
            found.update(table_results(self.inputs, name, array(table), moment))
        return found


def build(inputs: Arrays, train: bool) -> Model:
    return Training(inputs, train)
