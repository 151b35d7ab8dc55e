from __future__ import annotations

from typing import Any

from rnnbench_workloads.declare import Arrays, Cause, Fault, Remedy, Sign, Trigger
from rnnbench_workloads.faults.one_table import TABLE, stepped, table_after
from rnnbench_workloads.modes.graph import Graph
from rnnbench_workloads.modes.helpers import use_onednn
from rnnbench_workloads.paddle_api import paddle


def without_onednn() -> None:
    import paddle

    paddle.set_flags({"FLAGS_use_mkldnn": False})  # before the graph is built


def step_after(prepare: Any, onednn: bool = True) -> Arrays:
    if onednn:
        use_onednn()
    if prepare:
        prepare()
    graph = Graph({**TABLE, "d": -table_after(0, 2)["table"].astype("f4")})
    with graph.building():
        terms = graph.parameter("table") * graph.data("d")
        paddle.optimizer.SGD(1.0).minimize(paddle.sum(terms[:2]) + paddle.sum(terms[2:]))
    return stepped(graph)


FAULT = Fault(
    name="onednn_sgd",
    hits="SGD in a static graph, under FLAGS_use_mkldnn",
    harm="no parameter moves",
    guards="Under FLAGS_use_mkldnn, SGD updates the parameters of a static graph.",
    symptom="No parameter moves, and nothing is said.",
    cause=Cause(
        "sgd_ (oneDNN)",
        "paddle/fluid/framework/new_executor/instruction/onednn/onednn_instruction.cc",
        "OneDNNPhiKernelInstruction::Run",
        "The executor's oneDNN path, unlike its ordinary one, does not make an in-place "
        "operator's output share its input's memory. SGD computes the right values into a new "
        "tensor, and the parameter never gets them.",
    ),
    remedy="Train with that flag off.",
    control="oneDNN left as it was",
    expected=lambda control: table_after(0, 2),
    implementations={"static": lambda control: step_after(None, not control)},
    remedies={"static": Remedy(without_onednn, step_after)},
    triggers=[
        Trigger(
            "tables",
            lambda o: o["mode"] == "static" and o["onednn"] and o["optimizer"] == "SGD",
            apart=True,
        )
    ],
    signs=[Sign("update", "SGD, graph, onednn")],
)
