from __future__ import annotations

from typing import Any

from rnnbench_workloads.declare import Cause, Fault, Sign, Trigger
from rnnbench_workloads.families import Example
from rnnbench_workloads.models.snippet import in_full_graph

EXAMPLE = Example(
    "control_flow", {"snippet": "teacher forcing", "mode": "to_static"}, control={"mode": "eager"}
)


def choose(forced: Any, target: Any, own: Any) -> Any:
    """In place of `target if forced else own`."""
    import paddle

    return paddle.where(forced, target, own)


FAULT = Fault(
    name="converted_branch",
    hits="A branch on a tensor that hands on the state unchanged, under to_static, as "
    "teacher forcing does",
    harm="the gradient is wrong",
    guards="A converted branch has the gradients that it has eagerly.",
    symptom="The outputs are right, and a part of the state's gradient is lost.",
    cause=Cause(
        "if (pd_op.if)",
        "python/paddle/autograd/ir_backward.py",
        "append_backward_ops",
        "When a branch returns an outer tensor unchanged, backward treats that tensor as the "
        "branch's result. The gradient it had from its other uses is replaced by the result's "
        "instead of being added to it.",
    ),
    remedy="Choose with paddle.where.",
    control="eager mode",
    remedies=EXAMPLE.remedy(choose, r"= (.*) if (.*) else (.*)", r"= choose(\2, \1, \3)"),
    triggers=[Trigger("control_flow", in_full_graph("teacher forcing"), apart=True)],
    signs=[Sign("converted", "branch", "grad .*")],
    **EXAMPLE.case(),
)
