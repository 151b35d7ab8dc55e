from __future__ import annotations

from rnnbench_workloads.declare import Fault, Sign, Trigger
from rnnbench_workloads.families import Example
from rnnbench_workloads.faults.remedies import EXPORT, without_onednn
from rnnbench_workloads.models.family import Options
from rnnbench_workloads.models.layer import is_fused

EXAMPLE = Example(
    "layers",
    {
        "mode": "export",
        "form": "cell",
        "cell": "tanh",
        "steps": 2,
        "initial_states": True,
        "dtype": "float64",
    },
    control={"dtype": "float32"},
)


def meets(o: Options) -> bool:
    return bool(o["mode"] == "export" and o["dtype"] == "float64" and not is_fused(o))


FAULT = Fault(
    name="exported_float64",
    hits="Serving an exported float64 cell",
    guards="A float64 cell can be exported and served.",
    symptom="Making the predictor raises: a pass fuses its products into an operator that has no "
    "float64 kernel.",
    remedy="Turn oneDNN off in the predictor's configuration.",
    control="float32",
    remedies=EXAMPLE.remedy(without_onednn, EXPORT, r"\1, without_onednn)"),
    triggers=[Trigger("layers", meets, apart=True)],
    signs=[Sign("exported", shows="oneDNN activation|pd_op.fused_|xf64> of outputs", loud=True)],
    **EXAMPLE.case(),
)
