from __future__ import annotations

from typing import Any

import numpy as np

from rnnbench_workloads.declare import Arrays, Fault, Remedy
from rnnbench_workloads.paddle_api import paddle


def backward_each(losses: Any) -> None:
    for loss in losses:
        loss.backward(retain_graph=True)


def backward_once(losses: Any) -> None:
    sum(losses[1:], losses[0]).backward()


def through_own_layer(backward: Any) -> Arrays:
    class Square(paddle.autograd.PyLayer):  # type: ignore[misc]
        @staticmethod
        def forward(context: Any, x: Any) -> Any:
            context.save_for_backward(x)
            return x * x

        @staticmethod
        def backward(context: Any, above: Any) -> Any:
            return 2 * context.saved_tensor()[0] * above

    x = paddle.to_tensor(np.array([3], np.float32), stop_gradient=False)
    y = Square.apply(x)
    backward([y.sum(), (2 * y).sum()])
    return {"grad x": None if x.grad is None else np.array(x.grad)}


FAULT = Fault(
    name="second_backward",
    hits="A second backward pass through a PyLayer",
    guards="With retain_graph, a second backward pass can go through a PyLayer, such as a cell "
    "with a gradient of its own.",
    symptom="The second pass raises, because what the layer saved is gone.",
    remedy="Add the losses up, and call backward once.",
    control="one backward pass",
    expected=lambda control: {"grad x": np.array([18.0])},
    implementations={
        "eager": lambda control: through_own_layer(backward_once if control else backward_each)
    },
    remedies={"eager": Remedy(backward_once, through_own_layer)},
)
