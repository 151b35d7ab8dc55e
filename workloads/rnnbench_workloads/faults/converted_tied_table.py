from __future__ import annotations

from rnnbench_workloads.declare import Fault, Trigger
from rnnbench_workloads.families import Example
from rnnbench_workloads.models.family import Options

EXAMPLE = Example(
    "tables",
    {"mode": "to_static", "sparse": True, "tied": True, "steps": 2},
    control={"sparse": False},
)


def meets(o: Options) -> bool:
    return bool(o["mode"] == "to_static" and o["sparse"] and o["tied"] and o["steps"] > 1)


FAULT = Fault(
    name="converted_tied_table",
    hits="An Embedding with sparse=True that is also used whole, under to_static",
    guards="Under to_static, a sparse Embedding that is also used whole can be trained for several "
    "steps.",
    symptom="The second step raises an internal error about the type of a variable.",
    remedy="",
    control="a dense Embedding",
    triggers=[Trigger("tables", meets)],
    **EXAMPLE.case(),
)
