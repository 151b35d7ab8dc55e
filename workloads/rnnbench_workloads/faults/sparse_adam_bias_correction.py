from __future__ import annotations

from rnnbench_workloads.declare import Cause, Fault, Sign, Trigger, upstream
from rnnbench_workloads.faults.one_table import in_every_api, table_after
from rnnbench_workloads.models.table import is_sparse_under

FAULT = Fault(
    name="sparse_adam_bias_correction",
    hits="Adam on an Embedding with sparse=True",
    harm="the first steps are a quarter too short",
    explains=["sparse_bpr/eager/train", "sparse_bpr/static/train", "sparse_bpr/fluid/train"],
    guards="Adam's first step on a sparse Embedding is as long as the learning rate.",
    symptom="The bias correction is one step ahead, so the first step is 0.744 of what it should "
    "be.",
    cause=Cause(
        "adam_dense_param_sparse_grad",
        "paddle/phi/kernels/selected_rows/cpu/adam_kernel.cc",
        "AdamDenseParamSparseGradKernel",
        "The kernel advances the powers of the betas in place before the update reads them, so "
        "every step uses the next step's bias correction.",
        proven=True,
    ),
    reports=upstream(53052),
    expected=lambda control: table_after(0, 2),
    **in_every_api("Adam"),
    triggers=[Trigger("tables", lambda o: is_sparse_under(o, "Adam"), apart=True, case="eager")],
    signs=[Sign("update", "Adam, sparse")],
)
