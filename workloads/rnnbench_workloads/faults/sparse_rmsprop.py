from __future__ import annotations

from rnnbench_workloads.declare import Cause, Fault, Sign, Trigger
from rnnbench_workloads.families import Example
from rnnbench_workloads.faults.remedies import DENSE, dense_table
from rnnbench_workloads.models.table import is_sparse_under

EXAMPLE = Example(
    "tables", {"sparse": True, "optimizer": "RMSProp", "seed": 1}, control={"sparse": False}
)


FAULT = Fault(
    name="sparse_rmsprop",
    hits="RMSProp on an Embedding with sparse=True",
    harm="some rows never move",
    guards="RMSProp updates the rows of a sparse Embedding that were looked up.",
    symptom="Unless the ids are sorted or repeat, some of those rows do not move, and nothing is "
    "said.",
    cause=Cause(
        "rmsprop_dense_param_sparse_grad",
        "paddle/phi/kernels/impl/rmsprop_kernel_impl.h",
        "RmspropSparseKernel",
        "The update finds a row's gradient by binary search, but the rows are merged without "
        "asking for them sorted. With no repeated id they stay in batch order, and the search "
        "misses some.",
    ),
    remedy="Use sparse=False.",
    control="a dense Embedding",
    remedies=EXAMPLE.remedy(dense_table, *DENSE),
    triggers=[Trigger("tables", lambda o: is_sparse_under(o, "RMSProp"))],
    signs=[Sign("update", "RMSProp, sparse")],
    **EXAMPLE.case(fixed=True),
)
