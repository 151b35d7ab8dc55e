from __future__ import annotations

from typing import Any

import numpy as np

from rnnbench_workloads.declare import Arrays, Cause, Fault, Remedy, Sign, Trigger
from rnnbench_workloads.models.family import Options
from rnnbench_workloads.paddle_api import paddle


def convert_with_open_shape(layer: Any, *examples: Any) -> Any:
    """`examples` are one batch of its inputs. All but a feature axis is left open."""
    import paddle

    specs = []
    for x in examples:
        features = x.shape[-1:] if x.ndim > 1 and paddle.is_floating_point(x) else []
        specs.append(paddle.static.InputSpec([None] * (x.ndim - len(features)) + features, x.dtype))
    return paddle.jit.to_static(layer, input_spec=specs, full_graph=True)


def accumulate(convert: Any, control: bool = False) -> Arrays:
    layer = paddle.nn.Linear(1, 1)
    converted = convert(layer, paddle.ones([1, 1]))
    for batch in (2, 2, 2) if control else (1, 2, 4):
        converted(paddle.ones([batch, 1])).sum().backward()
    return {"grad weight": None if layer.weight.grad is None else np.array(layer.weight.grad)}


def in_to_static(control: bool) -> Arrays:
    return accumulate(lambda layer, _: paddle.jit.to_static(layer, full_graph=True), control)


def meets(o: Options) -> bool:
    return bool(
        (o["mode"], o["sequence"], o["open_shapes"])
        == ("to_static", "accumulated over shapes", False)
    )


FAULT = Fault(
    name="accumulated_over_shapes",
    hits="Gradient accumulation under to_static, over batches of different shapes",
    harm="only the last shape's gradient is kept",
    guards="A converted layer adds up the gradients of batches of different shapes.",
    symptom="Only the last shape's gradient is kept, and nothing is said.",
    cause=Cause(
        "paddle.jit.to_static",
        "python/paddle/jit/dy2static/pir_partial_program.py",
        "PartialProgramLayer._set_grad_type",
        "Each new input shape builds a new training program. Building one replaces every "
        "parameter's gradient with an empty tensor, which discards what had accumulated.",
    ),
    remedy="Give to_static an input_spec in which the axes that change are open.",
    control="batches of one shape",
    expected=lambda control: {"grad weight": np.array([[6.0 if control else 7.0]])},
    implementations={"to_static": in_to_static},
    remedies={"to_static": Remedy(convert_with_open_shape, accumulate)},
    triggers=[Trigger("layers", meets, apart=True)],
    signs=[Sign("converted", "accumulating", "grad .*")],
)
