from __future__ import annotations

import numpy as np

from rnnbench_workloads.declare import Arrays, Model
from rnnbench_workloads.sparse_bpr.reference import row_ids


class RowTraffic(Model):
    """Reads each row that a step touches; in training also its two moments, and writes all back."""

    path = "memory traffic alone"

    def __init__(self, inputs: Arrays, train: bool) -> None:
        self.train = train
        self.moves = []
        for name, ids in row_ids(inputs).items():
            rows, table = np.unique(ids), inputs[name]
            for array in [table, *(table.copy() for _ in range(2 * train))]:
                whole_rows = array.view(f"V{array[0].nbytes}").ravel()
                self.moves.append((whole_rows, rows, whole_rows[rows]))

    def step(self) -> None:
        for array, rows, buffer in self.moves:
            array.take(rows, out=buffer, mode="clip")
            if self.train:
                array.put(rows, buffer, mode="clip")
