"""One eager pass, for the fault cases. Kept small, because it is copied into repro scripts."""

from __future__ import annotations

from typing import Any

from rnnbench_workloads import paddle_api
from rnnbench_workloads.declare import Arrays


def differentiate(outputs: Arrays, wrt: dict[str, Any], inputs: Arrays) -> Arrays:
    """Return the outputs, and the gradients of `wrt` under the cotangents `inputs["d_NAME"]`."""
    paddle = paddle_api.modern()
    used = [name for name in outputs if "d_" + name in inputs]
    terms = [(outputs[name] * paddle.to_tensor(inputs["d_" + name])).sum() for name in used]
    sum(terms[1:], terms[0]).backward()
    found = {name: output.numpy() for name, output in outputs.items()}
    return {**found, **{"grad " + name: paddle_api.gradient(leaf) for name, leaf in wrt.items()}}
