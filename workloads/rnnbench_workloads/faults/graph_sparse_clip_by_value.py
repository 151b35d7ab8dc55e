from __future__ import annotations

from rnnbench_workloads.declare import Fault, Trigger
from rnnbench_workloads.families import Example
from rnnbench_workloads.models.family import Options

EXAMPLE = Example(
    "tables", {"mode": "static", "sparse": True, "clip": "value"}, control={"clip": ""}
)


def meets(o: Options) -> bool:
    return bool(o["mode"] == "static" and o["sparse"] and o["clip"] in ("value", "range"))


FAULT = Fault(
    name="graph_sparse_clip_by_value",
    hits="ClipGradByValue on an Embedding with sparse=True, in a static graph",
    guards="In a static graph, ClipGradByValue clips the gradient of an Embedding made with "
    "sparse=True.",
    symptom="Building or running the graph raises an internal error, or crashes.",
    remedy="",
    control="no clipping",
    triggers=[Trigger("tables", meets)],
    undefined=True,
    **EXAMPLE.case(),
)
