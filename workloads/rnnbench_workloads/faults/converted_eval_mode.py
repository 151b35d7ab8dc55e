from __future__ import annotations

from typing import Any

import numpy as np

from rnnbench_workloads.declare import Arrays, Cause, Fault, Remedy, Sign, Trigger
from rnnbench_workloads.paddle_api import paddle


def eval_eagerly(model: Any) -> None:
    import paddle

    model.eval()
    paddle.jit.enable_to_static(False)  # True again once you have the gradients


def train_converted(prepare: Any) -> Arrays:
    encoder, head = paddle.nn.Linear(1, 1), paddle.to_tensor([2.0], stop_gradient=False)
    converted = paddle.jit.to_static(encoder, full_graph=True)
    prepare(converted)
    (converted(paddle.ones([3, 1])) * head).sum().backward()
    return {"grad weight": None if encoder.weight.grad is None else np.array(encoder.weight.grad)}


def in_to_static(control: bool) -> Arrays:
    return train_converted(lambda model: model.train() if control else model.eval())


FAULT = Fault(
    name="converted_eval_mode",
    hits="Gradients of a to_static layer in eval mode",
    harm="there are none",
    guards="A converted layer in eval mode gives gradients, as it does when run eagerly.",
    symptom="It gives none, and nothing is said.",
    cause=Cause(
        "run_program",
        "paddle/fluid/eager/to_static/run_program_func.cc",
        "run_program_ad_func",
        "Eval mode is passed to the converted program as a test flag, and with that flag set no "
        "backward node is recorded, even when the parameters need gradients.",
    ),
    remedy="Run the layer eagerly while you need its gradients in eval mode.",
    control="train mode",
    expected=lambda control: {"grad weight": np.array([[6.0]])},
    implementations={"to_static": in_to_static},
    remedies={"to_static": Remedy(eval_eagerly, train_converted)},
    triggers=[Trigger("layers", lambda o: o["mode"] == "to_static" and o["eval_mode"], apart=True)],
    signs=[Sign("converted gradient", "converted in eval mode", decisive=True)],
)
