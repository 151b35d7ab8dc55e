from __future__ import annotations

from typing import Any

from rnnbench_workloads.declare import Fault, Sign, Trigger
from rnnbench_workloads.families import Example
from rnnbench_workloads.faults.remedies import EXPORT
from rnnbench_workloads.models.layer import is_looped

EXAMPLE = Example("layers", {"mode": "export", "form": "wrapper"}, control={"form": "layer"})


def without_constant_folding(config: Any) -> None:
    config.delete_pass("constant_folding_pass")


FAULT = Fault(
    name="exported_cell_loop",
    hits="Serving an exported nn.RNN, nn.BiRNN or LSTM with proj_size",
    guards="An exported nn.RNN(cell), nn.BiRNN or LSTM with proj_size runs in Paddle Inference.",
    symptom="The predictor's run never returns.",
    remedy="Delete the constant folding pass from the predictor's configuration.",
    control="nn.LSTM",
    reports=("https://github.com/PaddlePaddle/Paddle/pull/41162",),
    hangs_after=4,
    remedies=EXAMPLE.remedy(
        without_constant_folding, EXPORT, r"\1, without_constant_folding)", "3.0.0"
    ),
    triggers=[Trigger("layers", lambda o: is_looped(o) and o["mode"] == "export", apart=True)],
    signs=[Sign("exported", shows="had not returned", loud=True)],
    **EXAMPLE.case(),
)
