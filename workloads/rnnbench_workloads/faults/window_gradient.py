from __future__ import annotations

from rnnbench_workloads.declare import Cause, Fault, Sign, Trigger
from rnnbench_workloads.families import Example
from rnnbench_workloads.faults.remedies import windows

EXAMPLE = Example("indexing", {"snippet": "windows"}, control={"snippet": "windows side by side"})


FAULT = Fault(
    name="window_gradient",
    hits="Tensor.unfold with windows that overlap",
    harm="the gradient is wrong",
    guards="A step that lies in several windows gets the gradient of each.",
    symptom="It gets that of one window only.",
    cause=Cause(
        "tensor_unfold_grad",
        "paddle/phi/kernels/stride/tensor_unfold_grad_kernel.cc",
        "TensorUnfoldGradKernel",
        "The backward kernel copies each window's gradient into a view of the input's gradient "
        "instead of adding it, so where windows overlap only the last write survives.",
    ),
    remedy="Stack slices instead.",
    control="windows that do not overlap",
    remedies=EXAMPLE.remedy(windows, r"x.unfold\(1, ", "windows(x, "),
    triggers=[Trigger("indexing", lambda o: o["snippet"] == "windows", apart=True)],
    signs=[Sign("gradient", "tensor_unfold")],
    **EXAMPLE.case(),
)
