"""Steps as users write them, and two whole models, as a plug-in. The answers are JAX's in float64.

rnnbench rank --plugin studies/steps -k 'step/*/train*' -k 'tagger/*/train' -k 'decoder/*/train'
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from rnnbench_workloads import paddle_api
from rnnbench_workloads.declare import Arrays, Dims, Implementation, Model, Workload, on_kernels
from rnnbench_workloads.reference.arrays import normal, widen
from rnnbench_workloads.runners.eager import Eager, leaves
from rnnbench_workloads.runners.floor import Gemms

from . import blind, cells

STEPS: dict[str, Any] = {**cells.STEPS, **blind.STEPS}
_NAMES = list(STEPS)
Forward = Callable[[Arrays], Arrays]


def _weights(rng: Any, shapes: Arrays) -> Arrays:
    return {
        k: normal(rng, 0.5 * own[0] ** -0.5 if own[1:] else 0.3, *own) for k, own in shapes.items()
    }


def _lengths(rng: Any, dims: Dims) -> Any:
    spread = np.linspace(dims["steps"], dims["steps"] // 2, dims["batch"])
    return rng.permutation(spread.round().astype(np.int64))


def _floats(inputs: Arrays) -> list[str]:
    return [k for k, own in inputs.items() if own.dtype.kind == "f" and not k.startswith("d_")]


def _in_jax(forward_for: Callable[[Arrays], Forward], inputs: Arrays, train: bool) -> Model:
    from rnnbench_workloads.runners.scan import Jax

    return Jax(forward_for(inputs), inputs, train, _floats(inputs))


def _reference(forward_for: Callable[[Arrays], Forward], inputs: Arrays, train: bool) -> Arrays:
    with import_module("jax").enable_x64():
        model = _in_jax(forward_for, widen(inputs), train)
        model.step()
        return model.results()


def _loop(ours: bool) -> Any:
    return paddle_api.kernels().dynamic_rnn if ours else import_module(".models", __name__).own_loop


def _eager(ours: bool, forward: Forward, parameters: Arrays, *more: Any) -> Model:
    def noting_the_path(given: Arrays) -> Arrays:
        found = forward(given)
        model.path = paddle_api.kernels().last_path() if ours else "ops"
        return found

    model = Eager(noting_the_path, parameters, *more)
    return model


def _step_inputs(dims: Dims, variant: str, rng: Any) -> Arrays:
    (*_, shapes, memories), sizes = STEPS[variant], (dims["steps"], dims["batch"])
    return {
        "which": np.array(_NAMES.index(variant)),
        **{"x": normal(rng, 1, *sizes, 96), "d_out": normal(rng, 1, *sizes, 128)},
        **{f"memory {n}": normal(rng, 0.5, dims["batch"], *own) for n, own in enumerate(memories)},
        **{"w " + name: own for name, own in _weights(rng, shapes).items()},
        "lengths": _lengths(rng, dims),
    }


def _stepping(loop: Any, step: Any, v: Arrays) -> Arrays:
    weights = {name[2:]: own for name, own in v.items() if name.startswith("w ")}
    memory = tuple(v[name] for name in sorted(v) if name.startswith("memory"))
    return {"out": loop(partial(step, weights), v["x"], memory, v["lengths"])[0]}


def _step_in_jax(inputs: Arrays) -> Forward:
    from rnnbench_workloads.runners.scan import masked_scan

    return partial(_stepping, masked_scan, STEPS[_NAMES[inputs["which"]]][1])


def _step_in_paddle(ours: bool, inputs: Arrays, train: bool) -> Model:
    weights = leaves(inputs, *(name for name in inputs if name.startswith("w ")))
    run = partial(
        _stepping, partial(_loop(ours), time_major=True), STEPS[_NAMES[inputs["which"]]][0]
    )
    fed = [name for name in _floats(inputs) if name not in weights]
    return _eager(ours, lambda v: run({**v, **weights}), weights, inputs, train, fed, ["lengths"])


def _step_floor(inputs: Arrays, train: bool) -> Model:
    matrices = (own for name, own in inputs.items() if name.startswith("w ") and own.ndim == 2)
    return Gemms(
        [(int(inputs["lengths"].sum()), len(own), own.shape[1]) for own in matrices], train
    )


def _model_inputs(name: str, dims: Dims, variant: str, rng: Any) -> Arrays:
    width, tags, sizes = dims["width"], dims["tags"], (dims["batch"], dims["steps"])

    def cell(form: str, gates: int, fed: int = width) -> Arrays:
        rows = gates * width
        own = {
            "weight_ih": (rows, fed),
            "weight_hh": (rows, width),
            "bias_ih": (rows,),
            "bias_hh": (rows,),
        }
        return {form.format(k): shape for k, shape in own.items()}

    shapes = {"words.weight": (dims["words"], width), "head.bias": (tags,)}
    if name == "tagger":
        shapes.update({"moves": (tags, tags), "head.weight": (2 * width, tags)})
        shapes.update({**cell("rnn.{}_l0", 3), **cell("rnn.{}_l0_reverse", 3)})
    else:
        shapes.update({"tags.weight": (tags, width), "head.weight": (width, tags)})
        shapes.update({**cell("rnn.{}_l0", 4), **cell("decoder.cell.lstm.{}", 4, 2 * width)})
        shapes.update(
            {"decoder.cell.mix.weight": (2 * width, width), "decoder.cell.mix.bias": (width,)}
        )
    ids = {name: rng.randint(0, dims[name], sizes) for name in ("words", "tags")}
    batch = {**ids, "lengths": _lengths(rng, dims), "d_loss": normal(rng, 1, dims["batch"])}
    return {**_weights(rng, shapes), **batch}


def _model_in_paddle(name: str, ours: bool, inputs: Arrays, train: bool) -> Model:
    kind = getattr(import_module(".models", __name__), name.title())
    net = kind(_loop(ours), *inputs["words.weight"].shape, len(inputs["head.bias"]))
    weights, fed = dict(net.named_parameters()), ("words", "tags", "lengths")
    for key, weight in weights.items():
        weight.set_value(inputs[key])
    net = paddle_api.kernels().convert(net) if ours else net
    return _eager(ours, lambda v: {"loss": net(*map(v.get, fed))}, weights, inputs, train, (), fed)


def _parts(in_paddle: Any, in_jax: Callable[[Arrays], Forward]) -> dict[str, Any]:
    implementations = {
        "eager": partial(in_paddle, False),
        "fixed": on_kernels(partial(in_paddle, True)),
        "jax": Implementation(partial(_in_jax, in_jax), "jax"),
    }
    return {"reference": partial(_reference, in_jax), "implementations": implementations}


def _whole(name: str, summary: str, tags: int) -> Workload:
    return Workload(
        name=name,
        summary=summary,
        sizes={
            "tiny": {"batch": 3, "steps": 6, "width": 5, "words": 9, "tags": 4},
            "standard": {"batch": 32, "steps": 50, "width": 128, "words": 5000, "tags": tags},
        },
        inputs=partial(_model_inputs, name),
        **_parts(
            partial(_model_in_paddle, name),
            lambda _: getattr(import_module(".models_in_jax", __name__), name),
        ),
    )


STEP = Workload(
    name="step",
    summary="a step of the user's own, over sequences of which the shortest is half the longest",
    sizes={"tiny": {"batch": 3, "steps": 4}, "standard": {"batch": 32, "steps": 50}},
    variants=_NAMES,
    inputs=_step_inputs,
    floor=_step_floor,
    **_parts(_step_in_paddle, _step_in_jax),
)
TAGGER = _whole("tagger", "a bidirectional GRU under a CRF", 57)
DECODER = _whole("decoder", "an LSTM that attends over the outputs of another", 500)
