from __future__ import annotations

from rnnbench_workloads.declare import Cause, Fault, Sign, Trigger, upstream
from rnnbench_workloads.faults.one_table import in_every_api, table_after

FAULT = Fault(
    name="sparse_padding_row",
    hits="An Embedding with sparse=True and a padding_idx",
    harm="the padding row is trained",
    guards="The padding row of a sparse Embedding stays zero when its id is in the batch.",
    symptom="The padding row is trained like any other.",
    cause=Cause(
        "embedding_sparse_grad",
        "paddle/phi/kernels/cpu/embedding_grad_kernel.cc",
        "EmbeddingSparseGradCPUFunctor::apply",
        "The sparse gradient is a plain copy of the incoming one for every id. The kernel is "
        "given padding_idx but, unlike the dense one, never reads it.",
        proven=True,
    ),
    reports=upstream(12442),
    expected=lambda control: table_after(2),
    **in_every_api("SGD", padding=0),
    triggers=[
        Trigger(
            "tables", lambda o: o["sparse"] and o["padding"] is not None, apart=True, case="eager"
        )
    ],
    signs=[
        Sign("table", "sparse", "grad padding row"),
        Sign("gradient", "graph, sparse", decisive=True),
    ],
)
