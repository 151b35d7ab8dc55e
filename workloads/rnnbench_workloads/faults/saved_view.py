from __future__ import annotations

from typing import Any

from rnnbench_workloads.declare import Fault, Sign, Trigger
from rnnbench_workloads.families import Example

EXAMPLE = Example(
    "saving", {"snippet": "binary", "layout": "transposed"}, control={"layout": "contiguous"}
)


def save_a_copy(tensor: Any, path: str, **options: Any) -> None:
    import paddle

    paddle.save(tensor.contiguous(), path, **options)


FAULT = Fault(
    name="saved_view",
    hits="paddle.save of a view, with use_binary_format=True",
    harm="the file holds other values",
    guards="What is loaded is what was saved.",
    symptom="The view's memory is written as if that were contiguous, and nothing is said.",
    remedy="Make the tensor contiguous first.",
    control="a contiguous tensor",
    remedies=EXAMPLE.remedy(save_a_copy, "paddle.save", "save_a_copy"),
    triggers=[
        Trigger(
            "saving", lambda o: o["snippet"] == "binary" and o["layout"] != "contiguous", apart=True
        )
    ],
    signs=[Sign("saved", "tensor")],
    **EXAMPLE.case(),
)
