"""What programs and fault cases call. Each is short, as repro scripts carry those that they use."""

from __future__ import annotations

import copy
import io
import os
import tempfile
from typing import Any

import numpy as np

from rnnbench_workloads import paddle_api
from rnnbench_workloads.declare import Arrays
from rnnbench_workloads.modes.graph import Graph
from rnnbench_workloads.paddle_api import drop_gradient, paddle


def tensors(arrays: Arrays, *learning: str) -> Arrays:
    return {k: paddle.to_tensor(v, stop_gradient=k not in learning) for k, v in arrays.items()}


def gradient(tensor: Any) -> Any:
    """No gradient is as good as zeros, for what the loss does not depend on."""
    return np.zeros_like(tensor.numpy()) if tensor.grad is None else np.array(tensor.grad)


def differentiate(outputs: Arrays, wrt: Arrays, inputs: Arrays) -> Arrays:
    """Return the outputs, and the gradients of `wrt` under the cotangents `inputs["d_NAME"]`."""
    used = [name for name in outputs if "d_" + name in inputs]
    terms = [(outputs[name] * paddle.to_tensor(inputs["d_" + name])).sum() for name in used]
    sum(terms[1:], terms[0]).backward()
    found = {name: output.numpy() for name, output in outputs.items()}
    got = {"grad " + name: leaf.grad for name, leaf in wrt.items() if leaf.grad is not None}
    return {**found, **{name: np.array(grad) for name, grad in got.items()}}


def weights_of(rnn: Any, names: Any) -> Arrays:
    """Through the cells: a layer's own names slip when there are not four weights to a cell."""
    cells = [cell for cell in [rnn, *rnn.sublayers()] if hasattr(cell, "weight_ih")]
    places = list(dict.fromkeys(name.split("_l")[1] for name in names))
    return {k: getattr(cells[places.index(k.split("_l")[1])], k.split("_l")[0]) for k in names}


def load_weights(rnn: Any, values: Arrays) -> Arrays:
    weights = weights_of(rnn, values)
    for name, weight in weights.items():
        weight.set_value(values[name])
    return weights


def require_unchanged(given: Arrays, arrays: Arrays) -> None:
    for name, tensor in given.items():
        if tensor.numpy().tobytes() != arrays[name].tobytes():
            raise RuntimeError(f"the call changed its own argument {name}")


def through_a_file(state: Any) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        paddle.save(state, os.path.join(folder, "state"))
        return paddle.load(os.path.join(folder, "state"))


def use_onednn(on: bool = True) -> None:
    paddle_api.modern()
    (getattr(paddle, "base", None) or paddle.fluid).core.globals()["FLAGS_use_mkldnn"] = on


def inference_config(prefix: str) -> Any:
    """For the model that was saved under `prefix`, on Paddle's device and with its flags."""
    graph = prefix + (".json" if os.path.exists(prefix + ".json") else ".pdmodel")
    config = paddle.inference.Config(graph, prefix + ".pdiparams")
    config.set_cpu_math_library_num_threads(int(os.environ.get("OMP_NUM_THREADS", "1")))
    config.disable_glog_info()
    flags = (getattr(paddle, "base", None) or paddle.fluid).core.globals()
    if paddle.get_device() != "cpu":
        config.enable_use_gpu(100, 0)
    elif any(name in flags and flags[name] for name in ("FLAGS_use_mkldnn", "FLAGS_use_onednn")):
        config.enable_mkldnn()
    return config


def export(layer: Any, specs: list[Any], configure: Any = None) -> Any:
    """Return a predictor of Paddle Inference, with its passes on."""
    layer.eval()
    with tempfile.TemporaryDirectory() as folder:
        prefix = os.path.join(folder, "model")
        paddle.jit.save(paddle.jit.to_static(layer, input_spec=specs, full_graph=True), prefix)
        config = inference_config(prefix)
        if configure:
            configure(config)
        return paddle.inference.create_predictor(config)


def feed(predictor: Any, inputs: Arrays) -> None:
    for name in predictor.get_input_names():
        predictor.get_input_handle(name).reshape(inputs[name].shape)
        predictor.get_input_handle(name).copy_from_cpu(inputs[name])


def outputs_of(predictor: Any) -> list[Any]:
    return [predictor.get_output_handle(k).copy_to_cpu() for k in predictor.get_output_names()]


def serve(predictor: Any, inputs: Arrays) -> list[Any]:
    feed(predictor, inputs)
    predictor.run()
    return outputs_of(predictor)


_USED: tuple[Any, ...] = (
    *(tensors, gradient, differentiate, drop_gradient, weights_of, load_weights, require_unchanged),
    *(through_a_file, use_onednn, export, serve, Graph, copy, io, tempfile),
)
HELPERS = {"np": np, **{helper.__name__: helper for helper in _USED}}
