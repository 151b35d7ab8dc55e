"""Checks an exported model's outputs against those of a predictor with no passes and no oneDNN.

If the same script saved the model, they are also checked against the model as it was then.
"""

from __future__ import annotations

import os
import re
from functools import partial
from typing import Any, NamedTuple

import paddle

from rnnbench_worker.audit import tensors, watch
from rnnbench_worker.audit.calls import Call
from rnnbench_worker.audit.copies import Copy
from rnnbench_workloads.declare import Arrays

_served: dict[int, _Served] = {}  # by predictor
_saved: dict[str, Copy] = {}  # by the path that `jit.save` was given
_watched_kinds: set[type] = set()


class _Run(NamedTuple):
    inputs: Arrays
    offsets: dict[str, Any]  # where each sequence starts, in a model of 1.x
    outputs: Arrays


def _outputs(predictor: Any) -> Arrays:
    handles = map(predictor.get_output_handle, predictor.get_output_names())
    return {f"output {n + 1}": handle.copy_to_cpu() for n, handle in enumerate(handles)}


def _examine_saved(call: Call, model: Any, runs: list[_Run]) -> None:
    paddle.jit.enable_to_static(False)
    if isinstance(model, paddle.nn.Layer):
        model.eval()
    for inputs, _, got in runs:
        outputs = paddle.utils.flatten(model(*map(paddle.to_tensor, inputs.values())))
        if len(outputs) != len(got):
            raise tensors.Unchecked("not all of its outputs were saved")
        want = {name: output.numpy() for name, output in zip(got, outputs)}
        call.judge(tensors.differences(got, want), "the served outputs, against the model's own")


def _save(layer: Any, path: Any, *args: Any, **kwargs: Any) -> watch.Watching:
    path, call = os.path.abspath(path), Call("exported", "jit.save")
    if path in _saved:
        _saved.pop(path).dismiss()
    with watch.unpatched():
        if callable(layer) and paddle.in_dynamic_mode() and watch.due("saved"):
            _saved[path] = Copy(call, partial(_examine_saved, call, layer))
        yield


class _Served:
    """The twin is made at once, since the script may delete the model's files."""

    def __init__(self, config: Any) -> None:
        self.call, self._config = Call("exported", "the predictor"), config
        self.runs: list[_Run] = []
        self._saved = _saved.pop(os.path.splitext(os.path.abspath(config.prog_file()))[0], None)
        self.copy = Copy(self.call, self._examine, self._make_twin)

    def _make_twin(self) -> None:
        self._config.switch_ir_optim(False)
        self._config.set_cpu_math_library_num_threads(1)
        if hasattr(self._config, "disable_mkldnn"):
            self._config.disable_mkldnn()
        self._twin = paddle.inference.create_predictor(self._config)

    def _examine(self, message: tuple[Any, list[_Run]]) -> None:
        self.call.places, runs = message
        for inputs, offsets, got in runs:
            for name, value in inputs.items():
                self._twin.get_input_handle(name).copy_from_cpu(value)
                if offsets.get(name):
                    self._twin.get_input_handle(name).set_lod(offsets[name])
                    self.call.traits.add("sequences as 1.x fed them")
            self._twin.run()
            if any(value.shape[-1:] == (1,) for value in inputs.values()):
                self.call.traits.add("one feature")
            found = tensors.differences(got, _outputs(self._twin))
            self.call.judge(found, "outputs, against a predictor with no passes")

    def finish(self) -> None:
        if not self.runs:
            self.copy.dismiss()
        sound = self.runs and not self.copy.finish((self.call.places, self.runs))
        if self._saved and sound:
            self._saved.finish(self.runs)
        elif self._saved:
            self._saved.dismiss()


def _created(config: Any) -> watch.Watching:
    call = Call("exported", "create_predictor")
    if config.use_gpu() or re.search(r"(bfloat16|int8)\w*\W+true", config.summary()):
        return call.unchecked("it is not on the CPU, or not in full precision")
    if not watch.due("predictor"):
        return None
    served = _Served(config)
    try:
        with call.running():
            predictor = yield
    except BaseException:
        served.finish()
        raise
    key, kind = id(predictor), type(predictor)
    if kind not in _watched_kinds:
        _watched_kinds.add(kind)
        watch.patch(kind, "run", _run)
    if key in _served:
        _served.pop(key).finish()
    _served[key] = served
    return None


def _run(predictor: Any, inputs: Any = None) -> watch.Watching:
    served = _served.get(id(predictor))
    if not served:
        return
    call, names = Call("exported", "the predictor"), predictor.get_input_names()
    served.call.places = call.places
    handles = (predictor.get_input_handle(name).copy_to_cpu() for name in names)
    given = dict(zip(names, [tensor.numpy() for tensor in inputs] if inputs else handles))
    offsets = {name: predictor.get_input_handle(name).lod() for name in names if not inputs}
    with call.running():
        yield
    served.runs.append(_Run(given, offsets, _outputs(predictor)))
    if len(served.runs) == watch.FIRST_CALLS:
        _served.pop(id(predictor)).finish()


def start() -> None:
    watch.patch(paddle.inference, "create_predictor", _created)
    watch.patch(paddle.jit, "save", _save)


def finish() -> None:
    while _served:
        _served.popitem()[1].finish()
    while _saved:
        _saved.popitem()[1].dismiss()
