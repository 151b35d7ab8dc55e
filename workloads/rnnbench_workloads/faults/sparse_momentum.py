from __future__ import annotations

from rnnbench_workloads import paddle_api
from rnnbench_workloads.declare import Arrays, Fault, Remedy, on_kernels
from rnnbench_workloads.faults.first_step import gradient_of, looked_up, right_update, update_of
from rnnbench_workloads.faults.one_table import dense_table

INPUTS = looked_up(3)


def in_eager(control: bool) -> Arrays:
    return update_of(INPUTS, paddle_api.modern().nn.Embedding(5, 3, sparse=not control), "Momentum")


def in_fixed(control: bool) -> Arrays:
    return update_of(INPUTS, paddle_api.kernels().SparseEmbedding(5, 3), "Momentum")


FAULT = Fault(
    name="sparse_momentum",
    hits="Momentum on a table with sparse=True",
    harm="some rows never move",
    guards="Momentum updates the rows of a sparse table that were looked up.",
    symptom="Some of those rows do not move, and nothing is said.",
    remedy="Use sparse=False.",
    control="a dense table",
    expected=lambda control: right_update(-gradient_of(INPUTS)),
    implementations={"eager": in_eager, "fixed": on_kernels(in_fixed)},
    remedies={"eager": Remedy(dense_table, lambda code: update_of(INPUTS, code(5, 3), "Momentum"))},
    undefined=True,
)
