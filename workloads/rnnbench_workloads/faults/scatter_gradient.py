from __future__ import annotations

from rnnbench_workloads.declare import Cause, Fault, Sign, Trigger
from rnnbench_workloads.families import Example

EXAMPLE = Example(
    "indexing", {"snippet": "scatter, overwriting"}, control={"snippet": "scatter, adding"}
)


FAULT = Fault(
    name="scatter_gradient",
    hits="paddle.scatter with an index that repeats",
    harm="the gradient is wrong",
    guards="A row that a later one overwrites gets no gradient.",
    symptom="It gets the same gradient as the row that was kept.",
    cause=Cause(
        "scatter_grad",
        "paddle/phi/kernels/cpu/scatter_grad_kernel.cc",
        "ScatterGradKernel",
        "Each update row gets the output's gradient at its index, with no regard to "
        "overwriting. With a repeated index, the row that was overwritten gets the same "
        "gradient as the row that was kept.",
    ),
    remedy="",
    control="overwrite=False",
    triggers=[Trigger("indexing", lambda o: o["snippet"] == "scatter, overwriting", apart=True)],
    signs=[Sign("gradient", "scatter")],
    **EXAMPLE.case(),
)
