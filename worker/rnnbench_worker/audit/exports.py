"""Keeps each model that the script saves or serves, with inputs and outputs to hold it to.

A predictor may crash or hang, so the harness runs these afterwards, in a worker.
"""

from __future__ import annotations

import os
import re
import shutil
import tempfile
from typing import Any, Sequence
from weakref import WeakKeyDictionary

import numpy as np
import paddle
from paddle.jit.dy2static.program_translator import ProgramTranslator, StaticFunction

from rnnbench_worker.audit import calls, layers, operators, originals, tensors, watch
from rnnbench_worker.audit.calls import Call, Unchecked
from rnnbench_worker.audit.operation import drawing_from, filled, set_apart, split, swapped

_OPEN_SIZES = 2, 5  # for the first axis that a spec leaves open, and for any other
_batches: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()  # the last that each model was given
_loaded: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()  # its files, and its weights' sum
_served: dict[int, list[str]] = {}  # the copies of each predictor's files
_watched_kinds: set[type] = set()


def note_call(model: Any, args: Sequence[Any]) -> None:
    given = tensors.flat(args)
    if given and all(tensor.stop_gradient for tensor in given) and not layers.is_part(model):
        _batches[model] = args


def _copied(files: Sequence[str]) -> list[str]:
    """The script may delete or replace its own."""
    folder = tempfile.mkdtemp(dir=calls.folder)
    return [shutil.copy(file, folder) if os.path.isfile(file) else "" for file in files]


def _send(call: Call, files: Sequence[str], inputs: Any, outputs: Any, **more: Any) -> None:
    handle, arrays = tempfile.mkstemp(".npz", dir=calls.folder)
    with open(handle, "wb") as stream:
        np.savez(stream, *inputs, *outputs)
    call.traits.update(["one feature"] if any(own.shape[-1:] == (1,) for own in inputs) else [])
    call.write("exported", export={"files": files, "arrays": arrays, "inputs": len(inputs), **more})


def _fits(tensor: Any, spec: Any) -> bool:
    alike = tensor.ndim == len(spec.shape) and tensors.type_name(tensor) == tensors.type_name(spec)
    return alike and all(size in (-1, None, own) for size, own in zip(spec.shape, tensor.shape))


def _example(spec: Any, seen: list[Any]) -> Any:
    """The next of the tensors that the model was last given, or else one that is made up."""
    if not isinstance(spec, paddle.static.InputSpec):
        return spec
    real = seen.pop(0) if seen else None
    if real is not None and _fits(real, spec):
        return real
    shape = [
        _OPEN_SIZES[bool(n)] if size in (-1, None) else size for n, size in enumerate(spec.shape)
    ]
    rng, name = np.random.default_rng(0), tensors.type_name(spec)
    values = rng.standard_normal(shape) if "float" in name else rng.integers(1, 3, shape)
    return paddle.to_tensor(np.asarray(values, name))


def _arguments(model: Any, specs: Any) -> Any:
    converted = getattr(model, "forward", model)
    specs = specs or (isinstance(converted, StaticFunction) and converted._input_spec)
    if not (specs or model in _batches):
        raise Unchecked("no input is known for it. Give it an input_spec")
    seen = tensors.flat(_batches.get(model))
    return swapped(list(specs), lambda spec: _example(spec, seen), {}) if specs else _batches[model]


def _run_eagerly(model: Any, arguments: Any) -> list[Any]:
    """On a twin, so that the model keeps its mode and its state."""
    template, given = split((model, arguments))
    twin, arguments = filled(template, [set_apart(tensor) for tensor in given])
    if isinstance(twin, paddle.nn.Layer):
        for part in twin.sublayers(include_self=True):
            part.training = False
    translator, state = ProgramTranslator(), paddle.get_rng_state()
    converting, translator.enable_to_static = translator.enable_to_static, False
    try:
        with paddle.no_grad(), drawing_from(state):
            outputs = paddle.utils.flatten(twin(*arguments))
            if operators.has_drawn(state):
                raise Unchecked("it draws random numbers in eval mode too")
    finally:
        translator.enable_to_static = converting
    return [own.numpy() for own in outputs if isinstance(own, paddle.Tensor)]


def _files(prefix: Any) -> list[str]:
    graphs = filter(os.path.isfile, (f"{prefix}.json", f"{prefix}.pdmodel"))
    return _copied([max(graphs, key=os.path.getmtime), f"{prefix}.pdiparams"])


def _weights_sum(layer: Any) -> float:
    return sum(float(weight.astype("float64").sum()) for weight in layer.parameters())


def _load(path: Any, **configs: Any) -> watch.Watching:
    layer = yield watch.WHOLE
    if not configs and not os.path.isdir(path) and watch.due("loaded"):
        _loaded[layer] = _files(path), _weights_sum(layer)


def loaded_layer_called(layer: Any, args: Sequence[Any]) -> watch.Watching:
    """Its graph is one operator to us. While it is as it was saved, it is like a predictor."""
    files, weights = _loaded.get(layer, (None, 0))
    if files and layer._is_test and _weights_sum(layer) == weights:
        outputs = tensors.flat((yield watch.WHOLE))
        if watch.due("loaded call"):
            arrays = ([own.numpy() for own in each] for each in (tensors.flat(args), outputs))
            _send(Call("exported", "the loaded model"), files, *arrays, served=True)


def _save(layer: Any, path: Any, input_spec: Any = None, **configs: Any) -> watch.Watching:
    originals.keep_saved(path)
    call, inputs, outputs = Call("exported", "jit.save"), [], []
    if watch.due(("saved", type(layer).__name__)):
        with call.checking():
            arguments = _arguments(layer, input_spec)
            given = [
                own for own in paddle.utils.flatten(arguments) if isinstance(own, paddle.Tensor)
            ]
            inputs, outputs = [own.numpy() for own in given], _run_eagerly(layer, arguments)
    with watch.unpatched():
        yield watch.WHOLE
    if outputs:
        _send(call, _files(path), inputs, outputs)


def _created(config: Any) -> watch.Watching:
    call = Call("exported", "create_predictor")
    if (
        re.search(r"(bfloat16|int8)\w*\W+true", config.summary())
        or config.tensorrt_engine_enabled()
    ):
        return call.unchecked("it is not in full precision")
    if not os.path.isfile(config.prog_file()) or config.model_from_memory():
        return call.unchecked("its model is not in a file of its own")
    files = _copied([config.prog_file(), config.params_file()]) if watch.due("predictor") else []
    with call.running():
        predictor = yield watch.WHOLE
    if type(predictor) not in _watched_kinds:
        _watched_kinds.add(type(predictor))
        watch.patch(type(predictor), "run", _run)
    _served[id(predictor)] = files
    return None


def _run(predictor: Any, inputs: Any = None) -> watch.Watching:
    files = _served.get(id(predictor))
    if not (files and watch.due(("served", files[0]))):
        return
    call = Call("exported", "the predictor")
    handles = [] if inputs else list(map(predictor.get_input_handle, predictor.get_input_names()))
    given = [own.numpy() for own in inputs or ()] + [handle.copy_to_cpu() for handle in handles]
    offsets = [handle.lod() for handle in handles]
    call.traits.update(["sequences as 1.x fed them"] if any(offsets) else [])
    call.traits.update("fed a view" for own in inputs or () if not own.is_contiguous())
    with call.running():
        yield watch.WHOLE
    outputs = map(predictor.get_output_handle, predictor.get_output_names())
    _send(
        call,
        files,
        given,
        [handle.copy_to_cpu() for handle in outputs],
        served=True,
        offsets=offsets,
    )


def _saved_by_paddle(*args: Any, **kwargs: Any) -> watch.Watching:
    for given in (*args, *kwargs.values()):
        originals.keep_saved(given)
    yield watch.WHOLE


def start() -> None:
    watch.patch(paddle.inference, "create_predictor", _created)
    watch.patch(paddle.jit, "save", _save)
    watch.patch(paddle.jit, "load", _load)
    watch.patch(paddle.static, "save", _saved_by_paddle)
    watch.patch(paddle.static, "save_inference_model", _saved_by_paddle)
