from __future__ import annotations

from typing import Any

from rnnbench_workloads.declare import Cause, Fault, Sign, Trigger
from rnnbench_workloads.families import Example

EXAMPLE = Example(
    "saving",
    {"snippet": "serve a tensor", "layout": "transposed"},
    control={"layout": "contiguous"},
    name="export",
)


def run_on_copies(predictor: Any, tensors: Any) -> Any:
    return predictor.run([tensor.contiguous() for tensor in tensors])


FAULT = Fault(
    name="served_view",
    hits="Giving predictor.run a tensor that is a view, such as a transposed one",
    harm="the predictor reads its values in the wrong order",
    guards="A predictor gives the same for a view as for its copy.",
    symptom="It reads the view's memory as if that were contiguous, and nothing is said.",
    cause=Cause(
        "paddle.inference.Predictor.run",
        "paddle/fluid/inference/api/analysis_predictor.cc",
        "AnalysisPredictor::SetFeed",
        "The tensor is fed with its strides, and the kernels of a graph take no notice of strides.",
    ),
    remedy="Make each tensor contiguous first.",
    control="a contiguous tensor",
    remedies=EXAMPLE.remedy(run_on_copies, r"predictor.run\(", "run_on_copies(predictor, "),
    triggers=[
        Trigger(
            "saving",
            lambda o: o["snippet"] == "serve a tensor" and o["layout"] != "contiguous",
            apart=True,
        )
    ],
    signs=[Sign("exported", "fed a view")],
    **EXAMPLE.case(),
)
